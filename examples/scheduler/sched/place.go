package sched

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/volume"
)

// place commits a task to a node, together with the stops that make room for it. It does nothing if there is no node.
func (s *Scheduler) place(ctx context.Context, e *entry) error {
	plan := feasibility.NewPlan(s.store.View()).Mounting()
	match := plan.Match(e.Alloc)
	node := s.bestNode(e, match)
	var victims []volume.AllocID
	if node == "" {
		node, victims = s.makeRoom(e, match)
	}
	if node == "" {
		return nil
	}
	for _, victim := range victims {
		if err := plan.Stop(victim); err != nil {
			return err
		}
	}
	if err := plan.Place(e.Alloc, node); err != nil {
		return err
	}
	if _, err := s.commit(ctx, plan.Commands()...); err != nil {
		return err
	}
	e.node = node
	for _, victim := range victims {
		s.tasks[victim].stopping = true
	}
	return nil
}

// bestNode weighs berth's score, which is at most 1, against the job's tasks that a node has already.
func (s *Scheduler) bestNode(e *entry, match *feasibility.Match) (best volume.NodeID) {
	siblings := map[volume.NodeID]float64{}
	for _, other := range s.tasks {
		if other.Namespace == e.Namespace && other.Job == e.Job && !other.stopping {
			siblings[other.node]++
		}
	}
	var bestScore float64
	for _, node := range slices.Sorted(match.Nodes()) {
		score := match.Score(node) + 1/(1+siblings[node])
		if score > bestScore && s.Fits(e.CPU, node) {
			best, bestScore = node, score
		}
	}
	return best
}

// makeRoom finds tasks of lower priority to stop. berth says which are in the way of the volumes, on
// the cheapest node first. Any more that must go are for their CPU.
func (s *Scheduler) makeRoom(e *entry, match *feasibility.Match) (volume.NodeID, []volume.AllocID) {
	mayEvict := func(other *entry) bool { return other != nil && !other.stopping && other.Priority < e.Priority }
	cost := func(id volume.AllocID) (price uint32, mayStop bool) {
		if !mayEvict(s.tasks[id]) {
			return 0, false
		}
		return 1 + s.tasks[id].Priority, true
	}
	for eviction := range match.Evictions(cost) {
		victims := eviction.Stop
		stays := func(other *entry) bool { return !other.stopping && !slices.Contains(victims, other.ID) }
		fits := func() bool { return s.cpuOn(eviction.Node, stays)+e.CPU <= NodeCPU }
		for _, other := range slices.Backward(s.byPriority()) {
			if other.node == eviction.Node && mayEvict(other) && stays(other) && !fits() {
				victims = append(victims, other.ID)
			}
		}
		if fits() {
			return eviction.Node, victims
		}
	}
	return "", nil
}

// WhyUnplaced says, after [Scheduler.Schedule], what keeps a task from every node. It returns nil if the task has a node.
func (s *Scheduler) WhyUnplaced(id volume.AllocID) error {
	e := s.tasks[id]
	if e == nil {
		return fmt.Errorf("there is no task %s", id)
	}
	if e.node != "" {
		return nil
	}
	why := feasibility.NewPlan(s.store.View()).Match(e.Alloc).Explain()
	if why.Feasible > 0 {
		return fmt.Errorf("CPU is short: it needs %d, which is not free on any of the %d nodes that its volumes allow", e.CPU, why.Feasible)
	}
	return why
}
