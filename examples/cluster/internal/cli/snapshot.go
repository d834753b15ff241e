package cli

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func (a *app) snapshotCommand() *cobra.Command {
	return a.namespaceFlag(a.parent("snapshot", "Take, inspect and delete snapshots of CSI volumes",
		a.takeCommand(),
		a.registerSnapshotCommand(),
		a.snapshotStatusCommand(),
		a.labelSnapshotCommand(),
		a.retrySnapshotCommand(),
		a.deleteSnapshotCommand(),
		a.deregisterSnapshotCommand(),
	))
}

func (a *app) readSnapshot(ctx context.Context, key volume.Key) (api.Snapshot, error) {
	return get[api.Snapshot](ctx, a, "/v1/snapshot/"+api.Segment(key.ID), query{"namespace": key.Namespace})
}

func (a *app) takeCommand() *cobra.Command {
	var labels, parameters []string
	var cut bool
	var follow *follower
	c := a.onVolume("take VOLUME ID", "Have a CSI volume's plugin take a snapshot of it", 2, func(ctx context.Context, t target, args []string) error {
		key := volume.Key{Namespace: t.key.Namespace, ID: args[0]}
		values := t.query().with(url.Values{"snapshot": {key.ID}, "label": labels, "parameter": parameters})
		_, err := call[struct{}](ctx, a, http.MethodPost, "/v1/snapshots/take", values, nil)
		if err != nil {
			return err
		}
		a.out.line("Snapshot %s: take accepted", key)
		if cut {
			return follow.untilSnapshot(ctx, key, volume.SnapshotCut)
		}
		return follow.untilSnapshot(ctx, key, volume.SnapshotReady)
	})
	c.Flags().StringArrayVar(&labels, "label", nil, "a label's `KEY=VALUE`; may be repeated")
	c.Flags().StringArrayVar(&parameters, "parameter", nil, "a `KEY=VALUE` for the plugin; may be repeated")
	c.Flags().BoolVar(&cut, "cut", false, "return once it has been cut, when the workload may write again")
	follow = a.followFlags(c)
	return c
}

func (a *app) registerSnapshotCommand() *cobra.Command {
	c := &cobra.Command{Use: "register FILE", Short: "Add a snapshot that exists, or update its labels and secrets", Args: cobra.ExactArgs(1)}
	c.RunE = func(c *cobra.Command, args []string) error {
		file, err := readInput(args[0])
		if err != nil {
			return err
		}
		q := query{"file": args[0], "namespace": a.namespace}
		registered, err := call[api.Registered](c.Context(), a, http.MethodPost, "/v1/snapshots/register", q.values(), file)
		if err != nil {
			return err
		}
		a.warn(registered.Warnings)
		if registered.Updated {
			a.out.line("Snapshot %s has the file's labels and secrets", registered.Snapshot)
		} else {
			a.out.line("Snapshot %s is ready", registered.Snapshot)
		}
		return nil
	}
	return c
}

// snapshotCall is a request for one snapshot.
type snapshotCall struct {
	verb, method, path string
	more               url.Values
}

// changeSnapshot names the incarnation that it reads, and returns the snapshot as it was.
func (a *app) changeSnapshot(ctx context.Context, id string, request snapshotCall) (api.Snapshot, error) {
	snapshot, err := a.readSnapshot(ctx, volume.Key{Namespace: a.namespace, ID: id})
	if err != nil {
		return snapshot, err
	}
	t := target{key: snapshot.Spec.Key(), incarnation: snapshot.Status.Incarnation}
	_, err = call[struct{}](ctx, a, request.method, request.path, t.query().with(request.more), nil)
	if err != nil {
		return snapshot, err
	}
	a.out.line("Snapshot %s: %s accepted", t.key, request.verb)
	return snapshot, nil
}

func (a *app) labelSnapshotCommand() *cobra.Command {
	c := &cobra.Command{Short: "Set or remove some of a snapshot's labels", ValidArgsFunction: a.completeSnapshot}
	return labelling(c, func(ctx context.Context, id string, edits url.Values) error {
		_, err := a.changeSnapshot(ctx, id, snapshotCall{verb: "label", method: http.MethodPost, path: "/v1/snapshots/label", more: edits})
		return err
	})
}

func (a *app) onSnapshot(verb, short string) *cobra.Command {
	return &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeSnapshot}
}

func (a *app) retrySnapshotCommand() *cobra.Command {
	c := a.onSnapshot("retry", "Try a snapshot's failed step again, at once")
	follow := a.followFlags(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		snapshot, err := a.changeSnapshot(c.Context(), args[0], snapshotCall{verb: "retry", method: http.MethodPost, path: "/v1/snapshots/retry"})
		if err != nil {
			return err
		}
		if snapshot.Status.State == volume.SnapshotDeleting {
			return follow.untilSnapshot(c.Context(), snapshot.Spec.Key(), volume.SnapshotDeleting)
		}
		return follow.untilSnapshot(c.Context(), snapshot.Spec.Key(), volume.SnapshotReady)
	}
	return c
}

func (a *app) deleteSnapshotCommand() *cobra.Command {
	c := a.onSnapshot("delete", "Destroy a snapshot")
	follow := a.followFlags(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		snapshot, err := a.changeSnapshot(c.Context(), args[0], snapshotCall{verb: "delete", method: http.MethodDelete, path: "/v1/snapshots"})
		if err != nil {
			return err
		}
		return follow.untilSnapshot(c.Context(), snapshot.Spec.Key(), volume.SnapshotDeleting)
	}
	return c
}

func (a *app) deregisterSnapshotCommand() *cobra.Command {
	c := a.onSnapshot("deregister", "Forget a snapshot, and leave its data")
	abandon := c.Flags().Bool("abandon", false, "even if its plugin may be taking or deleting it; it may leak, or still be destroyed")
	c.RunE = func(c *cobra.Command, args []string) error {
		more := query{"deregister": "true", "abandon": strconv.FormatBool(*abandon)}.values()
		_, err := a.changeSnapshot(c.Context(), args[0], snapshotCall{verb: "deregister", method: http.MethodDelete, path: "/v1/snapshots", more: more})
		return err
	}
	return c
}
