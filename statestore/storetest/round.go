package storetest

import (
	"context"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Round is one call of a scheduler by [CheckScheduler]: the work to do, and the means to do it.
// Work that is left undone is listed again in the next round.
//
// Call its methods from the goroutine that it was given to. Like testing.T.Fatal, they do not
// return once the scheduler has failed.
type Round struct {
	// Exited allocs have claims to release.
	Exited []volume.AllocID
	// Unwanted allocs are to be stopped. Those that run go on running for a while after that.
	Unwanted []volume.AllocID
	// Pending allocs need a node. Each has at least one request.
	Pending []claims.Alloc
	// Placed allocs are to be started, once they can be.
	Placed []volume.AllocID

	world *world
}

func (w *world) round() *Round {
	r := &Round{world: w}
	for _, t := range w.tasks {
		switch id := t.alloc.ID; {
		case t.stage == exited:
			if w.needsRelease(t) {
				r.Exited = append(r.Exited, id)
			}
		case t.stage == pending:
			r.Pending = append(r.Pending, t.alloc.Normalized())
		case t.unwanted && !t.stopped:
			r.Unwanted = append(r.Unwanted, id)
		case t.stage == placed:
			r.Placed = append(r.Placed, id)
		}
	}
	return r
}

// maxLost is more refusals than one race explains, even if each alloc has its own commit.
const maxLost = 20

// View returns the present state.
func (r *Round) View() *statestore.View { return r.world.view() }

// Commit is the store's [statestore.CommitFunc]. A rival may commit just before, so even a sound
// plan can be refused.
func (r *Round) Commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	w := r.world
	if !w.call.raced || len(w.call.excuses) >= maxLost {
		r.requireAcceptable(commands)
	}
	result, err := w.commit(ctx, commands)
	// A round has no way to reach an alloc, so a stop in the store stands for that too.
	for _, t := range w.tasks {
		if t.stage == running && r.View().ClaimsOfAlloc(t.alloc.ID)[0].Phase == claims.Stopping {
			t.stopped = true
		}
	}
	return result, err
}

// Start runs an alloc that has been placed. Starting it again does nothing.
func (r *Round) Start(id volume.AllocID) {
	var node volume.NodeID
	if t := r.world.task(id); t != nil {
		node = t.node
	}
	r.world.start(id, node)
}

// requireAcceptable blames the scheduler for a batch that is refused with no rival in the way.
func (r *Round) requireAcceptable(commands []statestore.Command) {
	_, err := r.world.scheduler.Store.Stage(commands...)
	if err == nil {
		return
	}
	blame := isRefused
	if _, places := refusedCommand(commands, err).(statestore.Place); places {
		blame = misplaces
	}
	r.world.tellRefusal(commands, err)
	r.world.fail(blame, "the store refuses %v", err)
}
