package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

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
	job := c.Flags().String("job", "", "only those that this job's replicas own")
	unusedFor := c.Flags().String("unused-for", "", "only those that have had no claim for this `DURATION`, such as 720h")
	label := labelFilterFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		q := query{
			"namespace": a.namespace, "type": *kind, "state": *state, "node": *node, "pool": *pool, "plugin": *plugin,
			"job": *job, "unused-for": *unusedFor,
		}.with(url.Values{"label": *label})
		if len(args) == 0 || args[0] == "" {
			return a.printVolumes(c.Context(), q)
		}
		q.Set("prefix", args[0])
		v, err := call[api.Volume](c.Context(), a, http.MethodGet, "/v1/volumes/search", q, nil)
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

// labelFilterFlag keeps every value, so that the server can refuse a second one.
func labelFilterFlag(c *cobra.Command) *[]string {
	return c.Flags().StringArray("label", nil, "only those with this `KEY=VALUE`")
}

func (a *app) printVolumes(ctx context.Context, q url.Values) error {
	volumes := []statestore.VolumeInfo{}
	for more := true; more; more = q.Get("after") != "" {
		page, err := call[api.Page](ctx, a, http.MethodGet, "/v1/volumes", q, nil)
		if err != nil {
			return err
		}
		volumes = append(volumes, page.Volumes...)
		q.Set("after", page.Next)
	}
	if a.json {
		return a.out.json(volumes)
	}
	rows := []row{{"ID", "NAMESPACE", "NAME", "TYPE", "PLUGIN", "NODE", "STATE", "READERS", "WRITERS", "WAITING", "OWNER"}}
	for _, v := range volumes {
		s := v.Spec
		rows = append(rows, row{s.ID, s.Namespace, s.Name, s.Kind, s.Plugin, s.Node, state(v.Status), v.Readers, v.Writers, v.Waiting, owner(v.Status)})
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
		{"State", state(v.Status)},
		{"Owner", owner(v.Status)},
		{"Reclaim", v.Status.Reclaim},
		{"Last used", lastUsed(v)},
		{"Labels", pairs(s.Labels)},
	}
	if s.Kind == volume.Host {
		rows = append(rows, row{"Node", s.Node}, row{"Path", v.Status.Path})
	} else {
		rows = append(rows, row{"External ID", v.Status.ExternalID}, row{"Topology", v.Status.Topology})
		rows = append(rows, row{"Mutable parameters", pairs(v.Status.MutableParameters)})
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

// state adds why a volume takes no new claim, if it does not.
func state(status volume.Status) string {
	words := []string{status.State.String()}
	if status.Paused {
		words = append(words, "paused")
	}
	if status.DeleteWhenIdle && status.State != volume.Deleting {
		words = append(words, "delete-when-idle")
	}
	return strings.Join(words, ",")
}

func lastUsed(v api.Volume) string {
	if len(v.Claims) > 0 {
		return "now"
	}
	return v.Status.LastUsed.String()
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

// subjectKind is also the command under which a step's subject is found.
func subjectKind(step api.Step) string {
	if step.OfSnapshot {
		return "snapshot"
	}
	return "volume"
}

func dueStep(step api.Step) string {
	switch {
	case step.Failure.Final:
		return fmt.Sprintf(`%s, which waits for "%s retry" after: %s`, stepName(step), subjectKind(step), step.Failure.Message)
	case step.Failure.Message != "":
		return stepName(step) + ", which is being retried after: " + step.Failure.Message
	}
	return stepName(step)
}
