package statestore

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"
	"github.com/hashicorp/go-set/v3"
)

// maxUnmerged is how many changes may gather before they are written to go-memdb.
const maxUnmerged = 128

// memBackend is one version of the rows: a database, and the changes that have been made since. A
// transaction costs more than all the rest of a small commit, so several commits share one. No database
// is written to twice: merging writes to a snapshot, which go-memdb makes in constant time.
type memBackend struct {
	// merged has all the rows. It is nil until the changes have been merged.
	merged atomic.Pointer[memdb.MemDB]

	base     *memdb.MemDB
	previous *memBackend // has the earlier changes since base, if there are any
	changes  []Change
	unmerged int // changes since base
}

func mergedBackend(db *memdb.MemDB) *memBackend {
	m := &memBackend{base: db}
	m.merged.Store(db)
	return m
}

// MemDB returns the default backend, empty. It keeps its rows in go-memdb.
func MemDB() Backend { return infallible(MemDBWith()) }

// MemDBWith is [MemDB] with indexes of your own, for [View.Lookup].
func MemDBWith(indexes ...Index) (Backend, error) {
	schemas, err := hostIndexSchemas(indexes)
	if err != nil {
		return nil, err
	}
	byBound := keyIndexer[*rowPage](func(page *rowPage) string { return page.bound })
	tables := map[string]*memdb.TableSchema{
		pageTable: {Name: pageTable, Indexes: map[string]*memdb.IndexSchema{pageIndex: {Name: pageIndex, Unique: true, Indexer: byBound}}},
	}
	if len(schemas) > 0 {
		tables[listedTable] = listedSchema(schemas)
	}
	db := infallible(memdb.NewMemDB(&memdb.DBSchema{Tables: tables}))
	txn := db.Txn(true)
	infallible(txn, txn.Insert(pageTable, &rowPage{bound: lastBound}))
	txn.Commit()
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
	page := pageOf(m.base.Txn(false), key)
	if at, found := page.position(key); found {
		return page.rows[at].row, true
	}
	return Row{}, false
}

func (m *memBackend) Scan(from string) iter.Seq2[string, Row] {
	return func(yield func(string, Row) bool) {
		for page := range pagesFrom(m.merge().Txn(false), from) {
			first, _ := page.position(from)
			for _, stored := range page.rows[first:] {
				if !yield(stored.key, stored.row) {
					return
				}
			}
		}
	}
}

func (m *memBackend) With(changes []Change) (Backend, error) {
	return m.taking(slices.Clone(changes)), nil
}

// taking is With for a slice that it may keep.
func (m *memBackend) taking(changes []Change) *memBackend {
	next := &memBackend{base: m.merged.Load(), changes: changes, unmerged: len(changes)}
	if next.base == nil {
		next.base = m.base
		next.previous = m
		next.unmerged += m.unmerged
	}
	if next.unmerged > maxUnmerged {
		return mergedBackend(next.merge())
	}
	return next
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
	changes := m.lastChanges()
	db := m.base.Snapshot()
	txn := db.Txn(true)
	writeToPages(txn, changes)
	if listed := db.DBSchema().Tables[listedTable]; listed != nil {
		writeListed(txn, listed, changes)
	}
	txn.Commit()
	m.merged.Store(db)
	return db
}

// lastChanges returns the last change to each key since base, in the order of the keys.
func (m *memBackend) lastChanges() []*Change {
	changes := slices.AppendSeq(make([]*Change, 0, m.unmerged), m.newestFirst())
	if isDescending(changes) { // as after a restore, or one large commit
		slices.Reverse(changes)
		return changes
	}
	seen := set.New[string](len(changes))
	changes = slices.DeleteFunc(changes, func(change *Change) bool { return !seen.Insert(change.Key) })
	slices.SortFunc(changes, func(a, b *Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

func isDescending(changes []*Change) bool {
	for i := 1; i < len(changes); i++ {
		if changes[i].Key >= changes[i-1].Key {
			return false
		}
	}
	return true
}
