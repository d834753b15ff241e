package statestore

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hashicorp/go-memdb"

	"github.com/berth/berth/internal/state"
)

// One table, with one index of berth's own: every further index is paid for on each write.
const (
	memTable = "rows"
	memIndex = "id"
)

// memBackend never writes to its database. With writes to a snapshot of it instead, which go-memdb
// makes in constant time.
type memBackend struct {
	db *memdb.MemDB
	// counters is the row that every commit writes. Keeping it here spares each an insertion.
	counters *Change
}

// MemDB returns the default backend, empty. It keeps its rows in go-memdb.
func MemDB() Backend { return infallible(MemDBWith()) }

// MemDBWith is [MemDB] with indexes of the host's own, for [View.Lookup].
func MemDBWith(indexes ...Index) (Backend, error) {
	schemas, err := hostIndexSchemas(indexes)
	if err != nil {
		return nil, err
	}
	schemas[memIndex] = &memdb.IndexSchema{Name: memIndex, Unique: true, Indexer: keyIndexer{}}
	table := &memdb.TableSchema{Name: memTable, Indexes: schemas}
	db := infallible(memdb.NewMemDB(&memdb.DBSchema{Tables: map[string]*memdb.TableSchema{memTable: table}}))
	return memBackend{db: db}, nil
}

// infallible is for calls that fail only if the schema above is wrong, whatever the input.
func infallible[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("statestore: go-memdb rejects the schema: %w", err))
	}
	return value
}

func (m memBackend) Get(key string) (Row, bool) {
	found := m.counters
	if key != state.CountersKey {
		found, _ = infallible(m.db.Txn(false).First(memTable, memIndex, key)).(*Change)
	}
	if found == nil {
		return Row{}, false
	}
	return found.Row, true
}

func (m memBackend) Scan(from string) iter.Seq2[string, Row] {
	return func(yield func(string, Row) bool) {
		countersDue := m.counters != nil && from <= state.CountersKey
		for stored := range storedIn(infallible(m.db.Txn(false).LowerBound(memTable, memIndex, from))) {
			if countersDue && stored.Key > state.CountersKey {
				countersDue = false
				if !yield(state.CountersKey, m.counters.Row) {
					return
				}
			}
			if !yield(stored.Key, stored.Row) {
				return
			}
		}
		if countersDue {
			yield(state.CountersKey, m.counters.Row)
		}
	}
}

func storedIn(results memdb.ResultIterator) iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for {
			stored, ok := results.Next().(*Change)
			if !ok || !yield(stored) {
				return
			}
		}
	}
}

func (m memBackend) With(changes []Change) (Backend, error) {
	var txn *memdb.Txn
	for _, change := range changes {
		if change.Key == state.CountersKey {
			m.counters = &change
			if change.Delete {
				m.counters = nil
			}
			continue
		}
		if txn == nil {
			m.db = m.db.Snapshot()
			txn = m.db.Txn(true)
		}
		write := txn.Insert
		if change.Delete {
			write = txn.Delete
		}
		err := write(memTable, &change)
		if err != nil && !errors.Is(err, memdb.ErrNotFound) {
			txn.Abort()
			return nil, err
		}
	}
	if txn != nil {
		txn.Commit()
	}
	return m, nil
}

// keyIndexer ends each key with a NUL, so that none is a prefix of another in the radix tree.
type keyIndexer struct{}

func (keyIndexer) FromObject(object any) (bool, []byte, error) {
	return true, terminated(object.(*Change).Key), nil
}

func (keyIndexer) FromArgs(args ...any) ([]byte, error) { return terminated(args[0].(string)), nil }

func terminated(key string) []byte { return append(append(make([]byte, 0, len(key)+1), key...), 0) }
