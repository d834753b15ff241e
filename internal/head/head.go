// Package head holds a store's present state. It takes commits through the log, publishes them, and
// wakes those who wait for them. It starts no goroutine: each caller in turn works for all.
package head

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// The errors of a commit, which package statestore documents.
var (
	ErrNotWritten = errors.New("nothing was written")
	ErrInDoubt    = errors.New("an append to the log is in doubt")
	ErrClosed     = errors.New("the store is closed")
)

// Head is the one mutable thing in a store. Its locks are taken in the order of its fields.
type Head struct {
	current atomic.Pointer[state.State]
	log     *Log             // nil if there is none
	clock   func() time.Time // may be nil

	// turn holds a token while some caller works through the queue.
	turn chan struct{}

	// deciding is held from a commit's decision until it is published.
	deciding sync.Mutex
	closed   bool
	doubt    *doubt        // nil unless the last append is in doubt
	journal  state.Journal // for commits with no log

	queueing sync.Mutex
	queue    []*request

	// publishing is held while the present state is replaced. A follower takes only this, since a
	// replicated log calls it during an append.
	publishing sync.Mutex
	proposed   map[link][]*request // those in the append

	watching sync.Mutex
	waiters  map[state.Topic]*set.Set[*waiter]
}

// Decision decides a commit on a state. It returns the next state, with its changes in the journal,
// or nil if there is nothing to commit. It may be asked again, on a later state.
type Decision func(base *state.State, journal *state.Journal) *state.State

// New returns the head of a store. The log and the clock may be nil.
func New(opened *state.State, log *Log, clock func() time.Time) *Head {
	h := &Head{log: log, clock: clock, turn: make(chan struct{}, 1)}
	h.current.Store(opened)
	return h
}

// Load returns the present state.
func (h *Head) Load() *state.State { return h.current.Load() }

// Now reads the program's clock, and returns zero if there is none.
func (h *Head) Now() volume.Timestamp {
	if h.clock == nil {
		return 0
	}
	return volume.TimestampOf(h.clock())
}

// HasLog reports whether commits go through a log.
func (h *Head) HasLog() bool { return h.log != nil }

// CommitInMemory decides and publishes a commit of a store that has no log. An error voids the decision.
func (h *Head) CommitInMemory(ctx context.Context, decide Decision) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	h.deciding.Lock()
	defer h.deciding.Unlock()
	if err := h.requireUsable(ctx); err != nil {
		return err
	}
	h.decideAndPublish(decide, &h.journal)
	return nil
}

// Commit decides, appends if there is a log, and publishes. An error voids the decision. The given
// log, unless it is nil, takes the place of the head's own.
func (h *Head) Commit(ctx context.Context, log *Log, decide Decision) error {
	switch {
	case log == nil && h.log == nil:
		return h.CommitInMemory(ctx, decide)
	case ctx.Err() != nil:
		return notWritten(context.Cause(ctx))
	case log != nil:
		return h.commitAlone(ctx, log, decide)
	}
	return h.commitShared(ctx, decide)
}

// Replay decides and publishes a commit that the log has already.
func (h *Head) Replay(decide Decision) { h.decideAndPublish(decide, new(state.Journal)) }

func (h *Head) decideAndPublish(decide Decision, journal *state.Journal) {
	h.publishing.Lock()
	defer h.publishing.Unlock()
	journal.Reset()
	if next := decide(h.Load(), journal); next != nil {
		h.publish(next, journal)
	}
}

// Install publishes an unrelated state that the log has already.
func (h *Head) Install(restored *state.State) {
	h.Replay(func(base *state.State, journal *state.Journal) *state.State {
		journal.Entry.Replaces = true
		return restored.Replacing(base)
	})
}

// Follow publishes the state that an entry gives. After is nil if the entry is skipped or damaged.
func (h *Head) Follow(entry *state.Entry) (before, after *state.State, err error) {
	h.publishing.Lock()
	defer h.publishing.Unlock()
	return h.follow(entry)
}

func (h *Head) follow(entry *state.Entry) (before, after *state.State, err error) {
	before = h.Load()
	own := h.firstUnfollowed(entry)
	if own != nil {
		own.followed = true
	}
	if entry.Base != before.Version() {
		return before, nil, nil
	}
	journal := new(state.Journal)
	if own != nil && own.base == before {
		after, journal = own.next, &own.journal // to index its rows again would give the same
	} else {
		after, err = before.Follow(entry, journal)
	}
	if err != nil {
		return before, nil, err
	}
	if own != nil {
		own.published = true
	}
	h.publish(after, journal)
	return before, after, nil
}

func (h *Head) publish(next *state.State, journal *state.Journal) {
	h.current.Store(next)
	if journal.Entry.Replaces {
		h.wakeAll()
	} else {
		h.wake(journal.Topics)
	}
}

// Close waits for the commit in progress, and closes the log.
func (h *Head) Close() error {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	wasClosed := h.closed
	h.closed = true
	if wasClosed || h.log == nil || h.log.Close == nil {
		return nil
	}
	return h.log.Close()
}

func notWritten(cause error) error {
	if errors.Is(cause, ErrNotWritten) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrNotWritten, cause)
}
