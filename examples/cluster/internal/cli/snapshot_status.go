package cli

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func (a *app) snapshotStatusCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "status [ID]", Short: "List snapshots, or show one",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeSnapshot,
	})
	state := choiceFlag(c, "state", "only this state",
		volume.SnapshotPending, volume.SnapshotCut, volume.SnapshotReady, volume.SnapshotFailed, volume.SnapshotDeleting)
	source := c.Flags().String("source", "", "only those of this volume")
	plugin := c.Flags().String("plugin", "", "only those of this plugin")
	label := labelFilterFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		filter := query{"state": *state, "source": *source, "plugin": *plugin}.with(url.Values{"label": *label})
		if len(args) == 0 {
			return a.printSnapshots(c.Context(), filter)
		}
		if filter.Encode() != "" {
			return errors.New("give an ID or filters, and not both")
		}
		snapshot, err := a.readSnapshot(c.Context(), volume.Key{Namespace: a.namespace, ID: args[0]})
		if err != nil {
			return err
		}
		return a.printSnapshot(snapshot)
	}
	return c
}

func (a *app) printSnapshots(ctx context.Context, filter url.Values) error {
	list, err := call[[]volume.Snapshot](ctx, a, http.MethodGet, "/v1/snapshots", query{"namespace": a.namespace}.with(filter), nil)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(list)
	}
	rows := []row{{"ID", "NAMESPACE", "SOURCE", "PLUGIN", "STATE", "SIZE", "ADDED"}}
	for _, s := range list {
		rows = append(rows, row{s.Spec.ID, s.Spec.Namespace, s.Spec.Source, s.Spec.Plugin, s.Status.State, size(s.Status.Bytes), s.Status.Added})
	}
	return a.out.table(rows)
}

func (a *app) printSnapshot(s api.Snapshot) error {
	if a.json {
		return a.out.json(s)
	}
	rows := []row{
		{"ID", s.Spec.ID},
		{"Namespace", s.Spec.Namespace},
		{"Incarnation", s.Status.Incarnation},
		{"Source", s.Spec.Source},
		{"Plugin", s.Spec.Plugin},
		{"State", s.Status.State},
		{"External ID", s.Status.ExternalID},
		{"Size", size(s.Status.Bytes)},
		{"Topology", s.Status.Topology},
		{"Added", s.Status.Added},
		{"Labels", pairs(s.Spec.Labels)},
	}
	if s.Step.Kind != 0 {
		rows = append(rows, row{"Due", dueStep(s.Step)})
	}
	return a.out.table(rows)
}
