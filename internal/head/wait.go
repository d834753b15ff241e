package head

import (
	"context"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/internal/state"
)

type waiter struct {
	woken  chan struct{}
	topics *set.Set[state.Topic]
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

func (h *Head) wakeAll() {
	h.watching.Lock()
	defer h.watching.Unlock()
	for topic := range h.waiters {
		h.wakeTopic(topic)
	}
}

func (h *Head) wakeTopic(topic state.Topic) {
	waiters := h.waiters[topic]
	if waiters == nil {
		return
	}
	for w := range waiters.Items() {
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
	w := &waiter{woken: make(chan struct{}, 1), topics: set.New[state.Topic](0)}
	defer h.watch(w, nil)
	for {
		s := h.Load()
		topics := pending(s)
		if len(topics) == 0 {
			return s, nil
		}
		widened := h.watch(w, topics)
		if widened && h.Load() != s && ctx.Err() == nil {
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
	if len(topics) == 0 && w.topics.Empty() {
		return false
	}
	wanted := set.From(topics)
	h.watching.Lock()
	defer h.watching.Unlock()
	if h.waiters == nil {
		h.waiters = map[state.Topic]*set.Set[*waiter]{}
	}
	for _, topic := range topics {
		if h.waiters[topic] == nil {
			h.waiters[topic] = set.New[*waiter](1)
		}
		if h.waiters[topic].Insert(w) {
			widened = true
		}
	}
	for topic := range w.topics.Items() {
		if wanted.Contains(topic) {
			continue
		}
		h.waiters[topic].Remove(w)
		if h.waiters[topic].Empty() {
			delete(h.waiters, topic)
		}
	}
	w.topics = wanted
	if len(h.waiters) == 0 {
		h.waiters = nil // a map never shrinks
	}
	return widened
}
