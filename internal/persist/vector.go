package persist

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

const (
	// PageSize is the number of positions in a page: one for each bit of its mask.
	PageSize = 64
	// NoPage is past every page.
	NoPage = math.MaxInt32 / PageSize

	groupPages = 16
	groupSize  = groupPages * PageSize
)

// Vector is a sparse array, laid out for scanning a page at a time. Only the positions that are
// set take space.
type Vector[T any] struct {
	groups []*group[T]
	len    int
}

// group holds its pages by value, so that a scan reads their masks without a cache miss for each.
type group[T any] struct {
	present uint32 // which pages are not empty
	len     int32
	// owner may write to the group, and to the cells of the pages in ownedPages.
	owner      Owner
	ownedPages uint32
	pages      [groupPages]Page[T]
}

// Page is PageSize consecutive positions of a vector.
type Page[T any] struct {
	mask  uint64
	cells []T
}

// At returns the value at one bit of the page, or nil. The page may be nil.
func (p *Page[T]) At(bit int) *T {
	if p == nil || p.mask>>(bit&(PageSize-1))&1 == 0 {
		return nil
	}
	return &p.cells[p.rank(bit)]
}

// Pick returns the page's values in order, and turns a mask of positions that are set into a mask of those values.
func (p *Page[T]) Pick(positions uint64) (values []T, picked uint64) {
	if p.mask&(p.mask+1) == 0 { // it has no gap
		return p.cells, positions
	}
	for ; positions != 0; positions &= positions - 1 {
		picked |= 1 << p.rank(bits.TrailingZeros64(positions))
	}
	return p.cells, picked
}

func (p *Page[T]) rank(bit int) int { return bits.OnesCount64(p.mask & (1<<(bit&(PageSize-1)) - 1)) }

// Len returns the number of positions that are set.
func (v *Vector[T]) Len() int { return v.len }

// Span returns a bound above every position that is set, by less than a page.
func (v *Vector[T]) Span() int {
	if v.len == 0 {
		return 0
	}
	last := len(v.groups) - 1
	return last*groupSize + bits.Len32(v.groups[last].present)*PageSize
}

// Page returns the nth page, which may be nil if it is empty.
func (v *Vector[T]) Page(n int) *Page[T] {
	if g := uint(n) / groupPages; g < uint(len(v.groups)) && v.groups[g] != nil {
		return &v.groups[g].pages[uint(n)%groupPages]
	}
	return nil
}

// Mask returns which positions of the nth page are set.
func (v *Vector[T]) Mask(n int) uint64 {
	if page := v.Page(n); page != nil {
		return page.mask
	}
	return 0
}

// Find returns the value at position i, or nil.
func (v *Vector[T]) Find(i int) *T { return v.Page(int(uint(i) / PageSize)).At(i) }

// NextPage returns the first page from the nth that is not empty, or NoPage.
func (v *Vector[T]) NextPage(n int) int {
	for g := n / groupPages; g < len(v.groups); g++ {
		if v.groups[g] != nil {
			skip := max(n-g*groupPages, 0)
			if rest := v.groups[g].present >> skip; rest != 0 {
				return g*groupPages + skip + bits.TrailingZeros32(rest)
			}
		}
	}
	return NoPage
}

// FirstFree returns the least position that is not set.
func (v *Vector[T]) FirstFree() int {
	g := 0
	for g < len(v.groups) && v.groups[g] != nil && v.groups[g].len == groupSize {
		g++
	}
	n := g * groupPages
	for v.Mask(n) == math.MaxUint64 {
		n++
	}
	return n*PageSize + bits.TrailingZeros64(^v.Mask(n))
}

// Nth returns the position that has n set positions before it. There must be one.
func (v *Vector[T]) Nth(n int) int {
	page := 0
	for _, g := range v.groups {
		if g != nil && n < int(g.len) {
			break
		} else if g != nil {
			n -= int(g.len)
		}
		page += groupPages
	}
	mask := v.Mask(page)
	for ; n >= bits.OnesCount64(mask); mask = v.Mask(page) {
		n -= bits.OnesCount64(mask)
		page++
	}
	for range n {
		mask &= mask - 1
	}
	return page*PageSize + bits.TrailingZeros64(mask)
}

