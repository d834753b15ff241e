package storetest

import (
	"slices"
	"time"

	"github.com/berth/berth/statestore"
)

// schedulerCheck is what the stories of one check have in common.
type schedulerCheck struct {
	open  func(*World) (Scheduler, error)
	needs []need
	// whole is false for [CheckScheduler], which judges claims alone.
	whole        bool
	mountsItself bool
	// committed, if set, is told of each batch that the world itself commits.
	committed func([]statestore.Command)

	// started says that a task has started in some story, and ruledOut that Fits has kept one from a node.
	started, ruledOut bool
}

// run plays a story, and returns nil if the scheduler makes no mistake.
func (c *schedulerCheck) run(events []event) *failure {
	if failed := c.play(events); failed != nil {
		return c.shrink(failed)
	}
	return nil
}

// shrink returns the same mistake, in a story that no dropped or plainer event can improve on, or in
// the best that it finds in -rapid.shrinktime. Any list of events is a story, which rapid's shrinker,
// working on bits, could not make use of.
func (c *schedulerCheck) shrink(failed *failure) *failure {
	deadline := time.Now().Add(rapidFlag[time.Duration]("shrinktime"))
	for improved := true; improved; {
		improved = false
		// try replaces the events from start up to end.
		try := func(start, end int, with ...event) bool {
			if end > len(failed.events) || time.Now().After(deadline) {
				return false
			}
			again := c.play(slices.Concat(failed.events[:start], with, failed.events[end:]))
			if again == nil || again.mistake != failed.mistake {
				return false
			}
			failed, improved = again, true
			return true
		}
		for size := len(failed.events) / 2; size > 0; size = min(size-1, max(size/2, 2)) {
			for at := len(failed.events) - size; at >= 0; at-- {
				if try(at, at+size) {
					at -= size - 1
				}
			}
		}
		for at := 0; at < len(failed.events); at++ {
			for _, plainer := range failed.events[at].plainer() {
				if try(at, at+1, plainer) {
					break
				}
			}
		}
	}
	return failed
}
