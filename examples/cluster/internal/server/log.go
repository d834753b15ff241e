package server

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/berth/berth/examples/cluster/internal/rounds"
	"github.com/berth/berth/statestore"
)

const (
	// enqueueTimeout bounds the wait for Raft to take an entry. It does not bound the commit.
	enqueueTimeout = 5 * time.Second
	// applyTimeout bounds the wait for an entry to be committed and applied.
	applyTimeout = 30 * time.Second
)

// raftLog is the store's [statestore.Log].
type raftLog struct {
	raft   *raft.Raft
	quorum quorum
	// doubts counts the writes whose outcome this server did not learn.
	doubts atomic.Uint64
	// caughtUp is the moment at which the last barrier that succeeded began, or nil.
	caughtUp atomic.Pointer[moment]
	barriers *rounds.Rounds[moment]
}

// moment changes whenever the log may have gained an entry that this server has not seen applied.
// While it stays the same, a leader that has caught up stays caught up, for it alone writes.
type moment struct {
	term   uint64
	doubts uint64
}

// connect must be called before the first commit. The log cannot be made whole, because Raft needs
// the store, and the store needs the log.
func (l *raftLog) connect(r *raft.Raft, peers quorum) {
	l.raft = r
	l.quorum = peers
	l.barriers = rounds.New(l.writeBarrier)
}

// Append replicates the changes that the store has decided on.
func (l *raftLog) Append(ctx context.Context, entries []statestore.Entry) error {
	data, err := encodeChanges(entries)
	if err != nil {
		return fmt.Errorf("%w: %w", statestore.ErrNotWritten, err)
	}
	return l.write(ctx, data)
}

// write returns nil once a majority has the entry and this server has applied it. After an error
// that is not [statestore.ErrNotWritten], the entry may yet be committed.
func (l *raftLog) write(ctx context.Context, entry []byte) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", statestore.ErrNotWritten, context.Cause(ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	err := await(ctx, l.raft.Apply(entry, enqueueTimeout))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout):
		return fmt.Errorf("%w: %w", statestore.ErrNotWritten, err)
	default: // ErrLeadershipLost among them: the entry is in a log, and the next leader may commit it
		l.doubts.Add(1)
		return err
	}
}

// Barrier returns nil if this server leads, and its store has every write that any leader
// acknowledged before the call and every write of its own that was in doubt. It writes to the log
// only the first time in a term, and the first time after a write in doubt.
func (l *raftLog) Barrier(ctx context.Context) error {
	if l.raft.State() != raft.Leader {
		return raft.ErrNotLeader
	}
	caughtUp, err := l.catchUp(ctx)
	if err != nil {
		return err
	}
	return l.quorum.confirm(ctx, caughtUp.term)
}

// catchUp returns a moment, no earlier than the call, up to which this server has applied the log
// as its leader. A new leader has every committed entry, but may not have applied them.
func (l *raftLog) catchUp(ctx context.Context) (moment, error) {
	last := l.caughtUp.Load()
	if last != nil && *last == l.now() {
		return *last, nil
	}
	return l.barriers.Join(ctx)
}

func (l *raftLog) now() moment {
	return moment{term: l.raft.CurrentTerm(), doubts: l.doubts.Load()}
}

// writeBarrier puts an empty entry behind all that Raft has been given, and waits for it to be applied.
func (l *raftLog) writeBarrier() (moment, error) {
	ctx, cancel := context.WithTimeout(context.Background(), applyTimeout)
	defer cancel()
	began := l.now()
	err := await(ctx, l.raft.Barrier(enqueueTimeout))
	if err != nil {
		return moment{}, err
	}
	if l.raft.CurrentTerm() != began.term { // so there is no telling in which term this server led
		return moment{}, raft.ErrLeadershipLost
	}
	l.caughtUp.Store(&began)
	return began, nil
}

// await gives a future a context. Raft never answers some futures once it has been shut down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
