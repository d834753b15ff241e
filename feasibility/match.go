package feasibility

import (
	"hash/fnv"
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/volume"
)

// Match answers for one alloc. It always sees its plan as that is now. A verdict holds for one
// alloc on one node: never reuse it for a like node, or for another replica.
type Match struct {
	plan    *Plan
	seed    uint64
	matcher admit.Matcher
	offers  []admit.Offer // a buffer
}

// Match resolves an alloc's requests. An invalid alloc fits nowhere, and [Match.Check] and
// [Match.Explain] name its bad fields.
func (p *Plan) Match(alloc claims.Alloc) *Match {
	m := &Match{plan: p} // this is kept small enough to inline, so that a match can stay on its caller's stack
	m.init(&alloc)
	return m
}

func (m *Match) init(alloc *claims.Alloc) {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(alloc.ID))
	// PCG's output is specified, and spreads similar IDs and seeds over the whole range.
	m.seed = rand.NewPCG(hash.Sum64(), m.plan.seed).Uint64()
	m.matcher.Init(m.plan.state, *alloc)
}

func (m *Match) current() *admit.Matcher {
	m.matcher.Follow(m.plan.state)
	return &m.matcher
}

// Nodes yields each feasible node once, lazily. The plan may change during the loop: each node is
// feasible at the moment that it is yielded.
func (m *Match) Nodes() iter.Seq[volume.NodeID] {
	// The loop is here, and small, so that the compiler merges it with the caller's.
	return func(yield func(volume.NodeID) bool) {
		cursor := m.current().Start(m.seed)
		for {
			judgedOn := m.plan.state
			ids, feasible := m.current().Next(&cursor)
			if feasible == 0 {
				return
			}
			for ; feasible != 0; feasible &= feasible - 1 {
				id := ids[bits.TrailingZeros64(feasible)]
				if !yield(id) {
					return
				}
				if m.plan.state != judgedOn {
					m.current().Rewind(&cursor, id)
					break
				}
			}
		}
	}
}

// Fits reports whether a node is feasible, for a program with its own loop. It allocates nothing for each node.
func (m *Match) Fits(node volume.NodeID) bool { return m.matcher.Fits(m.plan.state, node) }

// Check returns nil if a node is feasible, and otherwise a [*volume.Refusal].
func (m *Match) Check(node volume.NodeID) error { return m.current().Check(node) }
