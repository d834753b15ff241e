package storetest

import (
	"slices"
	"time"
)

// shrinker looks for the same mistake in a plainer story. Any list of events is a story, which rapid's
// shrinker, working on bits, could not make use of.
type shrinker struct {
	check    *schedulerCheck
	best     *failure
	deadline time.Time
}

// shrink returns a story that no dropped or plainer event can improve on, unless the deadline comes first.
func (s *shrinker) shrink() *failure {
	for before := (*failure)(nil); before != s.best; {
		before = s.best
		s.dropEvents()
		s.lowerNumbers()
		if before == s.best {
			s.substituteEvents()
		}
	}
	return s.best
}

// replay returns the failure of the best story with the events from start up to end replaced, if it has the same mistake.
func (s *shrinker) replay(start, end int, with ...event) (*failure, bool) {
	if end > len(s.best.events) || time.Now().After(s.deadline) {
		return nil, false
	}
	again := s.check.play(slices.Concat(s.best.events[:start], with, s.best.events[end:]))
	return again, again != nil && again.mistake == s.best.mistake
}

func (s *shrinker) dropEvents() {
	for size := len(s.best.events) / 2; size > 0; size = min(size-1, max(size/2, 2)) {
		for at := len(s.best.events) - size; at >= 0; at-- {
			if again, same := s.replay(at, at+size); same {
				s.best = again
				at -= size - 1
			}
		}
	}
}

func (s *shrinker) lowerNumbers() {
	for at, e := range s.best.events {
		for _, plainer := range e.plainer() {
			if again, same := s.replay(at, at+1, plainer); same {
				s.best = again
				break
			}
		}
	}
}

// everydayEvents can often do in one line what another event does in several, as by an eviction.
var everydayEvents = []event{{happen: (*world).update}, {happen: (*world).drain}, {happen: (*world).crash}}

func (s *shrinker) substituteEvents() {
	for at := range s.best.events {
		for _, everyday := range everydayEvents {
			if again, same := s.replay(at, at+1, everyday); same && len(again.story) < len(s.best.story) {
				s.best = again
			}
		}
	}
}
