package storetest

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// task is an alloc as the world knows it.
type task struct {
	job   *storyJob
	alloc claims.Alloc
	// node is where it is placed or has run.
	node     volume.NodeID
	stage    stage
	ran      bool
	unwanted bool
	stopped  bool
}

type stage uint8

const (
	pending stage = iota
	placed        // has claims; a task with no requests is never in this stage
	running
	exited // or will never start
)

func (t *task) active() bool { return t.stage == placed || t.stage == running }

func (t *task) state() TaskState {
	switch {
	case t.stage == exited, t.stage != running && t.unwanted:
		return Ended
	case t.stage != running:
		return Wanted
	case t.stopped:
		return Stopping
	case t.unwanted:
		return Unwanted
	}
	return Running
}

func (t *task) public() Task {
	public := Task{Alloc: t.alloc.Normalized(), Size: t.job.size, Priority: t.job.priority, State: t.state()}
	if t.ran {
		public.Node = t.node
	}
	return public
}

// task returns nil for an alloc that is no job's.
func (w *world) task(id volume.AllocID) *task {
	if i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.alloc.ID == id }); i >= 0 {
		return w.tasks[i]
	}
	return nil
}

// want adds a pending task for one of a job's replicas.
func (w *world) want(job *storyJob, index int) *task {
	earlier := where(w.tasks, func(t *task) bool { return t.job == job && t.alloc.Index == index })
	t := &task{job: job, alloc: job.alloc}
	t.alloc.ID = volume.AllocID(fmt.Sprintf("%s%d.v%d", job.alloc.Job, index, len(earlier)+1))
	t.alloc.Index = index
	w.tasks = append(w.tasks, t)
	return t
}

// replace gives a task a successor, unless it is unwanted already.
func (w *world) replace(t *task) {
	if !t.unwanted {
		t.unwanted = true
		successor := w.want(t.job, t.alloc.Index)
		w.tellConsequence("%s is to replace %s", successor.alloc.ID, t.alloc.ID)
	}
}

// start is the scheduler's start of a task.
func (w *world) start(id volume.AllocID, node volume.NodeID) {
	w.observe()
	t := w.task(id)
	if t != nil && t.stage == running && t.node == node {
		return
	}
	if t != nil && t.node != node {
		w.tellDeed("starts %s on %s", id, node)
	} else {
		w.tellDeed("starts %s", id)
	}
	w.requireStartable(id, node)
	t.stage, t.node, t.ran = running, node, true
	w.started = true
	if w.whole {
		w.useVolumes(t)
	}
}

func (w *world) requireStartable(id volume.AllocID, node volume.NodeID) {
	t := w.task(id)
	_, exists := w.machines[node]
	if waits := w.view().WaitsFor(id); len(waits) > 0 {
		w.fail(startsEarly, "its %s", waits[0])
	}
	switch {
	case t == nil, t.stage == pending && len(t.alloc.Requests) > 0:
		w.fail(startsEarly, "it is not placed")
	case t.stage == exited:
		w.fail(startsEarly, "it has ended")
	case t.stage == running:
		w.fail(startsElsewhere, "it runs on %s already", t.node)
	case t.stage == placed && t.node != node:
		w.fail(startsElsewhere, "its claims are on %s", t.node)
	case !exists:
		w.fail(startsElsewhere, "there is no node %q", node)
	case w.off[node]:
		w.fail(startsElsewhere, "%s is off", node)
	}
}

// stop is the scheduler's word to a task that it is to stop.
func (w *world) stop(id volume.AllocID) {
	w.observe()
	t := w.task(id)
	if t == nil || t.state() == Stopping || t.state() == Ended {
		return
	}
	w.tellDeed("tells %s to stop", id)
	t.stopped = true
	if t.stage != running {
		t.stage = exited
	}
	w.replace(t)
}
