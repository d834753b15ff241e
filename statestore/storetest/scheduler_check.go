package storetest

import (
	"time"

	"pgregory.net/rapid"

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

const (
	// shortStory is the most lines that can be taken in at a glance.
	shortStory = 11
	// maxFailures bounds the search for a short story.
	maxFailures = 20
)

// run plays that many stories, with consecutive seeds, and returns nil if the scheduler makes no mistake.
// Shrinking cannot shorten every story, so after a long one it looks on for a shorter. It stops
// both once -rapid.shrinktime has passed since the first failure.
func (c *schedulerCheck) run(generator *rapid.Generator[[]event], firstSeed uint64, stories int) (best *failure) {
	var deadline time.Time
	failures := 0
	for i := range uint64(stories) {
		failed := c.play(generator.Example(int(firstSeed + i)))
		if failed != nil {
			if best == nil {
				deadline = time.Now().Add(rapidFlag[time.Duration]("shrinktime"))
			}
			failures++
			failed = (&shrinker{check: c, best: failed, deadline: deadline}).shrink()
			failed.seed = firstSeed + i
			if best == nil || len(failed.story) < len(best.story) {
				best = failed
			}
		}
		if best != nil && (len(best.story) <= shortStory || failures == maxFailures || time.Now().After(deadline)) {
			break
		}
	}
	return best
}
