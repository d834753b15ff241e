package persist

import (
	"cmp"
	"iter"
)

// Tree is an ordered map: an AVL tree, whose small nodes make a change cheap to copy.
type Tree[K cmp.Ordered, V any] struct{ root *treeNode[K, V] }

type treeNode[K cmp.Ordered, V any] struct {
	left, right *treeNode[K, V]
	key         K
	value       V
	height      int32
	size        int32
}

// SetOf returns the tree that has the given keys, which must be in ascending order, in linear time.
func SetOf[K cmp.Ordered](ascending []K) Tree[K, struct{}] {
	if len(ascending) == 0 {
		return Tree[K, struct{}]{}
	}
	middle := len(ascending) / 2
	root := treeNode[K, struct{}]{key: ascending[middle]}
	return Tree[K, struct{}]{root.over(SetOf(ascending[:middle]).root, SetOf(ascending[middle+1:]).root)}
}

// Len returns the number of entries.
func (t Tree[K, V]) Len() int { return int(t.root.count()) }

// Find returns the value at key, or nil.
func (t Tree[K, V]) Find(key K) *V {
	for n := t.root; n != nil; {
		switch {
		case key == n.key:
			return &n.value
		case key < n.key:
			n = n.left
		default:
			n = n.right
		}
	}
	return nil
}

// Get returns the value at key, or the zero value.
func (t Tree[K, V]) Get(key K) (value V) {
	if found := t.Find(key); found != nil {
		value = *found
	}
	return value
}

// Set returns t with value at key.
func (t Tree[K, V]) Set(key K, value V) Tree[K, V] { return Tree[K, V]{t.root.set(key, &value)} }

// Delete returns t without key.
func (t Tree[K, V]) Delete(key K) Tree[K, V] { return Tree[K, V]{t.root.delete(key)} }

// SetOrDelete sets the value if keep is true, and otherwise deletes the key.
func (t Tree[K, V]) SetOrDelete(key K, value V, keep bool) Tree[K, V] {
	if keep {
		return t.Set(key, value)
	}
	return t.Delete(key)
}

// All yields the entries in ascending order.
func (t Tree[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.root.walk(nil, yield) }
}

// From yields, in ascending order, the entries whose keys are at least from.
func (t Tree[K, V]) From(from K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.root.walk(&from, yield) }
}

func (n *treeNode[K, V]) walk(from *K, yield func(K, V) bool) bool {
	switch {
	case n == nil:
		return true
	case from != nil && n.key < *from:
		return n.right.walk(from, yield)
	}
	return n.left.walk(from, yield) && yield(n.key, n.value) && n.right.walk(nil, yield)
}

func (n *treeNode[K, V]) set(key K, value *V) *treeNode[K, V] {
	switch {
	case n == nil:
		return &treeNode[K, V]{key: key, value: *value, height: 1, size: 1}
	case key == n.key:
		changed := *n
		changed.value = *value
		return &changed
	case key < n.key:
		return n.balanced(n.left.set(key, value), n.right)
	default:
		return n.balanced(n.left, n.right.set(key, value))
	}
}

func (n *treeNode[K, V]) delete(key K) *treeNode[K, V] {
	if n == nil {
		return nil
	}
	left, right := n.left, n.right
	switch {
	case key == n.key && right == nil:
		return left
	case key == n.key:
		next := right
		for next.left != nil {
			next = next.left
		}
		return next.balanced(left, right.delete(next.key))
	case key < n.key:
		left = left.delete(key)
	default:
		right = right.delete(key)
	}
	if left == n.left && right == n.right {
		return n
	}
	return n.balanced(left, right)
}

// balanced returns n's entry over two subtrees whose heights differ by at most two.
func (n *treeNode[K, V]) balanced(left, right *treeNode[K, V]) *treeNode[K, V] {
	switch tilt := left.depth() - right.depth(); {
	case tilt > 1 && left.left.depth() >= left.right.depth():
		return left.over(left.left, n.over(left.right, right))
	case tilt > 1:
		middle := left.right
		return middle.over(left.over(left.left, middle.left), n.over(middle.right, right))
	case tilt < -1 && right.right.depth() >= right.left.depth():
		return right.over(n.over(left, right.left), right.right)
	case tilt < -1:
		middle := right.left
		return middle.over(n.over(left, middle.left), right.over(middle.right, right.right))
	}
	return n.over(left, right)
}

func (n *treeNode[K, V]) over(left, right *treeNode[K, V]) *treeNode[K, V] {
	return &treeNode[K, V]{left, right, n.key, n.value, 1 + max(left.depth(), right.depth()), 1 + left.count() + right.count()}
}

func (n *treeNode[K, V]) depth() int32 {
	if n == nil {
		return 0
	}
	return n.height
}

func (n *treeNode[K, V]) count() int32 {
	if n == nil {
		return 0
	}
	return n.size
}
