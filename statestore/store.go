package statestore

import (
	"context"
	"fmt"
	"io"

	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Store is the present state. It is safe for concurrent use: commits take turns, and readers
// neither block nor get blocked. Make one with [New], [NewOn] or [Open].
type Store head.Head

func (s *Store) head() *head.Head { return (*head.Head)(s) }

// View returns the present state, at the cost of a pointer load.
func (s *Store) View() *View { return (*View)(s.head().Load()) }

// Result describes a commit.
type Result struct {
	// Index is the store's index afterwards.
	Index uint64
	// Skipped says that nothing was done: the batch's index had been applied already, or the entry
	// was decided on another state.
	Skipped bool `json:",omitzero"`
	// Startable lists, by ID, the allocs that this batch has made able to start, but for those that it
	// imported. After a lost reply or a restart, ask [View.CanStart] instead.
	Startable []volume.AllocID `json:",omitzero"`
}

// CommandError says which command of a batch was refused. It survives encoding/json.
type CommandError struct {
	Position int // from 0
	Refusal  *volume.Refusal
}

// Error implements error.
func (e *CommandError) Error() string { return fmt.Sprintf("command %d: %v", e.Position, e.Refusal) }

// Unwrap returns the refusal.
func (e *CommandError) Unwrap() error {
	if e.Refusal == nil {
		return nil
	}
	return e.Refusal
}

// CommitFunc commits a batch, directly or through your program's log, and returns what the store did.
// [Store.Commit] is one.
type CommitFunc func(ctx context.Context, commands ...Command) (Result, error)

// Apply is [Store.Commit] with a context that never ends.
func (s *Store) Apply(commands ...Command) (Result, error) {
	return s.Commit(context.Background(), commands...)
}

// Commit commits the commands in order at the next index. If one is refused, nothing changes.
//
// With a [Log], it returns once the log has the changes. An error that is no refusal then wraps
// [ErrNotWritten] or [ErrInDoubt]. A batch whose entry was skipped, because another leader got in
// first, is [volume.Stale].
func (s *Store) Commit(ctx context.Context, commands ...Command) (Result, error) {
	return s.commit(ctx, batch{commands: commands, now: s.head().Now()})
}

func (s *Store) commit(ctx context.Context, b batch) (Result, error) {
	if !s.head().HasLog() {
		return b.answer(s, s.head().CommitInMemory(ctx, b.decide))
	}
	queued := b // only a batch that waits for a log need leave the stack
	queued.dropIfEmpty = true
	return queued.answer(s, s.head().Commit(ctx, nil, queued.decide))
}

// ApplyAt is [Store.Apply] at an index of your own log of commands. An index at or below the
// store's is skipped, so a log can be replayed. A refused batch changes nothing but the index. Indexes
// start at 1. Do not also call Apply, which would take the index of the log's next entry.
func (s *Store) ApplyAt(index uint64, commands ...Command) (Result, error) {
	return s.commit(context.Background(), batch{commands: commands, index: index, givenIndex: true})
}

// Restore replaces the whole state with a snapshot from [View.Save], or on any error changes
// nothing. It reads no byte past the snapshot's end. It may lower the index, and wakes every waiter.
// With a [Log] it is a commit like any other, whose entry has every row that differs.
func (s *Store) Restore(r io.Reader) error {
	restored, err := state.Restore(r, s.head().Load())
	if err != nil {
		return err
	}
	return s.head().Commit(context.Background(), nil, func(base *state.State, journal *state.Journal) *state.State {
		journal.Entry.Replaces = true
		if s.head().HasLog() {
			journal.Entry = state.Replacement(base, restored)
		}
		return restored.Replacing(base)
	})
}
