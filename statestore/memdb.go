package statestore

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"
)

// One table, with one index of berth's own: every further index is paid for on each write.
const (
	memTable = "rows"
	memIndex = "id"
)

// maxUnmerged is how many changes may gather before they are written to go-memdb.
const maxUnmerged = 64

// memBackend is one version of the rows: a database, and the changes that have been made since. A
// transaction costs more than all the rest of a small commit, so several commits share one. No database
// is written to twice: merging writes to a snapshot, which go-memdb makes in constant time.
type memBackend struct {
	// merged has all the rows. It is nil until the changes have been merged.
	merged atomic.Pointer[memdb.MemDB]

	base       *memdb.MemDB
	previous   *memBackend // has the earlier changes since base, if there are any
	changes    []Change
	fewChanges [2]Change // spares most commits an allocation
	unmerged   int       // changes since base
}

func mergedBackend(db *memdb.MemDB) *memBackend {
	m := &memBackend{base: db}
	m.merged.Store(db)
	return m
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
	return mergedBackend(db), nil
}

// infallible is for calls that fail only if the schema above is wrong, whatever the input.
func infallible[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("statestore: go-memdb rejects the schema: %w", err))
	}
	return value
}

func (m *memBackend) Get(key string) (Row, bool) {
	for change := range m.newestFirst() {
		if change.Key == key {
			return change.Row, !change.Delete
		}
	}
	stored, found := infallible(m.base.Txn(false).First(memTable, memIndex, key)).(*Change)
	if !found {
		return Row{}, false
	}
	return stored.Row, true
}

func (m *memBackend) Scan(from string) iter.Seq2[string, Row] {
	return func(yield func(string, Row) bool) {
		for stored := range storedIn(infallible(m.merge().Txn(false).LowerBound(memTable, memIndex, from))) {
			if !yield(stored.Key, stored.Row) {
				return
			}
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

func (m *memBackend) With(changes []Change) (Backend, error) {
	next := &memBackend{base: m.merged.Load(), changes: changes, unmerged: len(changes)}
	if next.base == nil {
		next.base = m.base
		next.previous = m
		next.unmerged += m.unmerged
	}
	if next.unmerged > maxUnmerged {
		return mergedBackend(next.merge()), nil
	}
	next.changes = append(next.fewChanges[:0], changes...)
	return next, nil
}

// newestFirst yields the changes since base.
func (m *memBackend) newestFirst() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for version := m; version != nil; version = version.previous {
			for i := len(version.changes) - 1; i >= 0; i-- {
				if !yield(&version.changes[i]) {
					return
				}
			}
		}
	}
}

// merge returns a database that has all the rows.
func (m *memBackend) merge() *memdb.MemDB {
	if db := m.merged.Load(); db != nil {
		return db
	}
	// Only the last change to each key is written.
	changes := slices.AppendSeq(make([]*Change, 0, m.unmerged), m.newestFirst())
	slices.Reverse(changes)
	byKey := func(a, b *Change) int { return strings.Compare(a.Key, b.Key) }
	if !slices.IsSortedFunc(changes, byKey) {
		slices.SortStableFunc(changes, byKey)
	}

	db := m.base.Snapshot()
	txn := db.Txn(true)
	for i, change := range changes {
		if superseded := i+1 < len(changes) && changes[i+1].Key == change.Key; !superseded {
			writeChange(txn, *change)
		}
	}
	txn.Commit()
	m.merged.Store(db)
	return db
}

func writeChange(txn *memdb.Txn, change Change) {
	if !change.Delete {
		infallible(change, txn.Insert(memTable, &change))
		return
	}
	if err := txn.Delete(memTable, &change); !errors.Is(err, memdb.ErrNotFound) {
		infallible(change, err)
	}
}

// keyIndexer ends each key with a NUL, so that none is a prefix of another in the radix tree.
type keyIndexer struct{}

func (keyIndexer) FromObject(object any) (bool, []byte, error) {
	return true, terminated(object.(*Change).Key), nil
}

func (keyIndexer) FromArgs(args ...any) ([]byte, error) { return terminated(args[0].(string)), nil }

func terminated(key string) []byte { return append(append(make([]byte, 0, len(key)+1), key...), 0) }
