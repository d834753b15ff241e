package persist

import "hash/maphash"

// Table is an open-addressed hash table on a Vector. It reads faster than a Map, and suits keys
// that seldom come and go: now and then a change rebuilds it whole.
type Table[K ~string, V any] struct {
	cells Vector[tableCell[K, V]]
	mask  int
}

type tableCell[K ~string, V any] struct {
	key   K
	hash  uint32
	value V
}

// Empty positions cost a Vector nothing, so the table stays sparse, and probes short.
const (
	growBelowSpread   = 4
	shrinkAboveSpread = 32
)

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return t.cells.Len() }

// Find returns the value at key, or nil.
func (t *Table[K, V]) Find(key K) *V {
	if _, cell := t.probe(key, hashOf(key)); cell != nil {
		return &cell.value
	}
	return nil
}

func hashOf[K ~string](key K) uint32 { return uint32(maphash.String(seed, string(key))) }

// probe returns where key is, or where it would go.
func (t *Table[K, V]) probe(key K, hash uint32) (int, *tableCell[K, V]) {
	for at := int(hash) & t.mask; ; at = (at + 1) & t.mask {
		if cell := t.cells.Page(at / PageSize).At(at); cell == nil || cell.hash == hash && cell.key == key {
			return at, cell
		}
	}
}

// Set returns t with value at key.
func (t Table[K, V]) Set(key K, value V) Table[K, V] {
	if t.cells.Len()*growBelowSpread >= t.mask {
		t = t.resized(max(PageSize, 2*(t.mask+1)))
	}
	t.insert(tableCell[K, V]{key, hashOf(key), value})
	return t
}

func (t *Table[K, V]) insert(cell tableCell[K, V]) {
	at, _ := t.probe(cell.key, cell.hash)
	t.cells = t.cells.Put(at, cell, true)
}

// Delete returns t without key.
func (t Table[K, V]) Delete(key K) Table[K, V] {
	at, cell := t.probe(key, hashOf(key))
	// The rest of the run is put back, so that no probe stops at the gap.
	var displaced []tableCell[K, V]
	for ; cell != nil; cell = t.cells.Find(at) {
		if cell.key != key {
			displaced = append(displaced, *cell)
		}
		t.cells = t.cells.Put(at, *cell, false)
		at = (at + 1) & t.mask
	}
	for _, cell := range displaced {
		t.insert(cell)
	}
	if t.mask > PageSize && t.cells.Len()*shrinkAboveSpread < t.mask {
		return t.resized((t.mask + 1) / 2)
	}
	return t
}

func (t *Table[K, V]) resized(size int) Table[K, V] {
	flat := make([]*tableCell[K, V], size)
	for _, cell := range t.cells.All() {
		at := int(cell.hash) & (size - 1)
		for flat[at] != nil {
			at = (at + 1) & (size - 1)
		}
		flat[at] = cell
	}
	resized := Table[K, V]{mask: size - 1}
	for n := range size / PageSize {
		page := new(Page[tableCell[K, V]])
		for bit, cell := range flat[n*PageSize:][:PageSize] {
			if cell != nil {
				page.mask |= 1 << bit
				page.cells = append(page.cells, *cell)
			}
		}
		resized.cells = resized.cells.withPage(n, page, len(page.cells))
	}
	return resized
}
