package cli

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

// target is the volume that a command is to change, as the command read it.
type target struct {
	key         volume.Key
	incarnation uint64
	moves       uint64
}

// readTarget takes only an exact ID: what a prefix means can change between looking and acting.
func (a *app) readTarget(ctx context.Context, id string) (target, error) {
	v, err := a.readVolume(ctx, volume.Key{Namespace: a.namespace, ID: id})
	return target{key: v.Spec.Key(), incarnation: v.Status.Incarnation, moves: v.Status.Moves}, err
}

// query names the incarnation, so that a request that arrives late cannot hit a newer volume.
func (t target) query() query {
	return query{"namespace": t.key.Namespace, "id": t.key.ID, "incarnation": strconv.FormatUint(t.incarnation, 10)}
}

// onVolume returns a command whose first argument is a volume's ID. It passes run the rest.
func (a *app) onVolume(use, short string, argCount int, run func(context.Context, target, []string) error) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(argCount), ValidArgsFunction: a.completeVolume}
	c.RunE = func(c *cobra.Command, args []string) error {
		t, err := a.readTarget(c.Context(), args[0])
		if err != nil {
			return err
		}
		return run(c.Context(), t, args[1:])
	}
	return c
}

// change posts a request for the volume, and says that it was accepted.
func (a *app) change(ctx context.Context, t target, verb string, q query) error {
	err := a.tell(ctx, http.MethodPost, "/v1/volumes/"+verb, q)
	if err != nil {
		return err
	}
	a.out.line("Volume %s: %s accepted", t.key, verb)
	return nil
}

// remove is change for deleting and deregistering, which have the ID in their path.
func (a *app) remove(ctx context.Context, t target, verb string, q query) error {
	delete(q, "id")
	err := a.tell(ctx, http.MethodDelete, volumePath(t.key), q)
	if err != nil {
		return err
	}
	a.out.line("Volume %s: %s accepted", t.key, verb)
	return nil
}

const forceUsage = "drop its sticky pins; never overrides a claim"

func (a *app) deleteCommand() *cobra.Command {
	var force, whenIdle bool
	var follow *follower
	c := a.onVolume("delete ID", "Destroy a volume and its data", 1, func(ctx context.Context, t target, _ []string) error {
		q := t.query()
		q["force"] = strconv.FormatBool(force)
		q["when-idle"] = strconv.FormatBool(whenIdle)
		err := a.remove(ctx, t, "delete", q)
		if err != nil {
			return err
		}
		if whenIdle {
			a.out.line(toBeDeleted, t.key)
			return nil
		}
		return follow.until(ctx, t.key, volume.Deleting)
	})
	c.Flags().BoolVar(&force, "force", false, forceUsage)
	c.Flags().BoolVar(&whenIdle, "when-idle", false, "take no new claim, and delete it once its claims have ended; this does not wait")
	follow = a.followFlags(c)
	return c
}

func (a *app) deregisterCommand() *cobra.Command {
	var force, abandon bool
	c := a.onVolume("deregister ID", "Forget a volume, and leave its data", 1, func(ctx context.Context, t target, _ []string) error {
		q := t.query()
		q["deregister"] = "true"
		q["force"] = strconv.FormatBool(force)
		q["abandon"] = strconv.FormatBool(abandon)
		return a.remove(ctx, t, "deregister", q)
	})
	c.Flags().BoolVar(&force, "force", false, forceUsage)
	c.Flags().BoolVar(&abandon, "abandon", false, "even if its plugin may be making or deleting it; that storage may leak, or still be destroyed")
	return c
}

func (a *app) moveCommand() *cobra.Command {
	const short = "Say that you have copied an idle host volume's data to a path on a node"
	var follow *follower
	c := a.onVolume("move ID NODE PATH", short, 3, func(ctx context.Context, t target, args []string) error {
		q := t.query()
		q["node"] = args[0]
		q["path"] = args[1]
		q["number"] = strconv.FormatUint(t.moves+1, 10)
		err := a.change(ctx, t, "move", q)
		if err != nil {
			return err
		}
		return follow.until(ctx, t.key, volume.Ready)
	})
	follow = a.followFlags(c)
	return c
}

func (a *app) recoverCommand() *cobra.Command {
	const short = "Have a node take up a host volume again, at the path on record"
	var acceptLoss bool
	var follow *follower
	c := a.onVolume("recover ID", short, 1, func(ctx context.Context, t target, _ []string) error {
		q := t.query()
		q["accept-loss"] = strconv.FormatBool(acceptLoss)
		err := a.change(ctx, t, "recover", q)
		if err != nil {
			return err
		}
		return follow.until(ctx, t.key, volume.Ready)
	})
	c.Flags().BoolVar(&acceptLoss, "accept-loss", false, "its data may be gone: use it as it is, or make it anew")
	follow = a.followFlags(c)
	return c
}

func (a *app) retryCommand() *cobra.Command {
	var follow *follower
	c := a.onVolume("retry ID", "Try a volume's failed steps again, at once", 1, func(ctx context.Context, t target, _ []string) error {
		steps, err := call[[]api.Step](ctx, a, http.MethodPost, "/v1/volumes/retry", t.query().values(), nil)
		if err != nil {
			return err
		}
		for _, step := range steps {
			a.out.line("Volume %s: retrying %s", t.key, stepName(step))
		}
		own, retried := ownStep(steps)
		switch {
		case !retried:
			return nil
		case own.Kind == claims.Delete:
			return follow.until(ctx, t.key, volume.Deleting)
		}
		return follow.until(ctx, t.key, volume.Ready)
	})
	follow = a.followFlags(c)
	return c
}

func (a *app) disownVolumeCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "disown ID | -static-on NODE NAME", Short: "Clear a volume's owner, so that another replica may start on its data",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeVolume,
	}
	staticOn := staticOnFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		q, err := a.volumeQuery(c.Context(), args[0], *staticOn)
		if err != nil {
			return err
		}
		err = a.tell(c.Context(), http.MethodPost, "/v1/volumes/disown", q)
		if err != nil {
			return err
		}
		a.out.line("Volume %s has no owner", args[0])
		return nil
	}
	return c
}

func staticOnFlag(c *cobra.Command) *string {
	return c.Flags().String("static-on", "", "take the volume as the name of a static one on this `NODE`")
}

// volumeQuery names a volume by its ID or, if a node is given, a static one by its name.
func (a *app) volumeQuery(ctx context.Context, idOrName, staticOn string) (query, error) {
	if staticOn != "" {
		return query{"namespace": a.namespace, "node": staticOn, "name": idOrName}, nil
	}
	t, err := a.readTarget(ctx, idOrName)
	if errors.Is(err, volume.NotFound) {
		err = errors.Join(err, errors.New("give a volume's exact ID, or a static volume's name with -static-on"))
	}
	return t.query(), err
}
