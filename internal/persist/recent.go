package persist

// maxRecent is how many writes a map gathers before it makes them in its trie. Copying a path costs far more
// than a link of a list, and a key that has just been written is the likeliest to be written next.
const maxRecent = 16

// recentWrite is one link of a list of writes, the newest first.
type recentWrite[K comparable, V any] struct {
	hash  uint64
	leaf  *mapLeaf[K, V] // for a deletion, the one that it deletes
	older *recentWrite[K, V]
	// These two cover the whole list from here. Hashes has the bit of each write's hash.
	hashes  uint64
	count   int32
	deletes bool
}

func bitOfHash(hash uint64) uint64 { return 1 << (hash >> 58) }

// find returns the newest write of a key, or nil.
func (w *recentWrite[K, V]) find(hash uint64, key K) *recentWrite[K, V] {
	for bit := bitOfHash(hash); w != nil && w.hashes&bit != 0; w = w.older {
		if w.hash == hash && w.leaf.key == key {
			return w
		}
	}
	return nil
}

// with returns the list with one more write.
func (w *recentWrite[K, V]) with(leaf *mapLeaf[K, V], deletes bool) *recentWrite[K, V] {
	newest := &recentWrite[K, V]{hash: leaf.hash, leaf: leaf, older: w, hashes: bitOfHash(leaf.hash), count: 1, deletes: deletes}
	if w != nil {
		newest.hashes |= w.hashes
		newest.count += w.count
	}
	return newest
}

// madeIn returns a trie with the last write of each key made in it.
func (w *recentWrite[K, V]) madeIn(root mapSlot[K, V], owner Owner) mapSlot[K, V] {
	if w != nil && owner == nil {
		owner = NewOwner()
	}
	for write := w; write != nil; write = write.older {
		switch {
		case w.find(write.hash, write.leaf.key) != write:
		case write.deletes:
			root = root.delete(write.hash, write.leaf.key, 0, owner)
		default:
			root = root.set(write.leaf, 0, owner)
		}
	}
	return root
}
