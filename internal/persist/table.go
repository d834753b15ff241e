package persist

import "strings"

// Table is a map that reads as fast as Go's own, for keys that seldom come and go. Most of it lies
// in a plain map that is never written, and that is rebuilt once enough changes have gathered.
type Table[K ~string, V any] struct {
	packed  map[K]packedValue[V]
	gone    Vector[struct{}] // the numbers of the packed entries that no longer count
	recent  Map[K, V]
	len     int
	changes int
}

type packedValue[V any] struct {
	number int32
	value  V
}

// A rebuild costs this many entries for each change since the last.
const entriesPerChange = 32

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return t.len }

// Get returns the value at key, and whether there is one.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	if entry, ok := t.packed[key]; ok && (t.gone.len == 0 || t.gone.Find(int(entry.number)) == nil) {
		return entry.value, true
	}
	if found := t.recent.Find(key); found != nil {
		return *found, true
	}
	return value, false
}

// Set returns t with value at key.
func (t Table[K, V]) Set(key K, value V) Table[K, V] { return t.SetOrDelete(key, value, true) }

// Delete returns t without key.
func (t Table[K, V]) Delete(key K) Table[K, V] {
	var none V
	return t.SetOrDelete(key, none, false)
}

// SetOrDelete returns t with value at key if keep is true, and otherwise without the key.
func (t Table[K, V]) SetOrDelete(key K, value V, keep bool) Table[K, V] {
	if _, had := t.Get(key); had {
		t.len--
	}
	if keep {
		t.len++
	}
	if entry, ok := t.packed[key]; ok {
		t.gone = t.gone.SetOrDelete(int(entry.number), struct{}{}, true)
	}
	t.recent = t.recent.SetOrDelete(key, value, keep)
	if t.changes++; t.changes*entriesPerChange > t.len {
		return t.rebuilt()
	}
	return t
}

func (t *Table[K, V]) rebuilt() Table[K, V] {
	keys, values := make([]K, 0, t.len), make([]V, 0, t.len)
	add := func(key K, value V) { keys, values = append(keys, key), append(values, value) }
	for key, entry := range t.packed {
		if t.gone.Find(int(entry.number)) == nil {
			add(key, entry.value)
		}
	}
	for key, value := range t.recent.All() {
		add(key, value)
	}
	return TableOf(keys, values)
}

// TableOf returns the table that has each key, of which none may repeat, with the value at the same position.
// It copies the keys side by side: strewn over a large heap, they would cost a cache miss each.
func TableOf[K ~string, V any](keys []K, values []V) Table[K, V] {
	size := 0
	for _, key := range keys {
		size += len(key)
	}
	var text strings.Builder
	text.Grow(size)
	packed := make(map[K]packedValue[V], len(keys))
	for i, key := range keys {
		text.WriteString(string(key))
		packed[K(text.String()[text.Len()-len(key):])] = packedValue[V]{int32(i), values[i]}
	}
	return Table[K, V]{packed: packed, len: len(keys)}
}
