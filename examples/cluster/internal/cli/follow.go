package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

// follower watches a volume after a request for it has been accepted.
type follower struct {
	*app
	detach  bool
	timeout time.Duration
}

func (a *app) followFlags(c *cobra.Command) *follower {
	f := &follower{app: a}
	c.Flags().BoolVar(&f.detach, "detach", false, "return once the request is accepted")
	c.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to follow the volume")
	return f
}

// until follows a volume until it is ready at its new size or, if the goal is Deleting, gone.
// It prints a failure that will be retried, and returns one that will not.
func (f *follower) until(ctx context.Context, key volume.Key, goal volume.State) error {
	if f.detach {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	var shown string
	for delay := 20 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, time.Second) {
		v, err := f.readVolume(ctx, key)
		step, owed := ownStep(v.Steps)
		var news string
		switch {
		case goal == volume.Deleting && (errors.Is(err, volume.NotFound) || err == nil && v.Status.State != goal):
			f.out.line("Volume %s is deleted", key)
			return nil
		case api.HasStatus(err, api.NotDone):
			news = err.Error()
		case err != nil:
			return err
		case v.Status.State == volume.Failed || step.Failure.Final:
			return fmt.Errorf("the volume %s failed: %s", key, v.Status.Message)
		case v.Status.State == volume.Ready && !owed && v.Status.Bytes > 0 && v.Status.Bytes < v.Spec.MinBytes:
			news = "it cannot grow while it is in use"
		case v.Status.State == volume.Ready && !owed:
			f.out.line("Volume %s is ready: %s", key, location(v.Volume))
			return nil
		case step.Failure.Message != "":
			news = fmt.Sprintf("%s failed, and will be retried: %s", step.Kind, step.Failure.Message)
		case v.Status.State == volume.Unavailable:
			news = cmp.Or(v.Status.Message, "its node is down, or no longer has it")
		default:
			news = v.Status.Message
		}
		if news != "" && news != shown && ctx.Err() == nil {
			f.err.line("Waiting: %s", news)
			shown = news
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("stopped following %s, but the cluster goes on with it: %w", key, context.Cause(ctx))
}

// ownStep returns the due step that concerns the volume itself, rather than a mount of it.
func ownStep(steps []api.Step) (api.Step, bool) {
	for _, step := range steps {
		if slices.Contains([]claims.StepKind{claims.Create, claims.Adopt, claims.Expand, claims.Delete}, step.Kind) {
			return step, true
		}
	}
	return api.Step{}, false
}

func location(v volume.Volume) string {
	if v.Spec.Kind == volume.CSI {
		return "external ID " + v.Status.ExternalID
	}
	return v.Status.Path
}