// All yields the positions that are set, in ascending order.
func (v *Vector[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for n := v.NextPage(0); n != NoPage; n = v.NextPage(n + 1) {
			page := v.Page(n)
			for i, mask := 0, page.mask; mask != 0; i, mask = i+1, mask&(mask-1) {
				if !yield(n*PageSize+bits.TrailingZeros64(mask), &page.cells[i]) {
					return
				}
			}
		}
	}
}

// Set returns v with value at position i.
func (v *Vector[T]) Set(i int, value T) Vector[T] { return v.SetOrDelete(i, value, true) }

// Delete returns v without position i.
func (v *Vector[T]) Delete(i int) Vector[T] {
	var none T
	return v.SetOrDelete(i, none, false)
}

// SetOrDelete returns v with value at position i if keep is true, and otherwise without that position.
func (v *Vector[T]) SetOrDelete(i int, value T, keep bool) Vector[T] {
	return v.Put(nil, i, value, keep)
}

// Put is SetOrDelete that writes in place to what the owner has copied before. That spoils the versions
// since, and the values found in them.
func (v *Vector[T]) Put(owner Owner, i int, value T, keep bool) Vector[T] {
	had := v.Find(i) != nil
	if !had && !keep {
		return *v
	}
	changed, g := v.withWritableGroup(i/groupSize, owner)
	n := i / PageSize % groupPages
	page := &g.pages[n]
	if g.ownedPages&(1<<n) == 0 {
		page.cells = append(make([]T, 0, len(page.cells)+oneIf(!had)), page.cells...)
		g.ownedPages |= 1 << n
	}
	bit, at := uint64(1)<<(i%PageSize), page.rank(i)
	switch {
	case had && keep:
		page.cells[at] = value
		return changed
	case keep:
		page.cells = slices.Insert(page.cells, at, value)
	default:
		page.cells = slices.Delete(page.cells, at, at+1)
	}
	page.mask ^= bit
	if keep && g.len+1 == groupSize {
		g.pack()
	}
	return changed.recounted(i/PageSize, oneIf(keep)-oneIf(had))
}

// withPage returns v with another nth page, which has more positions set by the given number.
func (v *Vector[T]) withPage(n int, page Page[T], grown int) Vector[T] {
	changed, g := v.withWritableGroup(n/groupPages, nil)
	g.pages[n%groupPages] = page
	return changed.recounted(n, grown)
}

// recounted follows a change to the nth page, in a group that may be written to.
func (v *Vector[T]) recounted(n, grown int) Vector[T] {
	g := v.groups[n/groupPages]
	g.len += int32(grown)
	v.len += grown
	g.present |= 1 << (n % groupPages)
	if page := &g.pages[n%groupPages]; page.mask == 0 {
		g.present ^= 1 << (n % groupPages)
		page.cells = nil
	}
	if g.len == 0 {
		return v.withoutGroup(n / groupPages)
	}
	return *v
}

// withWritableGroup returns a version of v whose nth group the owner may write to, and that group.
func (v *Vector[T]) withWritableGroup(n int, owner Owner) (Vector[T], *group[T]) {
	var old *group[T]
	if n < len(v.groups) {
		old = v.groups[n]
	}
	if owner != nil && old != nil && old.owner == owner {
		return *v, old
	}
	g := new(group[T])
	if old != nil {
		*g = *old
	}
	g.owner = owner
	g.ownedPages = 0
	groups := make([]*group[T], max(len(v.groups), n+1))
	copy(groups, v.groups)
	groups[n] = g
	return Vector[T]{groups, v.len}, g
}

func (v *Vector[T]) withoutGroup(n int) Vector[T] {
	groups := slices.Clone(v.groups)
	groups[n] = nil
	for len(groups) > 0 && groups[len(groups)-1] == nil {
		groups = groups[:len(groups)-1]
	}
	return Vector[T]{groups, v.len}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// pack lays a full group's pages side by side, which a scan reads faster than pages made at
// different times.
func (g *group[T]) pack() {
	cells := make([]T, groupSize)
	for i := range g.pages {
		packed := cells[i*PageSize:][:PageSize:PageSize]
		copy(packed, g.pages[i].cells)
		g.pages[i].cells = packed
	}
}
