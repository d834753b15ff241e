package feasibility

import (
	"slices"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/volume"
)

// The cheapest way to free several slots, where allocs share volumes, is NP-hard to find. So the search is
// branch and bound. It stops the allocs that look cheapest on a draft, asks the admission rule what is in
// the way next, and goes back to try others only while those could be cheaper and its allowance lasts.

// searchAllowance bounds the stops that one node's search may try and the allocs that it may weigh, after
// its first attempt. It counts work and not time, so the answer is the same on any machine.
const searchAllowance = 20_000

// workOfStop is how many allocs can be weighed in the time that it takes to stop one on a draft.
const workOfStop = 20

// evictor is what the searches of all nodes share.
type evictor struct {
	cost   Cost
	prices map[volume.AllocID]price // so that your program is asked once
	start  *trial
}

type price struct {
	amount  uint32
	mayStop bool
}

func newEvictor(m *Match, cost Cost) *evictor {
	s := m.plan.share()
	return &evictor{cost: cost, prices: map[volume.AllocID]price{}, start: &trial{state: s, obstacles: m.matcher.ObstaclesOn(s)}}
}

func (e *evictor) priceOf(id volume.AllocID) price {
	if e.cost == nil {
		return price{1, true}
	}
	p, known := e.prices[id]
	if !known {
		p.amount, p.mayStop = e.cost(id)
		e.prices[id] = p
	}
	return p
}

// trial is the plan after some stops.
type trial struct {
	previous  *trial
	stopped   []volume.AllocID // since the previous one
	price     uint64           // of all its stops
	state     *state.State
	obstacles *admit.Obstacles
	// attempts has the first attempt at each obstacle that nodes share, so that it is made once.
	attempts map[*admit.Obstacle]*attempt
}

// attempt is a proposal for an obstacle, with the trial that follows from it once that is needed.
type attempt struct {
	proposal
	next *trial
}

func (e *evictor) stop(t *trial, allocs []volume.AllocID) *trial {
	next := &trial{previous: t, stopped: allocs, price: t.price}
	draft := t.state.Draft(t.state.Index(), nil)
	for _, id := range allocs {
		_ = transition.Run(draft, func(d *transition.Draft) error { return d.Stop(id) }) // it refuses only a bad ID
		next.price += uint64(e.priceOf(id).amount)
	}
	next.state = draft.Finish()
	next.obstacles = t.obstacles.Matcher.ObstaclesOn(next.state)
	return next
}

func (t *trial) allStopped() (allocs []volume.AllocID) {
	for ; t != nil; t = t.previous {
		allocs = append(allocs, t.stopped...)
	}
	slices.Sort(allocs)
	return allocs
}

func (e *evictor) attempt(t *trial, obstacle *admit.Obstacle, spared []volume.AllocID) *attempt {
	if !obstacle.Shared || len(spared) > 0 {
		return &attempt{proposal: e.propose(obstacle, spared)}
	}
	if t.attempts == nil {
		t.attempts = map[*admit.Obstacle]*attempt{}
	}
	if t.attempts[obstacle] == nil {
		t.attempts[obstacle] = &attempt{proposal: e.propose(obstacle, nil)}
	}
	return t.attempts[obstacle]
}

func (e *evictor) carryOut(t *trial, a *attempt) *trial {
	if a.next == nil {
		a.next = e.stop(t, a.victims)
	}
	return a.next
}

// floor returns a lower bound on the price of an eviction on a node, or false if none can help. It makes
// no stop that is for this node alone.
func (e *evictor) floor(node volume.NodeID) (uint64, bool) {
	for t := e.start; ; {
		obstacle := t.obstacles.At(node)
		if obstacle == nil {
			return t.price, true
		}
		a := e.attempt(t, obstacle, nil)
		if !obstacle.Shared || !a.forced {
			return t.price + a.floor, len(a.victims) > 0
		}
		t = e.carryOut(t, a)
	}
}

// nodeSearch looks for the cheapest eviction on one node.
type nodeSearch struct {
	*evictor
	node volume.NodeID
	best *trial
	// deadEnd is the first trial that had an obstacle which nothing could lift.
	deadEnd   *trial
	hopeless  bool
	allowance int
	cutShort  bool
}

func (e *evictor) search(node volume.NodeID) *nodeSearch {
	s := &nodeSearch{evictor: e, node: node, allowance: searchAllowance}
	s.explore(e.start, nil)
	return s
}

// explore looks for evictions that go on from a trial, and stop none of the spared allocs.
func (s *nodeSearch) explore(t *trial, spared []volume.AllocID) {
	obstacle := t.obstacles.At(s.node)
	if obstacle == nil {
		if s.couldImprove(t.price) {
			s.best = t
		}
		return
	}
	a := s.attempt(t, obstacle, spared)
	if len(spared) > 0 {
		s.allowance -= a.work + workOfStop*len(a.victims)
	}
	if len(a.victims) == 0 {
		s.noteDeadEnd(t, len(spared) == 0 && !obstacle.Overfull)
		return
	}
	floor := t.price + a.floor
	if s.couldImprove(floor) {
		s.explore(s.carryOut(t, a), spared)
	}
	if !a.forced {
		s.exploreOthers(t, spared, a.victims, floor)
	}
}

// exploreOthers covers every eviction that leaves out one of the victims, by the first that it leaves out.
func (s *nodeSearch) exploreOthers(t *trial, spared, victims []volume.AllocID, floor uint64) {
	for i, victim := range victims {
		switch {
		case s.hopeless, !s.couldImprove(floor):
			return
		case s.allowance <= 0:
			s.cutShort = true
			return
		case i > 0:
			t = s.stop(t, victims[i-1:i])
			s.allowance -= workOfStop
		}
		s.explore(t, append(slices.Clip(spared), victim))
	}
}

func (s *nodeSearch) couldImprove(price uint64) bool { return s.best == nil || price < s.best.price }

func (s *nodeSearch) noteDeadEnd(t *trial, isFinal bool) {
	if s.deadEnd == nil {
		s.deadEnd = t
	}
	s.hopeless = s.hopeless || isFinal
}

// eviction returns the best that was found, less any member that it can do without.
func (s *nodeSearch) eviction() Eviction {
	allocs := s.best.allStopped()
	// The cheapest set can spare only what costs nothing.
	mayHaveSpare := s.cutShort || slices.ContainsFunc(allocs, func(id volume.AllocID) bool { return s.priceOf(id).amount == 0 })
	for mayHaveSpare {
		needed := s.neededOf(s.start, allocs)
		mayHaveSpare = len(needed) < len(allocs)
		allocs = needed
	}
	eviction := Eviction{Node: s.node, Stop: allocs, CutShort: s.cutShort}
	for _, id := range allocs {
		eviction.Price += uint64(s.priceOf(id).amount)
	}
	return eviction
}

// neededOf returns those of the allocs that a trial needs stopped, given that all together are enough.
// By halving, it makes O(n log n) stops.
func (s *nodeSearch) neededOf(t *trial, allocs []volume.AllocID) []volume.AllocID {
	if t.obstacles.Matcher.Fits(t.state, s.node) {
		return nil
	}
	if len(allocs) == 1 {
		return allocs
	}
	first, second := allocs[:len(allocs)/2], allocs[len(allocs)/2:]
	first = s.neededOf(s.stop(t, second), first)
	second = s.neededOf(s.stop(t, first), second)
	return slices.Concat(first, second)
}
