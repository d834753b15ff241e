package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

func (a *app) nodeCommand() *cobra.Command {
	status := &cobra.Command{
		Use: "status", Short: "List the nodes",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: a.printNodes,
	}
	return a.parent("node", "Inspect, drain, fence and remove nodes",
		a.jsonFlag(status),
		a.onNode("drain", "drained", "Place nothing new on a node; its allocs go on", a.postToNode),
		a.onNode("undrain", "no longer drained", "Place on a drained node again", a.postToNode),
		a.onNode("refresh", "refreshed", "Have a node look at its host volumes and plugins again, after a repair", a.postToNode),
		a.remountCommand(),
		a.fenceCommand(),
		a.onNode("unfence", "unfenced", "Say that a fenced node has been rebooted or cleaned", a.unfence),
		a.onNode("remove", "removed, until it reports again", "Drop a node's report; its volumes and claims stay", a.removeNode),
	)
}

func (a *app) fenceCommand() *cobra.Command {
	var off bool
	fence := func(ctx context.Context, id volume.NodeID, verb string) error {
		return a.postWithEpoch(ctx, id, verb, query{"off": strconv.FormatBool(off)})
	}
	c := a.onNode("fence", "fenced", "Say that a node can no longer touch storage, which frees its claims", fence)
	c.Long = "Fence is your word that a node is powered off or cut off from its storage. It does neither.\n" +
		"Its claims are freed, so a false fence can give a volume two writers."
	c.Flags().BoolVar(&off, "off", false, "the machine is off, gone or rebooting, so a CSI plugin may detach from it by force")
	return c
}

func (a *app) unfence(ctx context.Context, id volume.NodeID, verb string) error {
	return a.postWithEpoch(ctx, id, verb, query{})
}

func (a *app) remountCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "remount ID PLUGIN", Short: "Mount a CSI plugin's volumes on a node again, after a restart that killed its mounts",
		Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeNode,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		node := volume.NodeID(args[0])
		plugin := args[1]
		err := a.tell(c.Context(), http.MethodPost, nodePath(node)+"/remount", query{"plugin": plugin})
		if err != nil {
			return err
		}
		a.out.line("The volumes of %s on node %s are being mounted again", plugin, node)
		return nil
	}
	return c
}

// nodeCall does what a verb says to a node.
type nodeCall func(ctx context.Context, id volume.NodeID, verb string) error

// onNode returns a command that takes one node.
func (a *app) onNode(verb, done, short string, send nodeCall) *cobra.Command {
	c := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNode}
	c.RunE = func(c *cobra.Command, args []string) error {
		err := send(c.Context(), volume.NodeID(args[0]), verb)
		if err != nil {
			return err
		}
		a.out.line("Node %s is %s", args[0], done)
		return nil
	}
	return c
}

func (a *app) postToNode(ctx context.Context, id volume.NodeID, verb string) error {
	return a.tell(ctx, http.MethodPost, nodePath(id)+"/"+verb, nil)
}

// postWithEpoch names the epoch that it reads, so that the call does nothing if it arrives late.
func (a *app) postWithEpoch(ctx context.Context, id volume.NodeID, verb string, q query) error {
	node, err := get[api.Node](ctx, a, nodePath(id), nil)
	if err != nil {
		return err
	}
	q["epoch"] = strconv.FormatUint(node.Epoch, 10)
	return a.tell(ctx, http.MethodPost, nodePath(id)+"/"+verb, q)
}

func (a *app) removeNode(ctx context.Context, id volume.NodeID, _ string) error {
	return a.tell(ctx, http.MethodDelete, nodePath(id), nil)
}

func nodePath(id volume.NodeID) string { return "/v1/node/" + api.Segment(id) }

func (a *app) printNodes(c *cobra.Command, _ []string) error {
	nodes, err := get[[]api.Node](c.Context(), a, "/v1/nodes", nil)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(nodes)
	}
	server, err := get[api.Status](c.Context(), a, "/v1/status", nil)
	if err != nil {
		return err
	}
	rows := []row{{"ID", "POOL", "STATUS", "DRAINED", "FENCED", "LEADER", "VOLUMES", "HOST PLUGINS", "CSI PLUGINS", "CSI CONTROLLERS"}}
	for _, n := range nodes {
		f := n.Fingerprint
		host := slices.Sorted(maps.Keys(f.HostPlugins))
		csi := withHealth(f.CSINodes, func(report fingerprint.CSINode) bool { return report.Healthy })
		controllers := withHealth(f.CSIControllers, func(report fingerprint.CSIController) bool { return report.Healthy })
		leads := n.ID == server.Leader
		rows = append(rows, row{n.ID, f.Pool, n.Status, n.Drained, n.Fenced, leads, len(f.HostVolumes), joined(host), csi, controllers})
	}
	return a.out.table(rows)
}

// withHealth lists plugins by ID, and marks those that are unhealthy.
func withHealth[Report any](reports map[volume.PluginID]Report, healthy func(Report) bool) string {
	ids := slices.Sorted(maps.Keys(reports))
	for i, id := range ids {
		if !healthy(reports[id]) {
			ids[i] += " (unhealthy)"
		}
	}
	return joined(ids)
}
