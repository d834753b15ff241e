package state

import (
	"math/bits"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// seatSet is the seats that a column has.
type seatSet interface {
	Mask(page int) uint64
	NextPage(page int) int
}

// Scan yields each feasible node once, going round the seats from a point that the seed picks.
// It reads *current again after every yield, so the consumer may go on planning.
func (m *Matcher) Scan(current **State, seed uint64, yield func(volume.NodeID) bool) {
	m.Follow(*current)
	if m.invalid != nil || m.state.seats.Len() == 0 {
		return
	}
	rank, _ := bits.Mul64(seed, uint64(m.state.seats.Len()))
	start := m.state.seats.Nth(int(rank))
	page, onwards := start/persist.PageSize, ^uint64(0)<<(start%persist.PageSize)
	_ = m.scanPage(current, page, onwards, yield) &&
		m.scanPages(current, page+1, persist.NoPage, yield) &&
		m.scanPages(current, 0, page, yield) &&
		m.scanPage(current, page, ^onwards, yield)
}

func (m *Matcher) scanPages(current **State, from, to int, yield func(volume.NodeID) bool) bool {
	for page := m.nextPage(from); page < to; page = m.nextPage(page + 1) {
		if !m.scanPage(current, page, ^uint64(0), yield) {
			return false
		}
	}
	return true
}

func (m *Matcher) scanPage(current **State, page int, unseen uint64, yield func(volume.NodeID) bool) bool {
	state := m.state
	seats := state.seats.Page(page)
	for mask := m.feasible(page, unseen); mask != 0; {
		bit := bits.TrailingZeros64(mask)
		if !yield(*seats.At(bit)) {
			return false
		}
		if mask &= mask - 1; *current != state {
			state = *current
			m.Follow(state)
			mask = m.feasible(page, unseen&(^uint64(1)<<bit))
		}
	}
	return true
}

// nextPage skips pages that have no candidate for some request.
func (m *Matcher) nextPage(page int) int {
	if m.placed != nil {
		return pageOf(m.repeatAt, page)
	}
	for i := range m.needs {
		n, next := &m.needs[i], persist.NoPage
		if n.only != anySeat {
			page = pageOf(n.only, page)
		}
		for _, set := range n.candidates {
			next = min(next, set.NextPage(page))
		}
		page = next
	}
	return m.state.ready.NextPage(page)
}

// pageOf returns the page of a seat, unless that comes before from.
func pageOf(seat, from int) int {
	if seat < from*persist.PageSize {
		return persist.NoPage
	}
	return seat / persist.PageSize
}

// seatMask returns the bit of a seat, if it is on the page.
func seatMask(seat, page int) uint64 {
	if pageOf(seat, page) != page {
		return 0
	}
	return 1 << (seat % persist.PageSize)
}

// feasible is judge for the seats of one page, a request at a time.
func (m *Matcher) feasible(page int, mask uint64) uint64 {
	if m.placed != nil {
		return mask & seatMask(m.repeatAt, page)
	}
	mask &= m.state.ready.Mask(page)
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
	for _, set := range n.candidates {
		mask |= set.Mask(page)
	}
	if n.only != anySeat {
		mask &= seatMask(n.only, page)
	}
	return mask
}

func (m *Matcher) filterCSI(n *need, page int, mask uint64) uint64 {
	cells := n.plugin.cells.Page(page)
	for rest := mask; rest != 0; rest &= rest - 1 {
		if bit := bits.TrailingZeros64(rest); m.judgeCSI(n, cells.At(bit), page*persist.PageSize+bit) != 0 {
			mask &^= 1 << bit
		}
	}
	return mask
}

func (m *Matcher) filterHost(n *need, page int, mask uint64) uint64 {
	cells := n.column.Page(page)
	for rest := mask; rest != 0; rest &= rest - 1 {
		if bit := bits.TrailingZeros64(rest); m.judgeHost(n, cells.At(bit), page*persist.PageSize+bit) != 0 {
			mask &^= 1 << bit
		}
	}
	return mask
}
