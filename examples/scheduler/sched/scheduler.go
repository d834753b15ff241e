// Package sched is a small scheduler. It counts CPU, spreads each job over the nodes, and evicts for
// priority. It leaves volumes to berth. The tests in examples/proptest run it through the test kit.
package sched

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// NodeCPU is how many CPUs each node has.
const NodeCPU = 4

// Task is an alloc, with what berth does not know about it.
type Task struct {
	claims.Alloc
	CPU      int
	Priority uint32
}

// Agents runs tasks on nodes. Each call may be repeated.
type Agents interface {
	Start(volume.AllocID, volume.NodeID)
	// Stop asks a task to exit, or never to start. [Scheduler.Release] is to be called once that is so.
	Stop(volume.AllocID)
}

// Scheduler is not safe for concurrent use.
type Scheduler struct {
	store  *statestore.Store
	commit statestore.CommitFunc
	agents Agents
	tasks  map[volume.AllocID]*entry
}

// entry is a task that has not been released. It changes only after the commit that says the same.
type entry struct {
	Task
	node              volume.NodeID // empty until it is placed
	started, stopping bool
}

// New returns a scheduler that knows of no tasks. Commit is usually the store's Commit method.
func New(store *statestore.Store, commit statestore.CommitFunc, agents Agents) *Scheduler {
	return &Scheduler{store: store, commit: commit, agents: agents, tasks: map[volume.AllocID]*entry{}}
}

// Add tells the scheduler of a task, unless it knows of it. After a restart, add every task again, with the
// node that it runs on if it does. The store remembers the rest.
func (s *Scheduler) Add(task Task, runsOn volume.NodeID) {
	if s.tasks[task.ID] != nil {
		return
	}
	e := &entry{Task: task, node: runsOn, started: runsOn != ""}
	for _, claim := range s.store.View().ClaimsOfAlloc(task.ID) {
		e.node, e.stopping = claim.Node, !claim.Phase.Live()
	}
	s.tasks[task.ID] = e
}

// Stop begins the end of a task. A successor can be placed at once, and starts after [Scheduler.Release].
func (s *Scheduler) Stop(ctx context.Context, id volume.AllocID) error {
	_, err := s.commit(ctx, statestore.Stop{Alloc: id})
	if e := s.tasks[id]; err == nil && e != nil {
		e.stopping = true
	}
	return err
}

// Release frees the CPU and the volumes of a task whose processes are gone, or that will never start.
func (s *Scheduler) Release(ctx context.Context, id volume.AllocID) error {
	_, err := s.commit(ctx, statestore.Release{Alloc: id})
	if err == nil {
		delete(s.tasks, id)
	}
	return err
}

// Schedule places what it can, the highest priority first, and then starts and stops tasks. Call it
// whenever a task or the store has changed, and again after an error: a commit may have lost a race.
func (s *Scheduler) Schedule(ctx context.Context) error {
	if err := s.finishEvictions(ctx); err != nil {
		return err
	}
	for _, e := range s.byPriority() {
		var err error
		switch {
		case e.started || e.stopping:
		case e.node == "":
			err = s.place(ctx, e)
		case s.store.View().Node(e.node).Status != fingerprint.Ready:
			err = s.Stop(ctx, e.ID)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range s.byPriority() {
		if e.stopping {
			s.agents.Stop(e.ID)
		} else if s.mayStart(e) {
			s.agents.Start(e.ID, e.node)
			e.started = true
		}
	}
	return nil
}

// mayStart treats CPU as berth treats a volume: a task that is stopping can be succeeded, but has it until it exits.
func (s *Scheduler) mayStart(e *entry) bool {
	inUse := s.cpuOn(e.node, func(other *entry) bool { return other.started })
	return e.node != "" && !e.started && inUse+e.CPU <= NodeCPU && s.store.View().MayStart(e.Alloc)
}

// Fits reports whether a node has that much CPU that is promised to no task.
func (s *Scheduler) Fits(cpu int, node volume.NodeID) bool {
	return s.cpuOn(node, func(e *entry) bool { return !e.stopping })+cpu <= NodeCPU
}

func (s *Scheduler) cpuOn(node volume.NodeID, counts func(*entry) bool) (cpu int) {
	for _, e := range s.tasks {
		if e.node == node && counts(e) {
			cpu += e.CPU
		}
	}
	return cpu
}

func (s *Scheduler) byPriority() []*entry {
	return slices.SortedFunc(maps.Values(s.tasks), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
	})
}
