package storetest

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
	raced bool    // a rival has committed during this round
	lost  []error // the refusals since
}

// maxLost is more refusals than one race explains, even if each alloc has its own commit.
const maxLost = 20

// View returns the present state.
func (r *Round) View() *statestore.View { return r.world.store.View() }

// Commit is the store's [statestore.CommitFunc]. A rival may commit just before, so even a sound
// plan can be refused.
func (r *Round) Commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	w := r.world
	if !r.raced || len(r.lost) >= maxLost {
		w.requireAcceptable(commands)
	}
	if !r.raced {
		r.raced = w.race(commands)
	}
	result, err := w.store.Commit(ctx, commands...)
	if w.tellBatch(commands); err != nil {
		w.tell("  the store refuses %v", err)
		r.lost = append(r.lost, err)
		return result, err
	}
	for _, command := range commands {
		switch c := command.(type) {
		case statestore.Place:
			w.notePlaced(c)
		case statestore.Import:
			w.fail(placesStranger, "only an alloc that ran before the store knew of it may be imported")
		}
	}
	w.noteStopped()
	return result, nil
}

// Start runs an alloc that has been placed. Starting it again does nothing.
func (r *Round) Start(id volume.AllocID) {
	w := r.world
	t := w.task(id)
	if t != nil && t.stage == running {
		return
	}
	w.tell("  the scheduler starts %s", id)
	if waits := r.View().WaitsFor(id); len(waits) > 0 {
		w.fail(startsEarly, "its %s", waits[0])
	}
	if t == nil || t.stage != placed {
		w.fail(startsEarly, "it is not placed")
	}
	t.stage = running
}

// requireAcceptable blames the scheduler for a batch that is refused with no rival in the way.
func (w *world) requireAcceptable(commands []statestore.Command) {
	_, err := w.store.Stage(commands...)
	if err == nil {
		return
	}
	blame := isRefused
	if refused := new(statestore.CommandError); errors.As(err, &refused) {
		if _, places := commands[refused.Position].(statestore.Place); places {
			blame = misplaces
		}
	}
	w.tellBatch(commands)
	w.fail(blame, "the store refuses %v", err)
}

func (w *world) notePlaced(c statestore.Place) {
	switch t := w.task(c.Alloc.ID); {
	case t == nil || t.stage == exited:
		w.fail(placesStranger, "nobody wants %s to run", c.Alloc.ID)
	case !t.alloc.Equal(c.Alloc):
		w.fail(placesStranger, "that is not the replica, or those are not the requests, of %s", c.Alloc.ID)
	case t.stage == pending:
		t.stage, t.node = placed, c.Node
	}
}

// noteStopped follows a commit of the scheduler's. It may evict an alloc, which gets a successor.
func (w *world) noteStopped() {
	for _, t := range w.tasks {
		own := w.store.View().ClaimsOfAlloc(t.alloc.ID)
		usable := where(own, func(c claims.Claim) bool { return c.Phase == claims.Granted || c.Phase == claims.Stopping })
		switch {
		case t.stage == running && len(usable) < len(t.alloc.Requests):
			w.fail(releasesEarly, "%s has not exited, and may still be writing", t.alloc.ID)
		case t.active() && !t.stopped && len(where(own, isLive)) == 0:
			if t.stopped = true; t.stage == placed {
				t.stage = exited
			}
			w.replace(t)
		}
	}
}

func (w *world) tellBatch(commands []statestore.Command) {
	words := make([]string, len(commands))
	for i, command := range commands {
		switch c := command.(type) {
		case statestore.Place:
			words[i] = fmt.Sprintf("places %s on %s", c.Alloc.ID, c.Node)
		case statestore.Stop:
			words[i] = "stops " + string(c.Alloc)
		case statestore.Release:
			words[i] = "releases " + string(c.Alloc)
		case statestore.Mount:
			words[i] = "mounts " + string(c.Alloc)
		default:
			words[i] = fmt.Sprintf("commits a %T", command)
		}
	}
	if len(words) > 0 {
		w.tell("  the scheduler %s", strings.Join(words, ", "))
	}
}
