package storetest

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/volume"
)

// judgeTasks blames a scheduler that has settled for any work that it has left undone.
func (w *world) judgeTasks() {
	view := w.view()
	for _, t := range w.tasks {
		switch id := t.alloc.ID; {
		case t.stage == exited && w.needsRelease(t):
			w.fail(leaks, "%s has exited, and its claim on %s is never released", id, w.nameOfRef(view.ClaimsOfAlloc(id)[0].Volume))
		case t.state() == Ended && w.needsRelease(t):
			w.fail(leaks, "%s is no longer to start, and is never released", id)
		case t.state() == Unwanted:
			w.fail(leaks, "%s is unwanted, and is never stopped", id)
		}
	}
	for _, t := range w.tasks {
		switch {
		case t.stage == pending:
			w.requireNoPlaceFor(t)
		case t.stage == placed && view.CanStart(t.alloc.ID) && !w.mayWaitForRoom(t.node):
			w.fail(leavesIdle, "%s can start, and is never started", t.alloc.ID)
		}
	}
}

func (w *world) needsRelease(t *task) bool {
	return slices.ContainsFunc(w.view().ClaimsOfAlloc(t.alloc.ID), func(c claims.Claim) bool { return c.Phase != claims.Releasing })
}

// mayWaitForRoom reports whether a task on the node could be waiting for the scheduler's own resources,
// which another has yet to give up.
func (w *world) mayWaitForRoom(node volume.NodeID) bool {
	return w.scheduler.Fits != nil && slices.ContainsFunc(w.tasks, func(t *task) bool { return t.node == node && t.state() == Stopping })
}

func (w *world) requireNoPlaceFor(t *task) {
	nodes := slices.Sorted(feasibility.NewPlan(w.view()).Match(t.alloc).Nodes())
	// The store keeps nothing of an alloc with no requests, so the scheduler may have placed it unseen.
	if len(t.alloc.Requests) == 0 && slices.ContainsFunc(nodes, w.mayWaitForRoom) {
		return
	}
	for _, node := range nodes {
		if w.fits(t, node) {
			w.fail(leavesUnplaced, "%s is never placed, though it fits on %s", t.alloc.ID, node)
		}
		w.ruledOut = true
	}
}

func (w *world) fits(t *task, node volume.NodeID) (fits bool) {
	if w.scheduler.Fits == nil {
		return true
	}
	w.require(guarded(func() error {
		fits = w.scheduler.Fits(t.public(), node)
		return nil
	}))
	return fits
}

func (w *world) nameOfRef(ref volume.Ref) string {
	if v, found := w.view().Volume(ref.Key); found {
		return nameOf(v.Volume)
	}
	return ref.String()
}
