package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/claims"
)

// Perform takes a host volume's create, adopt, expand or delete step, and announces the report if
// that changed. It is idempotent, and a step that a later one has overtaken changes nothing.
//
// Where a retry cannot help, the error is a final [*claims.Failure]: a plugin's refusal of a create,
// with its own message, is one. A time-out and a failed delete are worth retrying.
func (n *Node) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	if err := n.validateStep(step); err != nil {
		return claims.Outcome{}, err
	}
	var outcome claims.Outcome
	want := recordOf(step, n.config.VolumesDir)
	err := n.whileOpen(func() error {
		failed := n.inTurn(ctx, slotOf(want.ID), want.Name, func() (err error) {
			outcome, err = n.perform(ctx, step.Token.Kind, want)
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

func (n *Node) perform(ctx context.Context, kind claims.StepKind, want record) (claims.Outcome, error) {
	old, _ := n.entry(slotOf(want.ID))
	switch {
	case old.unreadable:
		return claims.Outcome{}, errors.New(old.problem.Error())
	case old.overtakes(want, kind):
		return claims.Outcome{}, errLate
	case kind == claims.Delete:
		return claims.Outcome{}, n.destroy(ctx, old.record, want)
	}
	if err := want.validate(); err != nil {
		return claims.Outcome{}, err
	}
	own, err := n.admit(old.record, want)
	if err != nil {
		return claims.Outcome{}, err
	}
	want.VolumesDir = cmp.Or(own.VolumesDir, want.VolumesDir)
	switch {
	case kind == claims.Adopt:
		return claims.Outcome{Path: want.Path}, n.adopt(ctx, own, want)
	case !own.unfinished() && (own.Incarnation == want.Incarnation || want.unfinished()):
		return n.grow(ctx, old, want)
	case !want.unfinished():
		// The store knows a path that the node has no record of. Creating could replace lost data.
		if err := n.adopt(ctx, own, want); err != nil {
			return claims.Outcome{}, err
		}
		adopted, _ := n.entry(slotOf(want.ID))
		return n.grow(ctx, adopted, want)
	case want.Plugin == Mkdir:
		var outcome claims.Outcome
		err := n.inTurn(ctx, newPaths, "", func() (err error) {
			outcome, err = n.create(ctx, want)
			return err
		})
		return outcome, err
	}
	return n.create(ctx, want)
}

// create makes a volume that has no path yet.
func (n *Node) create(ctx context.Context, want record) (claims.Outcome, error) {
	if err := n.put(entry{record: want}); err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := n.callCreate(ctx, want)
	if err != nil {
		return outcome, n.leaveOut(want, err)
	}
	want.Path = outcome.Path
	return outcome, n.put(entry{record: want, present: true})
}

// adopt records a volume that exists. If it fails, an earlier record stays as it was.
func (n *Node) adopt(ctx context.Context, own, want record) error {
	found, err := n.find(ctx, want)
	if err != nil {
		return err
	}
	if own.madeHere() && own.sameToPlugin(want) && own.isAt(want.Path) {
		want.Reclaimed, want.Parameters = true, own.Parameters
	}
	return n.inTurn(ctx, newPaths, "", func() error {
		if err := n.requireFree(ctx, want.ID, want.Path, found.is); err != nil {
			return err
		}
		return n.put(entry{record: want, present: true})
	})
}

// grow repeats create for a volume that has been made. If that fails, it stays at its old size.
func (n *Node) grow(ctx context.Context, old entry, want record) (claims.Outcome, error) {
	want.Path, want.Parameters, want.Adopted, want.Reclaimed = old.Path, old.Parameters, old.Adopted, old.Reclaimed
	if want.onlyChecked() {
		if _, err := n.find(ctx, want); ctx.Err() != nil {
			return claims.Outcome{}, ctx.Err()
		} else if err != nil {
			return claims.Outcome{}, n.leaveOut(old.record, err)
		}
	}
	if want.Plugin == Mkdir || want.Plugin == "" {
		return claims.Outcome{Path: want.Path}, n.put(entry{record: want, present: true})
	}
	if !want.madeHere() {
		return claims.Outcome{}, final("plugin %s did not make %q on this node, and would make new storage rather than grow it", want.Plugin, want.Path)
	}

	growing := old
	growing.Serial, growing.Growth = want.Serial, want.Capacity
	if err := n.put(growing); err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := n.callCreate(ctx, want)
	if isFinal(err) {
		growing.Growth = old.Growth
		return claims.Outcome{}, cmp.Or(n.put(growing), err)
	} else if err != nil {
		return claims.Outcome{}, err
	}
	return outcome, n.put(entry{record: want, present: true})
}

// onlyChecked reports whether repeating create could turn lost data into an empty directory.
func (r record) onlyChecked() bool { return r.Adopted || r.Plugin == Mkdir }
