package admit

import (
	"math/bits"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

const wholePage = ^uint64(0)

// Cursor goes once round the node indexes, a page at a time, from a point that a seed picks.
type Cursor struct {
	start   int    // the node index
	page    int    // that it has reached
	unseen  uint64 // on that page
	wrapped bool   // it has gone past the last page
}

// Start returns a cursor that has seen no node.
func (m *Matcher) Start(seed uint64) Cursor {
	nodes := m.columns.IDs.Len()
	if m.invalid != nil || nodes == 0 {
		return Cursor{page: persist.NoPage, wrapped: true}
	}
	rank, _ := bits.Mul64(seed, uint64(nodes))
	start := m.columns.IDs.Nth(int(rank))
	return Cursor{start: start, page: start / persist.PageSize, unseen: wholePage << (start % persist.PageSize)}
}

// Next moves a cursor on to the next page that has unseen feasible nodes, all of which then counts as seen. It
// returns the IDs of the page's nodes, with a bit for each of those that is feasible. At the end there is none.
func (m *Matcher) Next(c *Cursor) (ids []volume.NodeID, feasible uint64) {
	if c.unseen == 0 {
		c.turnTo(c.page + 1)
	}
	for c.unseen != 0 {
		feasible = m.feasibleOn(c.page, c.unseen)
		if feasible != 0 {
			c.unseen = 0
			return m.columns.IDs.Page(c.page).Pick(feasible)
		}
		next := m.nextPage(c.page + 1)
		if next == persist.NoPage && !c.wrapped {
			c.wrapped = true
			next = m.nextPage(0)
		}
		c.turnTo(next)
	}
	return nil, 0
}

// turnTo leaves nothing unseen if the page is past the end of the round.
func (c *Cursor) turnTo(page int) {
	c.page = page
	c.unseen = c.share()
}

// share returns the nodes of the cursor's page that belong to this visit. The first page has two visits.
func (c *Cursor) share() uint64 {
	startPage, fromStart := c.start/persist.PageSize, wholePage<<(c.start%persist.PageSize)
	switch {
	case c.page == startPage && !c.wrapped:
		return fromStart
	case c.page == startPage:
		return ^fromStart
	case c.page > startPage && c.wrapped:
		return 0
	}
	return wholePage
}

// Rewind makes the nodes of the cursor's page unseen again, from the one after a node that Next gave.
func (m *Matcher) Rewind(c *Cursor, after volume.NodeID) {
	c.unseen = c.share() & (^uint64(1) << (indexOf(m.state, after) % persist.PageSize))
}

// feasibleOn returns which of some nodes of a page are feasible.
func (m *Matcher) feasibleOn(page int, among uint64) uint64 {
	s := sieve{page: page, left: among}
	m.sift(&s)
	return s.left
}

// nextPage skips pages on which some request can have no node.
func (m *Matcher) nextPage(page int) int {
	if m.barred != 0 {
		return pageOf(m.repeatAt, page)
	}
	for i := range m.needs {
		n := &m.needs[i]
		if n.only != anyNode {
			page = pageOf(n.only, page)
		}
		switch {
		case n.fixed != 0:
			return persist.NoPage
		case n.plugin != nil:
			page = n.inside.NextPage(page)
		case n.first.creates:
			page = min(n.column.NextPage(page), n.first.fit.room.NextPage(page))
		default:
			page = n.column.NextPage(page)
		}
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

// pageAnswers keeps the feasible nodes of each page, for a program that asks about many nodes by ID.
type pageAnswers struct {
	asked int
	pages []pageAnswer
}

type pageAnswer struct {
	known    bool
	feasible uint64
}

// Fits follows s, and reports whether a node is feasible. Once it has been asked about more nodes than there
// are pages, it sifts a whole page at a time and keeps the answer.
func (m *Matcher) Fits(s *state.State, id volume.NodeID) bool {
	m.Follow(s)
	index, known := m.columns.IndexOf.Get(id)
	if !known || m.invalid != nil {
		return false
	}
	if page := uint(index) / persist.PageSize; page < uint(len(m.answers.pages)) && m.answers.pages[page].known {
		return m.answers.pages[page].feasible>>(uint(index)%persist.PageSize)&1 != 0
	}
	return m.fitsAnew(int(index))
}

func (m *Matcher) fitsAnew(nodeIndex int) bool {
	s := sieveOf(nodeIndex)
	if m.answers.pages != nil {
		m.answers.pages[s.page] = pageAnswer{true, m.feasibleOn(s.page, wholePage)}
		return m.answers.pages[s.page].feasible&s.left != 0
	}
	m.answers.asked++
	if pages := m.columns.IDs.Span() / persist.PageSize; m.answers.asked > pages {
		m.answers.pages = make([]pageAnswer, pages)
	}
	return m.feasibleOn(s.page, s.left) != 0
}
