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

// follower watches a volume or a snapshot after a request for it has been accepted.
type follower struct {
	*app
	detach  bool
	timeout time.Duration
}

func (a *app) followFlags(c *cobra.Command) *follower {
	f := &follower{app: a}
	c.Flags().BoolVar(&f.detach, "detach", false, "return once the request is accepted")
	c.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to wait for the plugin")
	return f
}

// progress is what one look found.
type progress struct {
	done bool
	// waiting says what for, if that is known.
	waiting string
}

// poll looks until the work is done or has failed for good, and prints each new reason for waiting.
func (f *follower) poll(ctx context.Context, key volume.Key, look func(context.Context) (progress, error)) error {
	if f.detach {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	var shown string
	for delay := 20 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, time.Second) {
		now, err := look(ctx)
		if api.HasStatus(err, api.NotDone) {
			now.waiting = err.Error()
		} else if err != nil || now.done {
			return err
		}
		if now.waiting != "" && now.waiting != shown && ctx.Err() == nil {
			f.err.line("Waiting: %s", now.waiting)
			shown = now.waiting
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("stopped following %s, but the cluster goes on with it: %w", key, context.Cause(ctx))
}

// until follows a volume until it is ready as asked or, if the goal is Deleting, gone.
func (f *follower) until(ctx context.Context, key volume.Key, goal volume.State) error {
	return f.poll(ctx, key, func(ctx context.Context) (progress, error) {
		v, err := f.readVolume(ctx, key)
		isGone := errors.Is(err, volume.NotFound) || err == nil && v.Status.State != volume.Deleting
		if goal == volume.Deleting && isGone {
			f.out.line("Volume %s is deleted", key)
			return progress{done: true}, nil
		}
		if err != nil {
			return progress{}, err
		}
		return f.progressOf(v)
	})
}

func (f *follower) progressOf(v api.Volume) (progress, error) {
	step, owed := ownStep(v.Steps)
	status := v.Status
	isSmall := status.Bytes > 0 && status.Bytes < v.Spec.MinBytes
	waitsToGrow := isSmall && status.Message != ""
	switch {
	case status.State == volume.Failed || step.Failure.Final:
		return progress{}, fmt.Errorf("the volume %s failed: %s", v.Spec.Key(), status.Message)
	case step.Failure.Message != "":
		return retrying(step), nil
	case status.State == volume.Unavailable:
		return progress{waiting: cmp.Or(status.Message, "its node is down, or no longer has it")}, nil
	case status.State != volume.Ready || owed || waitsToGrow:
		return progress{waiting: status.Message}, nil
	case isSmall: // its plugin has rounded down, or a node has yet to grow it
		f.err.line("Warning: it has %d of the %d bytes asked for", status.Bytes, v.Spec.MinBytes)
	case status.Message != "":
		f.err.line("Warning: %s", status.Message)
	}
	f.out.line("Volume %s is ready: %s", v.Spec.Key(), location(v.Volume))
	return progress{done: true}, nil
}

func retrying(step api.Step) progress {
	return progress{waiting: fmt.Sprintf("%s failed, and will be retried: %s", step.Kind, step.Failure.Message)}
}

// ownStep returns the due step that concerns the volume itself, rather than a mount of it.
func ownStep(steps []api.Step) (api.Step, bool) {
	for _, step := range steps {
		if slices.Contains([]claims.StepKind{claims.Create, claims.Adopt, claims.Expand, claims.Modify, claims.Delete}, step.Kind) {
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

// untilSnapshot follows a snapshot until it is at least cut, or ready, or if the goal is SnapshotDeleting, gone.
func (f *follower) untilSnapshot(ctx context.Context, key volume.Key, goal volume.SnapshotState) error {
	return f.poll(ctx, key, func(ctx context.Context) (progress, error) {
		snapshot, err := f.readSnapshot(ctx, key)
		status := snapshot.Status
		isGone := errors.Is(err, volume.NotFound) || err == nil && status.State != volume.SnapshotDeleting
		switch {
		case goal == volume.SnapshotDeleting && isGone:
			f.out.line("Snapshot %s is deleted", key)
			return progress{done: true}, nil
		case err != nil:
			return progress{}, err
		case snapshot.Step.Failure.Final:
			return progress{}, fmt.Errorf("the snapshot %s failed: %s", key, snapshot.Step.Failure.Message)
		case status.State == volume.SnapshotReady, status.State == volume.SnapshotCut && goal == volume.SnapshotCut:
			f.out.line("Snapshot %s is %s: external ID %s", key, status.State, status.ExternalID)
			return progress{done: true}, nil
		case snapshot.Step.Failure.Message != "":
			return retrying(snapshot.Step), nil
		case status.State == volume.SnapshotCut:
			return progress{waiting: "it has been cut, so the workload may go on, and its plugin is processing it"}, nil
		}
		return progress{}, nil
	})
}
