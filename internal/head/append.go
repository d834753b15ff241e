package head

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Log is the methods of a statestore.Log, which states their contracts. Only Append is required.
type Log struct {
	Append  func(context.Context, []*state.Entry) error
	Barrier func(context.Context) error
	Close   func() error
}

// doubt is an append that may or may not have been written.
type doubt struct {
	log   *Log
	cause error
}

var errPanicked = errors.New("the append panicked")

// requireUsable fails unless commits can be decided. It tries to settle any doubt.
func (h *Head) requireUsable(ctx context.Context) error {
	switch {
	case h.closed:
		return notWritten(ErrClosed)
	case h.doubt == nil:
		return nil
	case h.doubt.log.Barrier == nil:
		return notWritten(fmt.Errorf("%w, so the store must be opened again: %w", ErrInDoubt, h.doubt.cause))
	}
	if err := h.doubt.log.Barrier(ctx); err != nil {
		return notWritten(fmt.Errorf("%w, and a barrier could not settle it: %w", ErrInDoubt, err))
	}
	h.doubt = nil
	return nil
}

// commitGroup takes requests through one append, and answers them all. The caller holds deciding.
func (h *Head) commitGroup(ctx context.Context, log *Log, group []*request) {
	failure := fmt.Errorf("%w: %w", ErrInDoubt, errPanicked)
	defer func() {
		for _, r := range group {
			if failure != nil {
				r.err = failure
			}
			close(r.done)
		}
	}()
	failure = h.decideAndAppend(ctx, log, group)
}

// decideAndAppend returns the error of the whole group, if it has one.
func (h *Head) decideAndAppend(ctx context.Context, log *Log, group []*request) error {
	if err := h.requireUsable(ctx); err != nil {
		return err
	}
	base := h.Load()
	proposals := decideInTurn(base, group)
	if len(proposals) == 0 && log.Barrier != nil {
		// No append will show that the state was current, and a deposed leader's is not.
		if err := log.Barrier(ctx); err != nil {
			return notWritten(err)
		}
		if caughtUp := h.Load(); caughtUp != base {
			proposals = decideInTurn(caughtUp, group)
		}
	}
	if len(proposals) == 0 {
		return nil
	}
	if err := h.append(ctx, log, proposals); err != nil {
		return err
	}
	// A request with no entry stands or falls with the entry before it, or else with the first.
	witness := proposals[0]
	for _, r := range group {
		if r.next != nil {
			witness = r
		}
		if !witness.published {
			r.err = &volume.Refusal{Reason: volume.Stale, Detail: "another leader's entry reached the log first"}
		}
	}
	return nil
}

// append writes the proposals' entries, and sees that the follower has had each.
func (h *Head) append(ctx context.Context, log *Log, proposals []*request) error {
	entries := make([]*state.Entry, len(proposals))
	proposed := make(map[link][]*request, len(proposals))
	for i, r := range proposals {
		entries[i] = r.journal.Entry.Clone()
		proposed[linkOf(entries[i])] = append(proposed[linkOf(entries[i])], r)
	}
	h.setProposed(proposed)
	defer h.setProposed(nil)

	h.doubt = &doubt{log, errPanicked} // until Append returns
	err := log.Append(ctx, entries)
	if err != nil && !errors.Is(err, ErrNotWritten) {
		h.doubt.cause = err
		return fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	if err == nil {
		if err := h.followOwn(proposals); err != nil {
			h.doubt.cause = err
			return fmt.Errorf("%w: %w", ErrInDoubt, err)
		}
	}
	h.doubt = nil
	return err
}

func (h *Head) setProposed(proposed map[link][]*request) {
	h.publishing.Lock()
	defer h.publishing.Unlock()
	h.proposed = proposed
}

// followOwn gives the follower the entries that the log has written and not given it.
func (h *Head) followOwn(proposals []*request) error {
	h.publishing.Lock()
	defer h.publishing.Unlock()
	for _, r := range proposals {
		if r.followed {
			continue
		}
		if _, _, err := h.follow(&r.journal.Entry); err != nil {
			return err
		}
	}
	return nil
}

// link identifies an entry by the states before and after it. Only restores can repeat one.
type link struct{ base, next state.Version }

func linkOf(entry *state.Entry) link { return link{entry.Base, entry.Version()} }

// firstUnfollowed returns the request in the append that an entry came from, or nil.
func (h *Head) firstUnfollowed(entry *state.Entry) *request {
	for _, r := range h.proposed[linkOf(entry)] {
		if !r.followed {
			return r
		}
	}
	return nil
}
