package feasibility

import (
	"cmp"
	"iter"
	"math/bits"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/volume"
)

// Cost gives your program's price for stopping an alloc, or false if it must not be stopped. It may be asked
// of an alloc on any node, and must not change the plan. A nil one lets any alloc be stopped at a price of 1.
type Cost func(volume.AllocID) (price uint32, mayStop bool)

// Eviction is a set of allocs whose stops make a node feasible. None of them can be spared.
type Eviction struct {
	Node volume.NodeID
	// Stop lists the allocs by ID, and is empty if the node is feasible as it is. One that is in the way on
	// a CSI volume may be on another node.
	Stop []volume.AllocID
	// Price is the sum of their prices.
	Price uint64
	// CutShort says that the search ran out of its allowance, so a cheaper set may exist.
	CutShort bool `json:",omitzero"`
}

// Evict returns the cheapest eviction that makes room for the alloc on a node. It changes nothing: pass
// each alloc to [Plan.Stop], and then place this one, which may have to wait until they are released.
//
// A stop gives up an alloc's use of its volumes and its slots, but never bytes, pins or data. If no
// eviction would help, the error is a [*volume.Refusal] that says what stays in the way.
func (m *Match) Evict(node volume.NodeID, cost Cost) (Eviction, error) {
	s := newEvictor(m, cost).search(node)
	if s.best == nil {
		return Eviction{}, s.deadEnd.obstacles.Matcher.Check(node)
	}
	return s.eviction(), nil
}

// CheapestEviction returns the first of [Match.Evictions], or false if no eviction would help on any node.
func (m *Match) CheapestEviction(cost Cost) (Eviction, bool) {
	for eviction := range m.Evictions(cost) {
		return eviction, true
	}
	return Eviction{}, false
}

// Evictions yields [Match.Evict] for each node on which it helps, the cheapest first, so that your program can
// take the first node that suits its own resources. It searches a node only once that may be the next.
// All are for the plan as it was when the loop began.
func (m *Match) Evictions(cost Cost) iter.Seq[Eviction] {
	return func(yield func(Eviction) bool) {
		e := newEvictor(m, cost)
		for queue := e.prospects(m.seed); !queue.Empty(); {
			next := queue.Min()
			queue.Remove(next)
			if next.searched {
				if !yield(next.Eviction) {
					return
				}
			} else if s := e.search(next.Node); s.best != nil {
				queue.Insert(&prospect{Eviction: s.eviction(), searched: true, turn: next.turn})
			}
		}
	}
}

// prospect is a node on which an eviction may help. Until it is searched, its price is a lower bound.
type prospect struct {
	Eviction
	searched bool
	turn     int // settles ties
}

func compareProspects(a, b *prospect) int {
	switch {
	case a.Price != b.Price:
		return cmp.Compare(a.Price, b.Price)
	case a.searched && !b.searched:
		return -1
	case b.searched && !a.searched:
		return 1
	}
	return cmp.Compare(a.turn, b.turn)
}

// prospects orders the nodes by the least that an eviction there could cost. Among equals a node that is
// feasible comes first, and then the seed decides.
func (e *evictor) prospects(seed uint64) *set.TreeSet[*prospect] {
	queue := set.NewTreeSet(compareProspects)
	ids := &e.start.state.Columns().IDs
	turn, _ := bits.Mul64(seed, uint64(ids.Len()))
	for _, id := range ids.All() {
		turn = (turn + 1) % uint64(ids.Len())
		if floor, possible := e.floor(*id); possible {
			feasible := floor == 0 && e.start.obstacles.At(*id) == nil
			queue.Insert(&prospect{Eviction: Eviction{Node: *id, Price: floor}, searched: feasible, turn: int(turn)})
		}
	}
	return queue
}
