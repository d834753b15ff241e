package sched

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/volume"
)

// place commits a task to a node, together with the stops that make room for it. It does nothing if there is no node.
func (s *Scheduler) place(ctx context.Context, e *entry) error {
	base := feasibility.NewPlan(s.store.View()).Mounting()
	for node, victims := range s.choices(e, base.Match(e.Alloc)) {
		// A stop can also rule a node out, as when the victim's volume had the slot that the task was to share.
		plan := base.Fork()
		if addPlacement(plan, e.Alloc, node, victims) != nil {
			continue
		}
		if _, err := s.commit(ctx, plan.Commands()...); err != nil {
			return err
		}
		e.node = node
		for _, victim := range victims {
			s.tasks[victim].stopping = true
		}
		break
	}
	return nil
}

func addPlacement(plan *feasibility.Plan, alloc claims.Alloc, node volume.NodeID, victims []volume.AllocID) error {
	for _, victim := range victims {
		if err := plan.Stop(victim); err != nil {
			return err
		}
	}
	return plan.Place(alloc, node)
}

// choices yields nodes, each with the tasks to stop there: the best that has room, and then the cheapest to make room on.
func (s *Scheduler) choices(e *entry, match *feasibility.Match) iter.Seq2[volume.NodeID, []volume.AllocID] {
	cost := func(id volume.AllocID) (price uint32, mayStop bool) {
		if other := s.tasks[id]; other != nil && e.mayEvict(other) {
			return 1 + other.Priority, true
		}
		return 0, false
	}
	return func(yield func(volume.NodeID, []volume.AllocID) bool) {
		if best := s.bestNode(e, match); best != "" && !yield(best, nil) {
			return
		}
		for eviction := range match.Evictions(cost) {
			if victims, enough := s.freeCPU(e, eviction); enough && !yield(eviction.Node, victims) {
				return
			}
		}
	}
}

func (e *entry) mayEvict(other *entry) bool { return !other.stopping && other.Priority < e.Priority }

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

// freeCPU adds to the tasks that are in the way of the volumes any that must go for their CPU.
func (s *Scheduler) freeCPU(e *entry, eviction feasibility.Eviction) (victims []volume.AllocID, enough bool) {
	victims = eviction.Stop
	stays := func(other *entry) bool { return !other.stopping && !slices.Contains(victims, other.ID) }
	fits := func() bool { return s.cpuOn(eviction.Node, stays)+e.CPU <= NodeCPU }
	for _, other := range slices.Backward(s.byPriority()) {
		if other.node == eviction.Node && e.mayEvict(other) && stays(other) && !fits() {
			victims = append(victims, other.ID)
		}
	}
	return victims, fits()
}

// finishEvictions stops the least important tasks of a node that is promised more CPU than it has. A restart
// can leave a node so, since the store keeps no stop of a task that has no volumes.
func (s *Scheduler) finishEvictions(ctx context.Context) error {
	for _, e := range slices.Backward(s.byPriority()) {
		if e.node == "" || e.stopping || s.Fits(0, e.node) {
			continue
		}
		if err := s.Stop(ctx, e.ID); err != nil {
			return err
		}
	}
	return nil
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
