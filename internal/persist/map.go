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
	mapBits = 3
	mapMask = 1<<mapBits - 1
)

// Map is an unordered map: a hash trie, and a few writes that are yet to be made in it.
type Map[K comparable, V any] struct {
	root   mapSlot[K, V]
	recent *recentWrite[K, V]
	owner  Owner
}

// Owner stands for one run of changes, of which only the last version is kept. A nil one owns nothing.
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
func (m Map[K, V]) Find(key K) *V {
	if m.recent == nil && m.root == (mapSlot[K, V]{}) {
		return nil
	}
	if leaf := m.findLeaf(maphash.Comparable(seed, key), key); leaf != nil {
		return &leaf.value
	}
	return nil
}

func (m *Map[K, V]) findLeaf(hash uint64, key K) *mapLeaf[K, V] {
	switch write := m.recent.find(hash, key); {
	case write == nil:
		return m.root.findLeaf(hash, key)
	case write.deletes:
		return nil
	default:
		return write.leaf
	}
}

// Get returns the value at key, or the zero value.
func (m Map[K, V]) Get(key K) (value V) {
	if found := m.Find(key); found != nil {
		value = *found
	}
	return value
}

// Set returns m with value at key.
func (m Map[K, V]) Set(key K, value V) Map[K, V] {
	return m.with(&mapLeaf[K, V]{hash: maphash.Comparable(seed, key), key: key, value: value}, false)
}

// Delete returns m without key.
func (m Map[K, V]) Delete(key K) Map[K, V] {
	if leaf := m.findLeaf(maphash.Comparable(seed, key), key); leaf != nil {
		return m.with(leaf, true)
	}
	return m
}

func (m Map[K, V]) with(leaf *mapLeaf[K, V], deletes bool) Map[K, V] {
	// An owner that has copied the top of the trie is in a long run of changes, and pays little for one more.
	inLongRun := m.recent == nil && m.owner != nil && m.root.branch != nil && m.root.branch.owner == m.owner
	switch {
	case inLongRun && deletes:
		m.root = m.root.delete(leaf.hash, leaf.key, 0, m.owner)
	case inLongRun:
		m.root = m.root.set(leaf, 0, m.owner)
	default:
		m.recent = m.recent.with(leaf, deletes)
	}
	if m.recent != nil && m.recent.count == maxRecent {
		m.root = m.recent.madeIn(m.root, m.owner)
		m.recent = nil
	}
	return m
}

// whole returns a trie that has all the entries.
func (m Map[K, V]) whole() mapSlot[K, V] { return m.recent.madeIn(m.root, nil) }

// SetOrDelete sets the value if keep is true, and otherwise deletes the key.
func (m Map[K, V]) SetOrDelete(key K, value V, keep bool) Map[K, V] {
	if keep {
		return m.Set(key, value)
	}
	return m.Delete(key)
}

// All yields the entries in an order that differs between processes.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.whole().walk(yield) }
}

func (s mapSlot[K, V]) find(hash uint64, key K) *V {
	if leaf := s.findLeaf(hash, key); leaf != nil {
		return &leaf.value
	}
	return nil
}

func (s mapSlot[K, V]) findLeaf(hash uint64, key K) *mapLeaf[K, V] {
	for rest := hash; s.branch != nil; rest >>= mapBits {
		s = s.branch.slots[rest&mapMask]
	}
	for leaf := s.leaf; leaf != nil; leaf = leaf.next {
		if leaf.hash == hash && leaf.key == key {
			return leaf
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
		if others := s.leaf.without(leaf.key); others != nil {
			chained := *leaf // other versions may have the leaf already
			chained.next = others
			leaf = &chained
		}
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
