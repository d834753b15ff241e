package head

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/berth/berth/internal/state"
)

// request is one commit on its way through a log.
type request struct {
	// mutex keeps a caller that gives up from returning while its decision runs.
	mutex  sync.Mutex
	decide Decision // nil once the caller has given up
	// What was last decided. next is nil if there is nothing to append.
	base, next *state.State
	journal    state.Journal

	// Whether its entry has reached the follower, and been published. The head's publishing guards both.
	followed, published bool

	err  error
	done chan struct{} // closed once err is set
}

// commitShared queues a commit, and works through the queue if nobody else gets there first.
func (h *Head) commitShared(ctx context.Context, decide Decision) error {
	r := &request{decide: decide, done: make(chan struct{})}
	h.queueing.Lock()
	h.queue = append(h.queue, r)
	h.queueing.Unlock()
	select {
	case <-r.done:
	case h.turn <- struct{}{}:
		h.takeTurn(ctx, r)
	case <-ctx.Done():
		return r.giveUp(context.Cause(ctx))
	}
	return r.err
}

// takeTurn commits all that is queued, unless an earlier turn has dealt with the caller's own request.
func (h *Head) takeTurn(ctx context.Context, own *request) {
	defer func() { <-h.turn }()
	select {
	case <-own.done:
		return
	default:
	}
	h.deciding.Lock()
	defer h.deciding.Unlock()
	h.queueing.Lock()
	group := h.queue
	h.queue = nil
	h.queueing.Unlock()
	h.commitGroup(context.WithoutCancel(ctx), h.log, group)
}

// commitAlone commits through a log that serves this one commit.
func (h *Head) commitAlone(ctx context.Context, log *Log, decide Decision) error {
	r := &request{decide: decide, done: make(chan struct{})}
	h.deciding.Lock()
	defer h.deciding.Unlock()
	h.commitGroup(context.WithoutCancel(ctx), log, []*request{r})
	return r.err
}

// giveUp withdraws a request, and says whether it may still take effect.
func (r *request) giveUp(cause error) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.decide = nil
	if r.next == nil {
		return notWritten(cause)
	}
	return fmt.Errorf("%w: %w", ErrInDoubt, cause)
}

// decideOn returns the state that the request leaves for the next one.
func (r *request) decideOn(base *state.State) *state.State {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.base, r.next = base, nil
	r.journal.Reset()
	if r.decide != nil {
		r.next = r.decide(base, &r.journal)
	}
	if r.next == nil {
		return base
	}
	return r.next
}

// decideInTurn decides each request on what the earlier ones leave, and returns those to append.
func decideInTurn(base *state.State, group []*request) []*request {
	for _, r := range group {
		base = r.decideOn(base)
	}
	return slices.DeleteFunc(slices.Clone(group), func(r *request) bool { return r.next == nil })
}
