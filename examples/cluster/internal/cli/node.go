package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func (a *app) nodeCommand() *cobra.Command {
	status := &cobra.Command{
		Use: "status", Short: "List the nodes",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: a.printNodes,
	}
	fence := a.onNode("fence", "fenced", "Say that a node can no longer touch storage, which frees its claims", a.postWithEpoch)
	fence.Long = "Fence is your word that a node is powered off or cut off from its storage. It does neither.\n" +
		"Its claims are freed, so a false fence can give a volume two writers."
	return a.parent("node", "Inspect, drain, fence and remove nodes",
		a.jsonFlag(status),
		a.onNode("drain", "drained", "Place nothing new on a node; its allocs go on", a.postToNode),
		a.onNode("undrain", "no longer drained", "Place on a drained node again", a.postToNode),
		a.onNode("refresh", "refreshed", "Have a node look at its host volumes and plugins again, after a repair", a.postToNode),
		fence,
		a.onNode("unfence", "unfenced", "Say that a fenced node has been rebooted or cleaned", a.postWithEpoch),
		a.onNode("remove", "removed, until it reports again", "Drop a node's report; its volumes and claims stay", a.removeNode),
	)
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
func (a *app) postWithEpoch(ctx context.Context, id volume.NodeID, verb string) error {
	nodes, err := get[[]api.Node](ctx, a, "/v1/nodes", nil)
	if err != nil {
		return err
	}
	var epoch uint64
	for _, n := range nodes {
		if n.ID == id {
			epoch = n.Epoch
		}
	}
	return a.tell(ctx, http.MethodPost, nodePath(id)+"/"+verb, query{"epoch": strconv.FormatUint(epoch, 10)})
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
	rows := []row{{"ID", "POOL", "STATUS", "DRAINED", "FENCED", "LEADER", "VOLUMES", "HOST PLUGINS", "CSI PLUGINS"}}
	for _, n := range nodes {
		f := n.Fingerprint
		var csi []volume.PluginID
		for _, id := range slices.Sorted(maps.Keys(f.CSINodes)) {
			if !f.CSINodes[id].Healthy {
				id += " (unhealthy)"
			}
			csi = append(csi, id)
		}
		host := slices.Sorted(maps.Keys(f.HostPlugins))
		rows = append(rows, row{n.ID, f.Pool, n.Status, n.Drained, n.Fenced, n.ID == server.Leader, len(f.HostVolumes), joined(host), joined(csi)})
	}
	return a.out.table(rows)
}
