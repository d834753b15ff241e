package statestore

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hashicorp/go-memdb"
)

// One table with one index: every further index would be paid for on each write.
const (
	memTable = "rows"
	memIndex = "id"
)

// memBackend never writes to its database. With writes to a snapshot of it instead, which go-memdb
// makes in constant time.
type memBackend struct{ db *memdb.MemDB }

// MemDB returns the default backend, empty. It keeps its rows in go-memdb.
func MemDB() Backend {
	return memBackend{infallible(memdb.NewMemDB(&memdb.DBSchema{Tables: map[string]*memdb.TableSchema{
		memTable: {Name: memTable, Indexes: map[string]*memdb.IndexSchema{
			memIndex: {Name: memIndex, Unique: true, Indexer: keyIndexer{}},
		}},
	}}))}
}

// infallible is for calls that fail only if the schema above is wrong, whatever the input.
func infallible[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("statestore: go-memdb rejects the schema: %w", err))
	}
	return value
}

func (m memBackend) Get(key string) (Row, bool) {
	found, ok := infallible(m.db.Txn(false).First(memTable, memIndex, key)).(*Change)
	if !ok {
		return Row{}, false
	}
	return found.Row, true
}

func (m memBackend) Scan(from string) iter.Seq2[string, Row] {
	return func(yield func(string, Row) bool) {
		results := infallible(m.db.Txn(false).LowerBound(memTable, memIndex, from))
		for {
			if next, ok := results.Next().(*Change); !ok || !yield(next.Key, next.Row) {
				return
			}
		}
	}
}

func (m memBackend) With(changes []Change) (Backend, error) {
	db := m.db.Snapshot()
	txn := db.Txn(true)
	defer txn.Abort()
	for _, change := range changes {
		write := txn.Insert
		if change.Delete {
			write = txn.Delete
		}
		if err := write(memTable, &change); err != nil && !errors.Is(err, memdb.ErrNotFound) {
			return nil, err
		}
	}
	txn.Commit()
	return memBackend{db}, nil
}

// keyIndexer ends each key with a NUL, so that none is a prefix of another in the radix tree.
type keyIndexer struct{}

func (keyIndexer) FromObject(object any) (bool, []byte, error) {
	return true, terminated(object.(*Change).Key), nil
}

func (keyIndexer) FromArgs(args ...any) ([]byte, error) { return terminated(args[0].(string)), nil }

func terminated(key string) []byte { return append(append(make([]byte, 0, len(key)+1), key...), 0) }
