// Package persist holds immutable collections. A change returns a new collection that shares all
// but one path with the old, so copying one is free and any number of goroutines may read it.
// The zero value of each is empty. Pointers that they return are for reading only.
package persist

import (
	"hash/maphash"
	"iter"
)

// seed differs between processes, so nothing observable may depend on hash order.
var seed = maphash.MakeSeed()

const (
	mapBits = 4
	mapMask = 1<<mapBits - 1
)

// Map is an unordered map: a hash trie.
type Map[K comparable, V any] struct {
	root  mapSlot[K, V]
	owner Owner
}

// Owner stands for one run of changes, of which only the last version is kept.
type Owner *byte

// NewOwner returns an owner that owns nothing yet.
func NewOwner() Owner { return new(byte) }

// Own lets later changes write in place to the branches that they have copied before. Each such
// change spoils the versions since Own, but for the values found in them. So to keep a version,
// give whatever goes on from it a new owner.
func (m *Map[K, V]) Own(owner Owner) { m.owner = owner }

// mapSlot has a branch, a leaf, or neither.
type mapSlot[K comparable, V any] struct {
	branch *mapBranch[K, V]
	leaf   *mapLeaf[K, V]
}

type mapBranch[K comparable, V any] struct {
	slots [1 << mapBits]mapSlot[K, V]
	owner Owner
}

// writable returns a branch that the owner may write to.
func (b *mapBranch[K, V]) writable(owner Owner) *mapBranch[K, V] {
	if owner != nil && b.owner == owner {
		return b
	}
	copied := *b
	copied.owner = owner
	return &copied
}

type mapLeaf[K comparable, V any] struct {
	hash  uint64
	next  *mapLeaf[K, V] // with the same hash
	key   K
	value V
}

// Find returns the value at key, or nil.
func (m Map[K, V]) Find(key K) *V { return m.root.find(maphash.Comparable(seed, key), key) }

// Get returns the value at key, or the zero value.
func (m Map[K, V]) Get(key K) (value V) {
	if found := m.Find(key); found != nil {
		value = *found
	}
	return value
}

// Set returns m with value at key.
func (m Map[K, V]) Set(key K, value V) Map[K, V] {
	m.root = m.root.set(&mapLeaf[K, V]{hash: maphash.Comparable(seed, key), key: key, value: value}, 0, m.owner)
	return m
}

// Delete returns m without key.
func (m Map[K, V]) Delete(key K) Map[K, V] {
	m.root = m.root.delete(maphash.Comparable(seed, key), key, 0, m.owner)
	return m
}

// SetOrDelete sets the value if keep is true, and otherwise deletes the key.
func (m Map[K, V]) SetOrDelete(key K, value V, keep bool) Map[K, V] {
	if keep {
		return m.Set(key, value)
	}
	return m.Delete(key)
}

// All yields the entries in an order that differs between processes.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.root.walk(yield) }
}

func (s mapSlot[K, V]) find(hash uint64, key K) *V {
	for rest := hash; s.branch != nil; rest >>= mapBits {
		s = s.branch.slots[rest&mapMask]
	}
	for leaf := s.leaf; leaf != nil; leaf = leaf.next {
		if leaf.hash == hash && leaf.key == key {
			return &leaf.value
		}
	}
	return nil
}

func (s mapSlot[K, V]) set(leaf *mapLeaf[K, V], shift uint, owner Owner) mapSlot[K, V] {
	var branch *mapBranch[K, V]
	switch {
	case s.branch != nil:
		branch = s.branch.writable(owner)
	case s.leaf == nil || s.leaf.hash == leaf.hash:
		leaf.next = s.leaf.without(leaf.key)
		return mapSlot[K, V]{leaf: leaf}
	default:
		branch = &mapBranch[K, V]{owner: owner}
		branch.slots[s.leaf.hash>>shift&mapMask] = s
	}
	child := &branch.slots[leaf.hash>>shift&mapMask]
	*child = child.set(leaf, shift+mapBits, owner)
	return mapSlot[K, V]{branch: branch}
}

func (s mapSlot[K, V]) delete(hash uint64, key K, shift uint, owner Owner) mapSlot[K, V] {
	if s.branch == nil {
		if s.leaf != nil && s.leaf.hash == hash {
			s.leaf = s.leaf.without(key)
		}
		return s
	}
	at := hash >> shift & mapMask
	child := s.branch.slots[at].delete(hash, key, shift+mapBits, owner)
	if child == s.branch.slots[at] {
		return s
	}
	branch := s.branch.writable(owner)
	branch.slots[at] = child
	return branch.collapsed()
}

// collapsed returns a slot for the branch's contents. A lone leaf needs no branch.
func (b *mapBranch[K, V]) collapsed() (only mapSlot[K, V]) {
	for _, slot := range &b.slots {
		switch {
		case slot.branch != nil, slot.leaf != nil && only.leaf != nil:
			return mapSlot[K, V]{branch: b}
		case slot.leaf != nil:
			only = slot
		}
	}
	return only
}

func (l *mapLeaf[K, V]) without(key K) *mapLeaf[K, V] {
	switch {
	case l == nil:
		return nil
	case l.key == key:
		return l.next
	}
	kept := *l
	kept.next = l.next.without(key)
	return &kept
}

func (s mapSlot[K, V]) walk(yield func(K, V) bool) bool {
	for leaf := s.leaf; leaf != nil; leaf = leaf.next {
		if !yield(leaf.key, leaf.value) {
			return false
		}
	}
	if s.branch != nil {
		for _, child := range s.branch.slots {
			if !child.walk(yield) {
				return false
			}
		}
	}
	return true
}
