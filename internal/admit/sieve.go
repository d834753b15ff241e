package admit

import (
	"math/bits"
	"slices"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// sieve is some nodes of one page on their way through the rules, each of which drops those that it refuses.
// A scan sifts whole pages, and a commit one node, so the rules are written once.
type sieve struct {
	page int
	left uint64
	// need is the request that is being judged, if any.
	need *need
	// last is why the last nodes were dropped.
	last verdict
	// dropped, unless it is nil, counts the nodes for each verdict.
	dropped *verdictCounts
}

// verdict is a reason, with the request that it is for, if any.
type verdict struct {
	need   *need
	reason volume.Reason
}

func sieveOf(nodeIndex int) sieve {
	return sieve{page: nodeIndex / persist.PageSize, left: 1 << (nodeIndex % persist.PageSize)}
}

// drop refuses those of the nodes that are left. A reason of zero refuses none.
func (s *sieve) drop(nodes uint64, reason volume.Reason) {
	if nodes&s.left != 0 && reason != 0 {
		s.refuse(nodes&s.left, reason)
	}
}

func (s *sieve) refuse(nodes uint64, reason volume.Reason) {
	s.left &^= nodes
	s.last = verdict{s.need, reason}
	if s.dropped != nil {
		s.dropped.add(s.last, s.first(nodes), bits.OnesCount64(nodes))
	}
}

// dropEach is for a rule that must look at the nodes one by one.
func (s *sieve) dropEach(among uint64, reason volume.Reason, fails func(nodeIndex int) bool) {
	var failing uint64
	for rest := among & s.left; rest != 0; rest &= rest - 1 {
		if fails(s.first(rest)) {
			failing |= rest & -rest
		}
	}
	s.drop(failing, reason)
}

// first returns the least node index in a mask that is not empty.
func (s *sieve) first(nodes uint64) int { return s.page*persist.PageSize + bits.TrailingZeros64(nodes) }

// bit returns the bit of a node index, if it is on the page.
func (s *sieve) bit(nodeIndex int) uint64 {
	if nodeIndex < 0 || nodeIndex/persist.PageSize != s.page {
		return 0
	}
	return 1 << (nodeIndex % persist.PageSize)
}

// verdictCounts is how many nodes have each verdict.
type verdictCounts []verdictCount

type verdictCount struct {
	verdict
	nodes int
	first int // the least of their indexes
}

func (c *verdictCounts) add(v verdict, first, nodes int) {
	position := slices.IndexFunc(*c, func(count verdictCount) bool { return count.verdict == v })
	if position < 0 {
		*c = append(*c, verdictCount{v, nodes, first})
		return
	}
	count := &(*c)[position]
	count.nodes += nodes
	count.first = min(count.first, first)
}

// countVerdicts sifts every page of some nodes. It returns the verdicts in the order of their first nodes.
func countVerdicts(nodes *persist.Vector[volume.NodeID], sift func(*sieve)) (counts verdictCounts) {
	s := sieve{dropped: &counts}
	for s.page = nodes.NextPage(0); s.page != persist.NoPage; s.page = nodes.NextPage(s.page + 1) {
		s.left = nodes.Mask(s.page)
		s.need = nil
		sift(&s)
	}
	slices.SortFunc(counts, func(a, b verdictCount) int { return a.first - b.first })
	return counts
}
