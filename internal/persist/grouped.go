package persist

import (
	"iter"
	"math/bits"
)

// Grouped is a sparse array in which many positions have the same value. A page holds each of its values
// once, with the positions that have it, so one look at a value answers for all of those.
type Grouped[T comparable] struct {
	// A page's mask has its positions, and its cells are its distinct values.
	pages Vector[Alike[T]]
}

// Alike is the positions of one page that have one value.
type Alike[T any] struct {
	Mask  uint64
	Value T
}

// Len returns the number of positions that are set.
func (g *Grouped[T]) Len() int { return g.pages.len }

// Mask returns which positions of the nth page are set.
func (g *Grouped[T]) Mask(n int) uint64 { return g.pages.Mask(n) }

// NextPage returns the first page from the nth that is not empty, or NoPage.
func (g *Grouped[T]) NextPage(n int) int { return g.pages.NextPage(n) }

// Page returns the values of the nth page, in an order that depends on its history.
func (g *Grouped[T]) Page(n int) []Alike[T] {
	if page := g.pages.Page(n); page != nil {
		return page.cells
	}
	return nil
}

// Find returns the value at position i, or nil.
func (g *Grouped[T]) Find(i int) *T {
	values := g.Page(int(uint(i) / PageSize))
	for at := range values {
		if values[at].Mask>>(i&(PageSize-1))&1 != 0 {
			return &values[at].Value
		}
	}
	return nil
}

// All yields the positions that are set, in ascending order.
func (g *Grouped[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for n := g.NextPage(0); n != NoPage; n = g.NextPage(n + 1) {
			for i := range Positions(n, g.Mask(n)) {
				if !yield(i, g.Find(i)) {
					return
				}
			}
		}
	}
}

// SetOrDelete returns g with value at position i if keep is true, and otherwise without that position.
func (g *Grouped[T]) SetOrDelete(i int, value T, keep bool) Grouped[T] {
	if old := g.Find(i); old == nil && !keep || old != nil && keep && *old == value {
		return *g
	}
	n, bit := i/PageSize, uint64(1)<<(i%PageSize)
	page := Page[Alike[T]]{cells: make([]Alike[T], 0, len(g.Page(n))+1)}
	for _, alike := range g.Page(n) {
		alike.Mask &^= bit
		if keep && alike.Value == value {
			alike.Mask |= bit
		}
		if alike.Mask != 0 {
			page.cells = append(page.cells, alike)
			page.mask |= alike.Mask
		}
	}
	if keep && page.mask&bit == 0 {
		page.cells = append(page.cells, Alike[T]{bit, value})
		page.mask |= bit
	}
	grown := bits.OnesCount64(page.mask) - bits.OnesCount64(g.Mask(n))
	return Grouped[T]{g.pages.withPage(n, page, grown)}
}

// Positions yields, in ascending order, the positions that a mask picks on the nth page.
func Positions(n int, mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; mask != 0; mask &= mask - 1 {
			if !yield(n*PageSize + bits.TrailingZeros64(mask)) {
				return
			}
		}
	}
}
