package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *app) orphanCommand() *cobra.Command {
	status := &cobra.Command{
		Use: "status", Short: "List the orphans",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: a.printOrphans,
	}
	return a.parent("orphan", "Deal with host volumes that a node has and the cluster does not",
		a.jsonFlag(status),
		a.onOrphan("dismiss", "dismissed", "Say that an orphan's data is not wanted, so that a replica may start empty"),
		a.onOrphan("forget", "forgotten", "Have a node drop its record of an orphan, which frees the name there"),
	)
}

func (a *app) printOrphans(c *cobra.Command, _ []string) error {
	orphans, err := get[[]statestore.Orphan](c.Context(), a, "/v1/orphans", nil)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(orphans)
	}
	rows := []row{{"NODE", "NAME", "NAMESPACE", "ID", "PATH", "DISMISSED"}}
	for _, o := range orphans {
		rows = append(rows, row{o.Node, o.Name, o.Namespace, o.ID, o.Path, o.Dismissed})
	}
	return a.out.table(rows)
}

// onOrphan returns a command that names the ID that it reads, so that it cannot hit a later orphan.
func (a *app) onOrphan(verb, done, short string) *cobra.Command {
	c := &cobra.Command{Use: verb + " NODE NAME", Short: short, Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeNode}
	c.RunE = func(c *cobra.Command, args []string) error {
		orphans, err := get[[]statestore.Orphan](c.Context(), a, "/v1/orphans", nil)
		if err != nil {
			return err
		}
		node := volume.NodeID(args[0])
		name := args[1]
		for _, o := range orphans {
			if o.Node != node || o.Name != name {
				continue
			}
			err := a.tell(c.Context(), http.MethodPost, "/v1/orphans/"+verb, query{"node": string(node), "name": name, "id": o.ID})
			if err != nil {
				return err
			}
			a.out.line("Orphan %s on %s is %s; its data is still at %s", name, node, done, o.Path)
			return nil
		}
		return &volume.Refusal{Reason: volume.NotFound, Node: node, Detail: "it reports no orphan named " + name}
	}
	return c
}
