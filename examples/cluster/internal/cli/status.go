package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *app) statusCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "status [PREFIX]", Short: "List volumes, or show one with its holders",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeVolume,
	})
	kind := choiceFlag(c, "type", "only this kind", volume.Host, volume.CSI)
	state := choiceFlag(c, "state", "only this state", volume.Pending, volume.Ready, volume.Unavailable, volume.Failed, volume.Deleting)
	node := c.Flags().String("node", "", "only those on this node")
	pool := c.Flags().String("pool", "", "only those in this pool")
	plugin := c.Flags().String("plugin", "", "only those of this plugin")
	c.RunE = func(c *cobra.Command, args []string) error {
		q := query{"namespace": a.namespace, "type": *kind, "state": *state, "node": *node, "pool": *pool, "plugin": *plugin}
		if len(args) == 0 || args[0] == "" {
			return a.printVolumes(c.Context(), q)
		}
		q["prefix"] = args[0]
		v, err := get[api.Volume](c.Context(), a, "/v1/volumes/search", q)
		switch {
		case err == nil:
			return a.printVolume(v)
		case len(api.ErrorOf(err).Matches) > 0:
			return a.printVolumes(c.Context(), q)
		}
		return err
	}
	return c
}

func (a *app) printVolumes(ctx context.Context, q query) error {
	volumes := []statestore.VolumeInfo{}
	for more := true; more; more = q["after"] != "" {
		page, err := get[api.Page](ctx, a, "/v1/volumes", q)
		if err != nil {
			return err
		}
		volumes = append(volumes, page.Volumes...)
		q["after"] = page.Next
	}
	if a.json {
		return a.out.json(volumes)
	}
	rows := []row{{"ID", "NAMESPACE", "NAME", "TYPE", "PLUGIN", "NODE", "STATE", "READERS", "WRITERS", "WAITING", "OWNER"}}
	for _, v := range volumes {
		s := v.Spec
		rows = append(rows, row{s.ID, s.Namespace, s.Name, s.Kind, s.Plugin, s.Node, v.Status.State, v.Readers, v.Writers, v.Waiting, owner(v.Status)})
	}
	return a.out.table(rows)
}

func (a *app) printVolume(v api.Volume) error {
	if a.json {
		return a.out.json(v)
	}
	s := v.Spec
	rows := []row{
		{"ID", s.ID},
		{"Namespace", s.Namespace},
		{"Incarnation", v.Status.Incarnation},
		{"Name", s.Name},
		{"Type", s.Kind},
		{"Plugin", s.Plugin},
		{"State", v.Status.State},
		{"Owner", owner(v.Status)},
	}
	if s.Kind == volume.Host {
		rows = append(rows, row{"Node", s.Node}, row{"Path", v.Status.Path})
	} else {
		rows = append(rows, row{"External ID", v.Status.ExternalID}, row{"Topology", v.Status.Topology})
	}
	rows = append(rows, row{"Requested", size(s.MinBytes)}, row{"Size", size(v.Status.Bytes)}, row{"Capabilities", joined(s.Capabilities)})
	if v.Status.Message != "" {
		rows = append(rows, row{"Error", v.Status.Message})
	}
	for _, step := range v.Steps {
		rows = append(rows, row{"Due", dueStep(step)})
	}
	err := a.out.table(rows)
	if err != nil || len(v.Claims) == 0 {
		return err
	}
	a.out.line("")
	return a.printClaims(v.Claims)
}

func (a *app) printClaims(list []api.Claim) error {
	rows := []row{{"ALLOC", "REPLICA", "NODE", "VOLUME", "ACCESS", "PHASE", "PATH", "WAITS FOR"}}
	for _, c := range list {
		access := "write"
		if c.ReadOnly {
			access = "read"
		}
		rows = append(rows, row{c.Alloc, c.Replica, c.Node, c.Volume, access, c.Phase, c.Path, joined(c.WaitsFor)})
	}
	return a.out.table(rows)
}

func owner(status volume.Status) string {
	if status.Owner == (volume.Replica{}) {
		return ""
	}
	return status.Owner.String()
}

// stepName says which call a step is, and where.
func stepName(step api.Step) string {
	if step.Node == "" {
		return step.Kind.String()
	}
	return fmt.Sprintf("%s on %s", step.Kind, step.Node)
}

func dueStep(step api.Step) string {
	switch {
	case step.Failure.Final:
		return stepName(step) + ", which waits for \"volume retry\" after: " + step.Failure.Message
	case step.Failure.Message != "":
		return stepName(step) + ", which is being retried after: " + step.Failure.Message
	}
	return stepName(step)
}

func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(bytes))
}

func joined[T any](list []T) string { return strings.Join(texts(list), ", ") }

func texts[T any](list []T) []string {
	all := make([]string, len(list))
	for i, item := range list {
		all[i] = fmt.Sprint(item)
	}
	return all
}
