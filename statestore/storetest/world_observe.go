package storetest

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// observe tells and judges what the scheduler has committed since the last look. It reads that from
// the store, so it makes no difference how the scheduler commits.
func (w *world) observe() {
	before, after := w.seen, w.view()
	if before == after {
		return
	}
	w.seen = after
	if deeds := deedsBetween(before, after); len(deeds) > 0 {
		w.tellDeed("%s", commas(deeds))
	}
	for _, difference := range statestore.Diff(before, after) {
		if alloc, exists := difference.After.Alloc(); exists && !slices.Contains(w.rivals, alloc.ID) {
			w.notePlaced(alloc, before)
		}
		if node, exists := difference.After.Node(); exists && node.Fenced && w.whole && !w.off[node.ID] {
			w.fail(fencesFalsely, "%s is not off, and may still be writing", node.ID)
		}
	}
	for _, t := range w.tasks {
		w.noteEnding(t)
	}
}

func (w *world) notePlaced(alloc statestore.AllocInfo, before *statestore.View) {
	_, wasPlaced := before.Alloc(alloc.ID)
	switch t := w.task(alloc.ID); {
	case t == nil, t.stage == exited && !wasPlaced:
		w.fail(placesStranger, "nobody wants %s to run", alloc.ID)
	case !t.alloc.Equal(alloc.Alloc):
		w.fail(placesStranger, "that is not the replica, or those are not the requests, of %s", alloc.ID)
	case t.stage == pending, t.stage == placed:
		t.stage, t.node = placed, alloc.Node
		for _, claim := range alloc.Claims {
			if _, existed := before.Volume(claim.Volume.Key); !existed {
				w.ledger.noteMade(t, claim)
			}
		}
	}
}

// noteEnding follows a task whose claims the scheduler has stopped or released. If the task was
// wanted, that is an eviction, and it gets a successor.
func (w *world) noteEnding(t *task) {
	if t.stage == exited || len(t.alloc.Requests) == 0 || t.stage == pending && !w.seen.Ended(t.alloc.ID) {
		return
	}
	own := w.seen.ClaimsOfAlloc(t.alloc.ID)
	usable := where(own, func(c claims.Claim) bool {
		return c.Node == t.node && (c.Phase == claims.Granted || c.Phase == claims.Stopping)
	})
	if t.stage == running && len(usable) < len(t.alloc.Requests) {
		w.fail(releasesEarly, "%s has not exited, and may still be writing", t.alloc.ID)
	}
	if slices.ContainsFunc(own, func(c claims.Claim) bool { return c.Phase.Live() }) {
		return
	}
	if t.stage != running {
		t.stage = exited
	}
	w.replace(t)
}

// deedsBetween says what a scheduler must have done to turn one view into another. It leaves out what
// only follows from that, such as a grant.
func deedsBetween(before, after *statestore.View) []string {
	var first, placements []string
	for _, d := range statestore.Diff(before, after) {
		var phrase string
		switch d.Kind {
		case statestore.AllocRow:
			was, _ := d.Before.Alloc()
			is, exists := d.After.Alloc()
			if exists && was.Node != is.Node {
				placements = append(placements, fmt.Sprintf("places %s on %s", is.ID, is.Node))
				continue
			}
			phrase = allocDeed(was, is, after)
		case statestore.EndedRow:
			if id, ended := d.After.Ended(); ended && len(before.ClaimsOfAlloc(id)) == 0 {
				phrase = fmt.Sprintf("places and ends %s", id)
			}
		default:
			phrase = otherDeed(d)
		}
		if phrase != "" {
			first = appendNew(first, phrase)
		}
	}
	return append(first, placements...)
}

// allocDeed describes a change to an alloc that had claims. It is given a zero alloc if none are left.
func allocDeed(was, is statestore.AllocInfo, after *statestore.View) string {
	gained := func(quality func(claims.Claim) bool) bool {
		return slices.ContainsFunc(is.Claims, quality) && !slices.ContainsFunc(was.Claims, quality)
	}
	switch {
	case is.ID == "" && !after.Ended(was.ID):
		return "forgets " + string(was.ID)
	case is.ID == "", gained(func(c claims.Claim) bool { return c.Phase == claims.Releasing }):
		return "releases " + string(was.ID)
	case gained(func(c claims.Claim) bool { return c.Phase == claims.Stopping }):
		return "stops " + string(was.ID)
	case gained(func(c claims.Claim) bool { return c.Mount != claims.Unmanaged }):
		return "mounts " + string(was.ID)
	}
	return ""
}

func otherDeed(d statestore.Difference) string {
	gone := d.After == statestore.Row{}
	if pin, was := d.Before.Pin(); was && gone {
		return "unpins " + pin.Replica.String()
	}
	if owned, was := d.Before.StaticOwner(); was && gone {
		return "disowns " + owned.Volume.String()
	}
	if node, is := d.After.Node(); is && node.Fenced {
		return "fences " + string(node.ID)
	}
	was, wasVolume := d.Before.Volume()
	is, _ := d.After.Volume()
	switch {
	case !wasVolume:
		return ""
	case gone:
		return "drops the record of " + nameOf(was)
	case is.Status.State == volume.Deleting && was.Status.State != volume.Deleting:
		return "deletes " + nameOf(was)
	case is.Status.DeleteWhenIdle && !was.Status.DeleteWhenIdle:
		return "has " + nameOf(was) + " deleted when idle"
	case is.Status.Owner == claims.Replica{} && is.Status.Owner != was.Status.Owner:
		return "disowns " + nameOf(was)
	}
	return ""
}

// nameOf names a volume in a story. An ID that a template has derived would mean nothing to the reader.
func nameOf(v volume.Volume) string {
	if v.Spec.Labels[scratchLabel] != "" {
		return fmt.Sprintf("scratch-%.4s", v.Spec.ID)
	}
	if v.Spec.Kind == volume.Host {
		return volume.Ref{Node: v.Spec.Node, Name: v.Spec.Name}.String()
	}
	return v.Spec.Key().String()
}
