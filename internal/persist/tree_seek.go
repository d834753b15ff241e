package persist

// Seek returns the least key that is at least from or, if past is true, greater than it.
func (t Tree[K, V]) Seek(from K, past bool) (least K, found bool) {
	for n := t.root; n != nil; {
		if n.key > from || !past && n.key == from {
			least, found = n.key, true
			n = n.left
		} else {
			n = n.right
		}
	}
	return least, found
}
