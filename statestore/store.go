// Package statestore keeps nodes, volumes and claims. Commands go in, all or nothing, and immutable
// views come out. The same commands give the same state, results and snapshot on every replica.
//
// Whatever is passed in or handed back is a copy. A refusal is a [*volume.Refusal], inside a
// [*CommandError] that says which command it was.
package statestore

import (
	"context"
	"fmt"
	"io"
	"reflect"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Store is the present state. It is safe for concurrent use: commits take turns, and readers
// neither block nor get blocked. Make one with [New] or [NewOn].
type Store head.Head

// New returns an empty store on go-memdb.
func New() *Store { return NewOn(MemDB()) }

// NewOn returns an empty store on a backend, which must have no rows.
func NewOn(empty Backend) *Store { return (*Store)(head.New(rows{empty})) }

func (s *Store) head() *head.Head { return (*head.Head)(s) }

// View returns the present state, at the cost of a pointer load.
func (s *Store) View() *View { return (*View)(s.head().Load()) }

// Result describes a commit.
type Result struct {
	// Index is the store's index afterwards.
	Index uint64
	// Skipped says that the batch's index had been applied already, so nothing was done.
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

// CommitFunc commits a batch, directly or through the host's log, and returns what the store did.
// [Store.Commit] is one.
type CommitFunc func(ctx context.Context, commands ...Command) (Result, error)

// Apply commits the commands in order at the next index. If one is refused, nothing changes.
func (s *Store) Apply(commands ...Command) (result Result, err error) {
	s.head().Update(func(current *state.State, journal *state.Journal) (next *state.State) {
		next, result, err = run(current, current.Index()+1, journal, commands)
		return next
	})
	return result, err
}

// Commit is [Store.Apply] as a [CommitFunc], for a host that has no log of its own.
func (s *Store) Commit(ctx context.Context, commands ...Command) (Result, error) {
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	return s.Apply(commands...)
}

// ApplyAt is [Store.Apply] at an index of the host's log. An index at or below the store's is
// skipped, so a log can be replayed. A refused batch changes nothing but the index. Indexes start
// at 1. Do not also call Apply, which would take the index of the log's next entry.
func (s *Store) ApplyAt(index uint64, commands ...Command) (result Result, err error) {
	if index == 0 {
		return Result{Index: s.View().Index()}, &volume.Refusal{Reason: volume.Invalid, Detail: "indexes start at 1"}
	}
	s.head().Update(func(current *state.State, journal *state.Journal) (next *state.State) {
		if index <= current.Index() {
			result = Result{Index: current.Index(), Skipped: true}
			return nil
		}
		if next, result, err = run(current, index, journal, commands); volume.ReasonOf(err) != 0 {
			journal.Reset()
			next, result, _ = run(current, index, journal, nil)
		}
		return next
	})
	return result, err
}

// run returns the state after a batch, or nil with the error.
func run(current *state.State, index uint64, journal *state.Journal, commands []Command) (*state.State, Result, error) {
	unchanged := Result{Index: current.Index()}
	if index <= current.Index() {
		return nil, unchanged, &volume.Refusal{Reason: volume.Stale, Detail: fmt.Sprintf("index %d is not past the store's %d", index, current.Index())}
	}
	if err := checkBatch(commands); err != nil {
		return nil, unchanged, err
	}
	draft := current.Draft(index, journal)
	for i, command := range commands {
		if err := command.apply(draft); err != nil {
			return nil, unchanged, &CommandError{i, state.AsRefusal(err)}
		}
	}
	result := Result{Index: index, Startable: draft.NewlyStartable(current)}
	next, err := draft.Seal()
	if err != nil {
		return nil, unchanged, fmt.Errorf("writing to the backend: %w", err)
	}
	return next, result, nil
}

func checkBatch(commands []Command) error {
	if problem := check.Count(len(commands), check.MaxBatch); problem != "" {
		return &volume.Refusal{Reason: volume.Invalid, Detail: "the batch " + problem}
	}
	for i, command := range commands {
		if v := reflect.ValueOf(command); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return &CommandError{i, &volume.Refusal{Reason: volume.Invalid, Detail: "the command is nil"}}
		}
	}
	return nil
}

// Restore replaces the whole state with a snapshot from [View.Save], or on any error changes
// nothing. It reads no byte past the snapshot's end. It may lower the index, and wakes every waiter.
func (s *Store) Restore(r io.Reader) error {
	restored, err := state.Restore(r, s.head().Empty())
	if err == nil {
		s.head().Replace(restored)
	}
	return err
}
