package statestore

import (
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/go-memdb"

	"github.com/berth/berth/internal/state"
)

// An object in go-memdb takes about 500 bytes, and a write copies several. So the table of rows holds
// pages, which are runs of rows in the order of their keys.
const (
	pageTable = "pages"
	pageIndex = "id"

	maxPageRows = 64
)

// rowPage has the rows whose keys come after the bound of the page before, up to its own. It is immutable.
type rowPage struct {
	bound string // as pageBound gives it
	rows  []keyedRow
}

type keyedRow struct {
	key string
	row Row
}

// lastBound is past the bound of every key. The page that has it always exists, and may be empty.
const lastBound = "b"

func pageBound(key string) string { return "a" + key }

// position returns where a key is in the page, or would be.
func (p *rowPage) position(key string) (at int, found bool) {
	return slices.BinarySearchFunc(p.rows, key, func(row keyedRow, key string) int { return strings.Compare(row.key, key) })
}

// covers reports whether a key, which is past the page before, belongs in this one.
func (p *rowPage) covers(key string) bool { return p.bound == lastBound || key <= p.bound[1:] }

// pagesFrom yields the page in which a key belongs, and those after it.
func pagesFrom(txn *memdb.Txn, key string) iter.Seq[*rowPage] {
	return objectsIn[*rowPage](infallible(txn.LowerBound(pageTable, pageIndex, pageBound(key))))
}

func pageOf(txn *memdb.Txn, key string) (page *rowPage) {
	for page = range pagesFrom(txn, key) {
		break
	}
	return page
}

// writeToPages makes changes that are in the order of their keys, with no key twice. It only reads the pages
// before it writes any, since go-memdb stops reusing a transaction's copies once it has been iterated.
func writeToPages(txn *memdb.Txn, changes []*Change) {
	type rewrite struct {
		old  *rowPage
		rows []keyedRow
	}
	var rewrites []rewrite
	for len(changes) > 0 {
		page, run := pageOf(txn, changes[0].Key), 1
		for run < len(changes) && page.covers(changes[run].Key) {
			run++
		}
		if rows, differ := page.with(changes[:run]); differ {
			rewrites = append(rewrites, rewrite{page, rows})
		}
		changes = changes[run:]
	}
	for _, r := range rewrites {
		replacePage(txn, r.old, r.rows)
	}
}

// with returns the page's rows after some changes, unless those only delete what it does not have.
func (p *rowPage) with(changes []*Change) (rows []keyedRow, differ bool) {
	size := len(p.rows)
	for _, change := range changes {
		_, found := p.position(change.Key)
		size += int(state.OneIf(!change.Delete) - state.OneIf(found))
		differ = differ || found || !change.Delete
	}
	if !differ {
		return nil, false
	}
	rows = make([]keyedRow, 0, size)
	copied := 0
	for _, change := range changes {
		at, found := p.position(change.Key)
		rows = append(rows, p.rows[copied:at]...)
		copied = at + int(state.OneIf(found))
		if !change.Delete {
			rows = append(rows, keyedRow{change.Key, change.Row})
		}
	}
	return append(rows, p.rows[copied:]...), true
}

// replacePage gives a page other rows, and splits it if they are too many.
func replacePage(txn *memdb.Txn, old *rowPage, rows []keyedRow) {
	if len(rows) == 0 && old.bound != lastBound {
		infallible(old, txn.Delete(pageTable, old))
		return
	}
	const splitSize = maxPageRows / 2
	if len(rows) > maxPageRows {
		for ; len(rows) >= 2*splitSize; rows = rows[splitSize:] {
			// Each page has its own array, or one that stays would keep the old rows of the others alive.
			page := &rowPage{bound: pageBound(rows[splitSize-1].key), rows: slices.Clone(rows[:splitSize])}
			infallible(page, txn.Insert(pageTable, page))
		}
		rows = slices.Clone(rows)
	}
	infallible(old, txn.Insert(pageTable, &rowPage{bound: old.bound, rows: rows}))
}

// keyIndexer indexes objects of one type by a key. It ends each with a NUL, so that none is a prefix of
// another in the radix tree.
type keyIndexer[T any] func(T) string

func (keyOf keyIndexer[T]) FromObject(object any) (bool, []byte, error) {
	return true, terminated(keyOf(object.(T))), nil
}

func (keyIndexer[T]) FromArgs(args ...any) ([]byte, error) { return terminated(args[0].(string)), nil }

func terminated(key string) []byte { return append(append(make([]byte, 0, len(key)+1), key...), 0) }

func objectsIn[T any](results memdb.ResultIterator) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			object, ok := results.Next().(T)
			if !ok || !yield(object) {
				return
			}
		}
	}
}
