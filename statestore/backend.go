package statestore

import (
	"fmt"
	"iter"

	"github.com/berth/berth/internal/state"
)

// Backend is one immutable version of the store's rows, in memory. It knows no rule. Durability is
// a [Log]'s job. storetest.CheckBackend tests an implementation.
//
// Every method may be called from many goroutines at once. Keys are not empty, hold no NUL, and are
// ordered by their bytes. One key may be a prefix of another.
type Backend interface {
	// Get returns the row with exactly this key.
	Get(key string) (Row, bool)
	// Scan yields, in ascending order, the rows whose keys are at least from.
	Scan(from string) iter.Seq2[string, Row]
	// With returns a version with the changes made in order, and leaves this one as it is. It must
	// not keep the slice. Deleting an absent key does nothing.
	With(changes []Change) (Backend, error)
}

// Change writes or deletes one row.
type Change struct {
	Key    string
	Row    Row
	Delete bool
}

func publicChanges(changes []state.Change) []Change {
	public := make([]Change, len(changes))
	for i, change := range changes {
		public[i] = Change{Key: change.Key, Row: Row{change.Row}, Delete: change.Row == nil}
	}
	return public
}

// adaptedBackend presents a Backend to the floor below.
type adaptedBackend struct{ backend Backend }

func (a adaptedBackend) Get(key string) state.Row {
	if row, ok := a.backend.Get(key); ok {
		return row.fact
	}
	return nil
}

func (a adaptedBackend) Scan(from string) iter.Seq2[string, state.Row] {
	return func(yield func(string, state.Row) bool) {
		for key, row := range a.backend.Scan(from) {
			if !yield(key, row.fact) {
				return
			}
		}
	}
}

func (a adaptedBackend) With(changes []state.Change) (state.Backend, error) {
	if own, isMemDB := a.backend.(*memBackend); isMemDB {
		return adaptedBackend{own.taking(publicChanges(changes))}, nil
	}
	next, err := a.backend.With(publicChanges(changes))
	if err != nil {
		return nil, fmt.Errorf("writing to the backend: %w", err)
	}
	return adaptedBackend{next}, nil
}
