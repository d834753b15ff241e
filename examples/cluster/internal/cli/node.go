package cli

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *app) nodeCommand() *cobra.Command {
	fence := &cobra.Command{
		Use: "fence ID", Short: "Say that a node can no longer touch storage, which frees its claims",
		Long: "Fence is your word that a node is powered off or cut off from its storage. It does neither.\n" +
			"Its claims are freed, so a false fence can give a volume two writers.",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNode, RunE: a.fence,
	}
	unfence := &cobra.Command{
		Use: "unfence ID", Short: "Say that a fenced node has been rebooted or cleaned",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNode,
		RunE: func(c *cobra.Command, args []string) error { return a.tellOfNode(c, args[0], "unfence", nil) },
	}
	status := &cobra.Command{Use: "status", Short: "List the nodes", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: a.printNodes}
	return a.parent("node", "Inspect and fence nodes", a.jsonFlag(status), fence, unfence)
}

func (a *app) fence(c *cobra.Command, args []string) error {
	nodes, err := get[[]statestore.NodeInfo](c.Context(), a, "/v1/nodes", nil)
	if err != nil {
		return err
	}
	var epoch uint64
	for _, n := range nodes {
		if n.ID == volume.NodeID(args[0]) {
			epoch = n.Epoch
		}
	}
	return a.tellOfNode(c, args[0], "fence", query{"epoch": strconv.FormatUint(epoch, 10)})
}

func (a *app) tellOfNode(c *cobra.Command, id, verb string, q query) error {
	if _, err := call[statestore.Result](c.Context(), a, http.MethodPost, "/v1/node/"+api.Segment(id)+"/"+verb, q.values(), nil); err != nil {
		return err
	}
	a.out.line("Node %s is %sd", id, verb)
	return nil
}

func (a *app) printNodes(c *cobra.Command, _ []string) error {
	nodes, err := get[[]statestore.NodeInfo](c.Context(), a, "/v1/nodes", nil)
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
	rows := []row{{"ID", "POOL", "STATUS", "FENCED", "LEADER", "VOLUMES", "HOST PLUGINS", "CSI PLUGINS"}}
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
		rows = append(rows, row{n.ID, f.Pool, n.Status, n.Fenced, n.ID == server.Leader, len(f.HostVolumes), joined(host), joined(csi)})
	}
	return a.out.table(rows)
}
