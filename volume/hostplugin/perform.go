package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Perform takes a host volume's create, adopt, expand or delete step, and announces the report if
// that changed. It is idempotent, and a step that a later one has overtaken changes nothing.
//
// Where a retry cannot help, the error is a final [*claims.Failure]: a plugin's refusal of a create,
// with its own message, is one. A time-out and a failed delete are worth retrying. Report every failure
// to the store, and retry with the step as it is then listed.
func (n *Node) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	if err := n.validateStep(step); err != nil {
		return claims.Outcome{}, err
	}
	var outcome claims.Outcome
	want := recordOf(step, n.config.VolumesDir)
	err := n.whileOpen(func() error {
		failed := n.inTurn(ctx, slotOf(want.ID), want.Name, func() (err error) {
			outcome, err = n.perform(ctx, step, want)
			return err
		})
		err := n.announce(ctx, false)
		if err != nil && isFinal(failed) {
			return fmt.Errorf("%s; %w", failed.Error(), err) // not final, or the report would stay unsent
		}
		return cmp.Or(failed, err)
	})
	if isFinal(err) {
		return claims.Outcome{}, final("%v", err)
	} else if err != nil {
		return claims.Outcome{}, err
	}
	return outcome, nil
}

func (n *Node) perform(ctx context.Context, step claims.Step, want record) (claims.Outcome, error) {
	kind := step.Token.Kind
	if e, _ := n.entry(slotOf(want.ID)); e.unreadable {
		n.restore(ctx, slotOf(want.ID)) // the file may have been repaired or removed
	}
	old, _ := n.entry(slotOf(want.ID))
	if old.unreadable && !replaces(step, old) {
		return claims.Outcome{}, old.problem
	}
	if old.overtakes(want, kind) {
		return claims.Outcome{}, errLate
	}
	if err := n.requireStillDue(step, old.record); err != nil {
		return claims.Outcome{}, err
	}
	if err := n.awaitStray(ctx, slotOf(want.ID)); err != nil {
		return claims.Outcome{}, err
	}
	if kind == claims.Delete {
		return claims.Outcome{}, n.destroy(ctx, old.record, want)
	}
	if err := want.validate(kind); err != nil {
		return claims.Outcome{}, err
	}
	own, err := n.admit(old.record, want)
	if err != nil {
		return claims.Outcome{}, err
	}
	want.VolumesDir = cmp.Or(own.VolumesDir, want.VolumesDir)
	switch {
	case kind == claims.Adopt:
		return claims.Outcome{Path: want.Path}, n.adopt(ctx, step, own, want)
	case !own.unfinished() && (own.Incarnation == want.Incarnation || want.unfinished()):
		return n.grow(ctx, old, want)
	case want.unfinished() && hasBeenReady(step):
		return claims.Outcome{}, errMadeBefore
	case want.unfinished():
		return n.create(ctx, own, want)
	}
	// The store knows a path that the node has no record of. Creating could replace lost data.
	if err := n.adopt(ctx, step, own, want); err != nil {
		return claims.Outcome{}, err
	}
	adopted, _ := n.entry(slotOf(want.ID))
	return n.grow(ctx, adopted, want)
}

// errMadeBefore refuses a create that could only put an empty volume in the place of one that was in use.
var errMadeBefore = final("it was made before, and the node has lost its record: move it to where its data is, or delete it")

// hasBeenReady reports whether allocs may have written a step's volume. They can while its create is still
// due, since the node's report alone makes it ready.
func hasBeenReady(step claims.Step) bool {
	state := step.Volume.Status.State
	return state == volume.Ready || state == volume.Unavailable
}

// replaces reports whether a step may go on although the volume's record cannot be read. Only a recovery
// may, and only past a record that no release could read.
func replaces(step claims.Step, unreadable entry) bool {
	return step.Token.Kind == claims.Adopt && wasHere(step) && errors.Is(unreadable.problem, errCorrupt)
}
