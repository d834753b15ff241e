package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// CheckScheduler runs a scheduler through that many generated stories, each on a fresh store, of
// rolling updates, crashes, drains, lost and fenced nodes, racing plans and plugin flaps. The stories
// are the same on every run, and a few hundred are a good start.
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
// The error tells the first story that failed, shrunk until every event in it is needed.
func CheckScheduler(stories int, schedule func(*Round) error) error {
	if stories < 1 || schedule == nil {
		return errors.New("the check needs a scheduler and at least one story")
	}
	for seed := range stories {
		events := storyGenerator.Example(seed)
		if failed := play(events, schedule); failed != nil {
			return shrink(events, failed, schedule)
		}
	}
	return nil
}

// mistake is a kind of failure, in words that follow "the scheduler".
type mistake string

const (
	misplaces      mistake = "places an alloc where it cannot go"
	placesStranger mistake = "places an alloc that is not pending"
	leavesUnplaced mistake = "leaves unplaced an alloc that has a feasible node"
	startsEarly    mistake = "starts an alloc too early"
	leavesIdle     mistake = "leaves unstarted an alloc that can start"
	leaks          mistake = "leaks a claim"
	releasesEarly  mistake = "ends the claim of an alloc that still runs"
	isRefused      mistake = "commits a batch that the store refuses"
	neverSettles   mistake = "never settles"
	fails          mistake = "fails"
)

// failure is a story that ends in a mistake.
type failure struct {
	mistake mistake
	story   []string
}

func (f *failure) Error() string {
	return fmt.Sprintf("the scheduler %s:\n  %s", f.mistake, strings.Join(f.story, "\n  "))
}

// shrink returns the same mistake, in a story that no dropped or plainer event can improve on. Any
// list of events is a story, which rapid's shrinker, working on bits, could not make use of.
func shrink(events []event, failed *failure, schedule func(*Round) error) *failure {
	for improved := true; improved; {
		improved = false
		try := func(candidate []event) bool {
			again := play(candidate, schedule)
			if again == nil || again.mistake != failed.mistake {
				return false
			}
			events, failed, improved = candidate, again, true
			return true
		}
		for size := len(events) / 2; size > 0; size = min(size-1, max(size/2, 2)) {
			for at := len(events) - size; at >= 0; at-- {
				if at+size <= len(events) && try(slices.Concat(events[:at], events[at+size:])) {
					at -= size - 1
				}
			}
		}
		for at := range events {
			for _, plainer := range events[at].plainer() {
				if try(slices.Concat(events[:at], []event{plainer}, events[at+1:])) {
					break
				}
			}
		}
	}
	return failed
}
