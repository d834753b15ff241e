package persist

import "cmp"

// Diff visits every key whose value may differ between m and newer, in an order that differs
// between processes. before or after is nil where the key is absent. A key that was set to the
// value that it had is visited too. What the two maps share is skipped, so the cost follows the
// changes between them.
func (m Map[K, V]) Diff(newer Map[K, V], visit func(key K, before, after *V)) {
	if m.root != newer.root || m.recent != newer.recent {
		m.whole().diff(newer.whole(), 0, visit)
	}
}

func (s mapSlot[K, V]) diff(newer mapSlot[K, V], shift uint, visit func(key K, before, after *V)) {
	switch {
	case s == newer:
	case s.branch == nil && newer.branch == nil:
		s.diffLeaves(newer, visit)
	default:
		for at := range uint64(1 << mapBits) {
			s.child(at, shift).diff(newer.child(at, shift), shift+mapBits, visit)
		}
	}
}

// child returns one slot of the level below. A leaf lies where a branch would have put it.
func (s mapSlot[K, V]) child(at uint64, shift uint) mapSlot[K, V] {
	switch {
	case s.branch != nil:
		return s.branch.slots[at]
	case s.leaf != nil && s.leaf.hash>>shift&mapMask == at:
		return s
	}
	return mapSlot[K, V]{}
}

func (s mapSlot[K, V]) diffLeaves(newer mapSlot[K, V], visit func(key K, before, after *V)) {
	for leaf := s.leaf; leaf != nil; leaf = leaf.next {
		visit(leaf.key, &leaf.value, newer.find(leaf.hash, leaf.key))
	}
	for leaf := newer.leaf; leaf != nil; leaf = leaf.next {
		if s.find(leaf.hash, leaf.key) == nil {
			visit(leaf.key, nil, &leaf.value)
		}
	}
}

// Diff visits, in ascending order, every key whose value may differ between t and newer. before or
// after is nil where the key is absent. The entries on the path to a change are visited too, though
// their values are the same. What the two trees share is skipped, so the cost follows the changes
// between them.
func (t Tree[K, V]) Diff(newer Tree[K, V], visit func(key K, before, after *V)) {
	if t.root == newer.root {
		return
	}
	var olderRest, newerRest treeCursor[K, V]
	olderRest.pushSubtree(t.root)
	newerRest.pushSubtree(newer.root)
	for len(olderRest) > 0 || len(newerRest) > 0 {
		before := olderRest.peek()
		after := newerRest.peek()
		switch {
		case before == after:
			olderRest.pop()
			newerRest.pop()
		case before.subtreeSize() > after.subtreeSize():
			olderRest.split()
		case after.subtreeSize() > 0:
			newerRest.split()
		case before.precedes(after):
			visit(before.node.key, &before.node.value, nil)
			olderRest.pop()
		case after.precedes(before):
			visit(after.node.key, nil, &after.node.value)
			newerRest.pop()
		default:
			visit(after.node.key, &before.node.value, &after.node.value)
			olderRest.pop()
			newerRest.pop()
		}
	}
}

// treeCursor is what remains of an ascending walk. The part with the least keys comes last.
type treeCursor[K cmp.Ordered, V any] []treePart[K, V]

// treePart is a whole subtree, or the one entry at its root. The zero part is the end of a walk.
type treePart[K cmp.Ordered, V any] struct {
	node  *treeNode[K, V]
	whole bool
}

// subtreeSize is zero for a part that cannot be split.
func (p treePart[K, V]) subtreeSize() int32 {
	if !p.whole {
		return 0
	}
	return p.node.size
}

func (p treePart[K, V]) precedes(other treePart[K, V]) bool {
	return p.node != nil && (other.node == nil || p.node.key < other.node.key)
}

func (c treeCursor[K, V]) peek() treePart[K, V] {
	if len(c) == 0 {
		return treePart[K, V]{}
	}
	return c[len(c)-1]
}

func (c *treeCursor[K, V]) pop() { *c = (*c)[:len(*c)-1] }

func (c *treeCursor[K, V]) pushSubtree(root *treeNode[K, V]) {
	if root != nil {
		*c = append(*c, treePart[K, V]{node: root, whole: true})
	}
}

// split replaces the next part, a whole subtree, with its root's entry and the subtrees beside it.
func (c *treeCursor[K, V]) split() {
	root := c.peek().node
	c.pop()
	c.pushSubtree(root.right)
	*c = append(*c, treePart[K, V]{node: root})
	c.pushSubtree(root.left)
}
