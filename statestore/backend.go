package statestore

import (
	"iter"

	"github.com/berth/berth/internal/state"
)

// Backend is one immutable version of the store's rows, in memory. It knows no rule. Durability is
// the host's log plus snapshots. storetest.CheckBackend tests an implementation.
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

// Row is one stored fact. It is opaque, immutable, comparable and cheap to copy.
type Row struct{ fact state.Row }

// Change writes or deletes one row.
type Change struct {
	Key    string
	Row    Row
	Delete bool
}

// rows presents a Backend to the floor below.
type rows struct{ backend Backend }

func (r rows) Get(key string) state.Row {
	if row, ok := r.backend.Get(key); ok {
		return row.fact
	}
	return nil
}

func (r rows) Scan(from string) iter.Seq2[string, state.Row] {
	return func(yield func(string, state.Row) bool) {
		for key, row := range r.backend.Scan(from) {
			if !yield(key, row.fact) {
				return
			}
		}
	}
}

func (r rows) With(changes []state.Change) (state.Rows, error) {
	public := make([]Change, len(changes))
	for i, change := range changes {
		public[i] = Change{change.Key, Row{change.Row}, change.Row == nil}
	}
	next, err := r.backend.With(public)
	return rows{next}, err
}
