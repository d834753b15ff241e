package storetest

import (
	"context"
	"errors"
)

// CheckScheduler runs a scheduler through that many generated stories, each on a fresh store, of
// rolling updates, crashes, drains, lost and fenced nodes, racing plans and plugin flaps. The stories
// are the same on every run, and a few hundred are a good start. It checks claims alone, for a
// scheduler that is one function; [CheckWholeScheduler] checks more, of any scheduler.
//
// After each event it calls schedule until two rounds in a row leave the same work to do, so one
// call need not do it all. The scheduler must keep nothing from one call to the next. It fails if it:
//
//   - places an alloc where it cannot go, or leaves one unplaced that has a feasible node;
//   - starts an alloc before it can start, or leaves one unstarted that can;
//   - leaks a claim, by not stopping or releasing its alloc;
//   - ends the claim of an alloc that still runs;
//   - never settles, panics, or returns an error other than the refusal of a commit that lost a race.
//
// The error tells a story that failed, shrunk until every event in it is needed.
func CheckScheduler(stories int, schedule func(*Round) error) error {
	if stories < 1 || schedule == nil {
		return errors.New("the check needs a scheduler and at least one story")
	}
	open := func(outside *World) (Scheduler, error) {
		inRounds := func(context.Context) error { return schedule(outside.world.round()) }
		return Scheduler{Store: outside.MemoryStore(), Schedule: inRounds}, nil
	}
	c := &schedulerCheck{open: open, needs: basicNeeds}
	if failed := c.run(basicStory, 0, stories); failed != nil {
		return failed
	}
	return nil
}
