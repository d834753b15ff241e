package statestore

import (
	"fmt"
	"iter"
	"time"

	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
)

// Config says where a store keeps its rows and its commits. The zero value is an empty store in memory.
type Config struct {
	// Backend holds the rows in memory, and defaults to [MemDB]. Any rows that it has are opened.
	Backend Backend
	// Log, if set, is given every commit before that is published.
	Log Log
	// Rows, if set, yields the rows that your program has kept, in any order. They take the place of any
	// that the backend has. An error ends the opening.
	Rows iter.Seq2[Row, error]
	// Clock, if set, dates each batch; it is usually time.Now. No rule reads it. A batch at an index of your program's
	// own log is not dated by it, since a replay must give the same: begin such a batch with [SetClock].
	Clock func() time.Time
}

// New returns an empty store on go-memdb.
func New() *Store { return NewOn(MemDB()) }

// NewOn returns a store on a backend, with whatever rows that has. It panics if they are damaged,
// where [Open] returns an error.
func NewOn(backend Backend) *Store {
	store, err := Open(Config{Backend: backend})
	if err != nil {
		panic(fmt.Errorf("statestore: %w", err))
	}
	return store
}

// Open returns a store on the rows that the config gives. Rows that are not those of one state, because
// one is missing, say, are [volume.Invalid].
func Open(config Config) (*Store, error) {
	if config.Backend == nil {
		config.Backend = MemDB()
	}
	opened, err := openState(config)
	if err != nil {
		return nil, err
	}
	return (*Store)(head.New(opened, adaptLog(config.Log), config.Clock)), nil
}

func openState(config Config) (*state.State, error) {
	backend := adaptedBackend{config.Backend}
	if config.Rows == nil {
		return state.Open(backend)
	}
	var rows []state.Row
	for row, err := range config.Rows {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row.fact)
	}
	return state.OpenRows(rows, backend)
}

// Close waits for the commit in progress, and then closes the store's log if that is an [io.Closer].
// Later commits fail with [ErrClosed]. Views stay readable. Closing again does nothing.
func (s *Store) Close() error { return s.head().Close() }
