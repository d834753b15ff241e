package statestore

import (
	"io"

	"github.com/berth/berth/internal/state"
)

// Follower takes into a store what its log has written already, so nothing here is appended. It is
// for the apply and restore functions of a replicated log, and for reading a log back.
type Follower struct{ store *Store }

// Follower returns the store's follower.
func (s *Store) Follower() Follower { return Follower{s} }

// Apply takes an entry's changes, and wakes whoever waits for them. It runs no rule, so replicas of
// different releases cannot disagree. An entry that was decided on another state than the present one
// is skipped, alike on every replica.
//
// An error means that the entry is damaged, or that the backend failed. Nothing has changed, and the
// replica must stop: to go on without the entry would be to part from the others.
func (f Follower) Apply(entry Entry) (Result, error) {
	before, after, err := f.store.head().Follow(entry.contents())
	if after == nil {
		return Result{Index: before.Index(), Skipped: err == nil}, err
	}
	return Result{Index: after.Index(), Startable: entry.entry.NewlyStartable(before)}, nil
}

// Install is [Store.Restore] for a snapshot that the log itself has handed to this replica.
func (f Follower) Install(snapshot io.Reader) error {
	restored, err := state.Restore(snapshot, f.store.head().Load())
	if err == nil {
		f.store.head().Install(restored)
	}
	return err
}

// Replay is [Store.ApplyAt] for a batch that the log holds as commands, as older logs do.
func (f Follower) Replay(index uint64, commands ...Command) (Result, error) {
	b := batch{commands: commands, index: index, givenIndex: true}
	f.store.head().Replay(b.decide)
	return b.result, b.refusal
}
