package admit

import (
	"math/bits"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// nodeSet is the node indexes that a column has.
type nodeSet interface {
	Mask(page int) uint64
	NextPage(page int) int
}

const wholePage = ^uint64(0)

// Scan yields each feasible node once, going round the node indexes from a point that the seed picks.
// It reads *current again after every yield, so the consumer may go on planning.
func (m *Matcher) Scan(current **state.State, seed uint64, yield func(volume.NodeID) bool) {
	m.Follow(*current)
	nodes := m.columns.IDs.Len()
	if m.invalid != nil || nodes == 0 {
		return
	}
	rank, _ := bits.Mul64(seed, uint64(nodes))
	start := m.columns.IDs.Nth(int(rank))
	page := start / persist.PageSize
	fromStart := wholePage << (start % persist.PageSize)
	_ = m.scanPage(current, page, fromStart, yield) &&
		m.scanPages(current, page+1, persist.NoPage, yield) &&
		m.scanPages(current, 0, page, yield) &&
		m.scanPage(current, page, ^fromStart, yield)
}

func (m *Matcher) scanPages(current **state.State, from, to int, yield func(volume.NodeID) bool) bool {
	for page := m.nextPage(from); page < to; page = m.nextPage(page + 1) {
		if !m.scanPage(current, page, wholePage, yield) {
			return false
		}
	}
	return true
}

// scanPage yields the feasible nodes among the unseen of one page, and reports whether to go on.
func (m *Matcher) scanPage(current **state.State, page int, unseen uint64, yield func(volume.NodeID) bool) bool {
	judgedOn := m.state
	ids := m.columns.IDs.Page(page)
	for mask := m.feasible(page, unseen); mask != 0; {
		bit := bits.TrailingZeros64(mask)
		if !yield(*ids.At(bit)) {
			return false
		}
		mask &= mask - 1
		if *current != judgedOn {
			judgedOn = *current
			m.Follow(judgedOn)
			mask = m.feasible(page, unseen&(^uint64(1)<<bit))
		}
	}
	return true
}

// nextPage skips pages that have no candidate for some request.
func (m *Matcher) nextPage(page int) int {
	if m.barred != 0 {
		return pageOf(m.repeatAt, page)
	}
	for i := range m.needs {
		n := &m.needs[i]
		if n.only != anyNode {
			page = pageOf(n.only, page)
		}
		next := persist.NoPage
		for _, nodes := range n.candidates {
			next = min(next, nodes.NextPage(page))
		}
		page = next
	}
	return m.columns.Ready.NextPage(page)
}

// pageOf returns the page of a node index, unless that comes before from.
func pageOf(nodeIndex, from int) int {
	if nodeIndex < from*persist.PageSize {
		return persist.NoPage
	}
	return nodeIndex / persist.PageSize
}

// bitOf returns the bit of a node index, if it is on the page.
func bitOf(nodeIndex, page int) uint64 {
	if pageOf(nodeIndex, page) != page {
		return 0
	}
	return 1 << (nodeIndex % persist.PageSize)
}

// feasible is judge for the nodes of one page, a request at a time.
func (m *Matcher) feasible(page int, mask uint64) uint64 {
	if m.barred != 0 {
		return mask & bitOf(m.repeatAt, page)
	}
	mask &= m.columns.Ready.Mask(page)
	for i := range m.needs {
		mask &= m.needs[i].candidatesOn(page)
	}
	for i := 0; i < len(m.needs) && mask != 0; i++ {
		if n := &m.needs[i]; n.plugin != nil {
			mask = m.filterCSI(n, page, mask)
		} else {
			mask = m.filterHost(n, page, mask)
		}
	}
	return mask
}

func (n *need) candidatesOn(page int) (mask uint64) {
	for _, nodes := range n.candidates {
		mask |= nodes.Mask(page)
	}
	if n.only != anyNode {
		mask &= bitOf(n.only, page)
	}
	return mask
}

func (m *Matcher) filterCSI(n *need, page int, mask uint64) uint64 {
	cells := n.plugin.Cells.Page(page)
	for rest := mask; rest != 0; rest &= rest - 1 {
		bit := bits.TrailingZeros64(rest)
		if m.judgeCSI(n, cells.At(bit), page*persist.PageSize+bit) != 0 {
			mask &^= 1 << bit
		}
	}
	return mask
}

func (m *Matcher) filterHost(n *need, page int, mask uint64) uint64 {
	cells := n.column.Page(page)
	for rest := mask; rest != 0; rest &= rest - 1 {
		bit := bits.TrailingZeros64(rest)
		if m.judgeHost(n, cells.At(bit), page*persist.PageSize+bit) != 0 {
			mask &^= 1 << bit
		}
	}
	return mask
}
