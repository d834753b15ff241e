package statestore

import (
	"context"
	"io"

	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
)

// Log makes a store's commits durable, replicated, or both. The store decides a batch, appends its
// changes, and only then publishes them. Batches that arrive during an append are decided in turn,
// and share the next. A batch that is refused or changes nothing is not appended, and takes no index.
//
// A log may also be a [Barrier], and an [io.Closer].
type Log interface {
	// Append writes the entries in order, and returns nil once they are all safe. It is called by one
	// goroutine at a time, and must not commit to the store. One append serves many callers, so the
	// context never ends: the log must bound its own wait.
	//
	// A replicated log gives each entry to every replica's [Follower], and returns nil only after this
	// store's has had them. Any other log need not: the store does it.
	//
	// After an error nothing is published, and every batch that shared the append fails. An error that
	// wraps [ErrNotWritten] promises that no entry was or will be written, and the store goes on. Any
	// other leaves the store in doubt: it commits nothing until a barrier succeeds, or it is opened again.
	Append(ctx context.Context, entries []Entry) error
}

// Barrier is a [Log] that can say whether its store is up to date. A replicated log needs to be one,
// or a deposed leader could refuse a batch on the strength of old state.
type Barrier interface {
	// Barrier returns nil if the store may still append, and its [Follower] has been given every entry
	// written before the call. That includes any that a failed append has written or may yet write.
	//
	// The store calls it before it decides anything after an append in doubt. It also calls it before it
	// answers a batch that is refused or changes nothing, unless an append has shown the same.
	Barrier(ctx context.Context) error
}

// LogFunc is a function as a [Log].
type LogFunc func(ctx context.Context, entries []Entry) error

// Append calls f.
func (f LogFunc) Append(ctx context.Context, entries []Entry) error { return f(ctx, entries) }

// The errors of a commit that the rules did not refuse.
var (
	// ErrNotWritten says that a batch has not taken effect, and never will.
	ErrNotWritten = head.ErrNotWritten
	// ErrInDoubt says that an append may or may not have been written. Test for [ErrNotWritten] first:
	// if the error does not wrap that too, the batch was part of that append, and may yet take effect.
	ErrInDoubt = head.ErrInDoubt
	// ErrClosed says that the store has been closed.
	ErrClosed = head.ErrClosed
)

// adaptLog presents a log to the floor below.
func adaptLog(log Log) *head.Log {
	if log == nil {
		return nil
	}
	adapted := &head.Log{Append: func(ctx context.Context, entries []*state.Entry) error {
		public := make([]Entry, len(entries))
		for i, entry := range entries {
			public[i] = Entry{entry}
		}
		return log.Append(ctx, public)
	}}
	if barrier, ok := log.(Barrier); ok {
		adapted.Barrier = barrier.Barrier
	}
	if closer, ok := log.(io.Closer); ok {
		adapted.Close = closer.Close
	}
	return adapted
}
