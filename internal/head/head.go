// Package head holds a store's present state, and wakes those who wait for it to change.
package head

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/state"
)

// Head is the one mutable thing in a store.
type Head struct {
	current atomic.Pointer[state.State]
	empty   state.Rows

	writing sync.Mutex
	journal state.Journal // guarded by writing

	watching sync.Mutex
	waiters  map[state.Topic]map[*waiter]struct{}
}

type waiter struct {
	woken  chan struct{}
	topics map[state.Topic]struct{}
}

// maxKeptJournal keeps one huge batch from leaving its buffers behind.
const maxKeptJournal = 1 << 13

// New returns the head of an empty store.
func New(empty state.Rows) *Head {
	h := &Head{empty: empty}
	h.current.Store(state.New(empty))
	return h
}

// Load returns the present state.
func (h *Head) Load() *state.State { return h.current.Load() }

// Empty returns the rows that the store began with.
func (h *Head) Empty() state.Rows { return h.empty }

// Update calls next with writers shut out. If that returns a state, Update publishes it and wakes
// the waiters on the topics in the journal.
func (h *Head) Update(next func(*state.State, *state.Journal) *state.State) {
	h.writing.Lock()
	defer h.writing.Unlock()
	h.journal.Reset()
	if s := next(h.Load(), &h.journal); s != nil {
		h.current.Store(s)
		h.wake(h.journal.Topics)
	}
	if cap(h.journal.Topics) > maxKeptJournal {
		h.journal = state.Journal{}
	}
}

// Replace publishes an unrelated state, and wakes every waiter.
func (h *Head) Replace(s *state.State) {
	h.writing.Lock()
	defer h.writing.Unlock()
	h.current.Store(s.Replacing(h.Load()))
	h.watching.Lock()
	defer h.watching.Unlock()
	for topic := range h.waiters {
		h.wakeTopic(topic)
	}
}

func (h *Head) wake(topics []state.Topic) {
	h.watching.Lock()
	defer h.watching.Unlock()
	if len(h.waiters) > 0 {
		h.wakeTopic(state.AnyCommit())
		for _, topic := range topics {
			h.wakeTopic(topic)
		}
	}
}

func (h *Head) wakeTopic(topic state.Topic) {
	for w := range h.waiters[topic] {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
}

// Wait returns the first state for which pending returns no topics. Otherwise it sleeps until one
// of those topics changes. It only ever sleeps on topics that it watched before it read the state,
// so no wake-up is lost.
func (h *Head) Wait(ctx context.Context, pending func(*state.State) []state.Topic) (*state.State, error) {
	w := &waiter{woken: make(chan struct{}, 1)}
	defer h.watch(w, nil)
	for {
		s := h.Load()
		topics := pending(s)
		if len(topics) == 0 {
			return s, nil
		}
		if widened := h.watch(w, topics); widened && h.Load() != s && ctx.Err() == nil {
			continue
		}
		select {
		case <-w.woken:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// watch makes these the waiter's topics, and reports whether any is new.
func (h *Head) watch(w *waiter, topics []state.Topic) (widened bool) {
	if len(topics) == 0 && len(w.topics) == 0 {
		return false
	}
	wanted := make(map[state.Topic]struct{}, len(topics))
	h.watching.Lock()
	defer h.watching.Unlock()
	if h.waiters == nil {
		h.waiters = map[state.Topic]map[*waiter]struct{}{}
	}
	for _, topic := range topics {
		wanted[topic] = struct{}{}
		if _, watched := w.topics[topic]; !watched {
			if h.waiters[topic] == nil {
				h.waiters[topic] = map[*waiter]struct{}{}
			}
			h.waiters[topic][w], widened = struct{}{}, true
		}
	}
	for topic := range w.topics {
		if _, kept := wanted[topic]; !kept {
			if delete(h.waiters[topic], w); len(h.waiters[topic]) == 0 {
				delete(h.waiters, topic)
			}
		}
	}
	if w.topics = wanted; len(h.waiters) == 0 {
		h.waiters = nil // a map never shrinks
	}
	return widened
}
