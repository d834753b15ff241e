// Package proptest is a host's scheduler, beside a subtly wrong one. Its tests use package storetest
// to pass the first, and hold the story that catches the second:
//
//	go test ./examples/proptest
package proptest

import (
	"context"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Cluster is what the scheduler needs of its host.
type Cluster interface {
	View() *statestore.View
	Commit(context.Context, ...statestore.Command) (statestore.Result, error)
	Start(volume.AllocID)
}

// Work is what is to be done.
type Work struct {
	Release, Stop []volume.AllocID
	Place         []claims.Alloc
	Start         []volume.AllocID // placed by an earlier call
}

// Schedule does what it can of the work, in one commit. If that loses a race, call it again.
func Schedule(ctx context.Context, cluster Cluster, work Work) error {
	batch, _, err := decide(cluster.View(), work)
	if err != nil {
		return err
	}
	result, err := cluster.Commit(ctx, batch...)
	if err != nil {
		return err
	}
	startGranted(cluster, slices.Concat(work.Start, result.Startable))
	return nil
}

// ScheduleHastily is wrong. It starts an alloc that the plan said need not wait, once the plan has
// committed. But a rival's claim can come and be stopped in between: the plan still commits, and
// the alloc must wait after all.
func ScheduleHastily(ctx context.Context, cluster Cluster, work Work) error {
	batch, prompt, err := decide(cluster.View(), work)
	if err != nil {
		return err
	}
	if _, err := cluster.Commit(ctx, batch...); err != nil {
		return err
	}
	for _, id := range prompt {
		cluster.Start(id)
	}
	startGranted(cluster, work.Start)
	return nil
}

// decide returns the batch to commit, and the allocs in it that would not wait on this view.
func decide(view *statestore.View, work Work) (batch []statestore.Command, prompt []volume.AllocID, err error) {
	plan := feasibility.NewPlan(view)
	for _, id := range work.Stop {
		if err := plan.Stop(id); err != nil {
			return nil, nil, err
		}
	}
	for _, alloc := range work.Place {
		node, waits := bestNode(plan.Match(alloc))
		if node == "" {
			continue // it stays pending
		}
		if err := plan.Place(alloc, node); err != nil {
			return nil, nil, err
		}
		if !waits {
			prompt = append(prompt, alloc.ID)
		}
	}
	// Releases go after the plan, which knows nothing of them: a mounted claim that is stopping takes
	// no slot, but takes one again from its release until its detach.
	batch = plan.Commands()
	for _, id := range work.Release {
		batch = append(batch, statestore.Release{Alloc: id})
	}
	return batch, prompt, nil
}

// bestNode prefers a node where the alloc need not wait. It returns "" if none is feasible.
func bestNode(match *feasibility.Match) (best volume.NodeID, waits bool) {
	for best = range match.Nodes() {
		if !match.WouldWait(best) {
			return best, false
		}
	}
	return best, true
}

func startGranted(cluster Cluster, ids []volume.AllocID) {
	for _, id := range ids {
		if cluster.View().CanStart(id) {
			cluster.Start(id)
		}
	}
}
