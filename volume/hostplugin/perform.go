package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
		return n.adopt(own, want)
	case !own.unfinished() && own.Incarnation == want.Incarnation:
		return n.grow(ctx, old, want)
	case !want.unfinished():
		// The store knows a path that the node has no record of. Creating could replace lost data.
		if _, err := n.adopt(own, want); err != nil {
			return claims.Outcome{}, err
		}
		return n.grow(ctx, entry{record: want, present: true}, want)
	}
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

// adopt records a volume that exists.
func (n *Node) adopt(own, want record) (claims.Outcome, error) {
	missing := want.checkExists()
	if missing != nil && own.ID == "" {
		return claims.Outcome{}, missing
	}
	// An earlier record is replaced even if the path is missing. While it was reported, the store
	// would call the volume ready, with the stale copy that a move left here.
	err := n.put(entry{record: want, present: missing == nil, problem: missing})
	return claims.Outcome{Path: want.Path}, cmp.Or(err, missing)
}

// grow repeats create for a volume that has been made. If that fails, it stays at its old size.
func (n *Node) grow(ctx context.Context, old entry, want record) (claims.Outcome, error) {
	want.Path, want.Adopted = old.Path, old.Adopted
	if want.onlyChecked() {
		if err := want.checkExists(); err != nil {
			return claims.Outcome{}, n.leaveOut(old.record, err)
		}
	}
	if want.Plugin == Mkdir || want.Plugin == "" {
		return claims.Outcome{Path: want.Path}, n.put(entry{record: want, present: true})
	}

	growing := old
	growing.Serial, growing.Growth = want.Serial, want.Capacity
	if err := n.put(growing); err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := n.callCreate(ctx, want)
	if err == nil && filepath.Clean(outcome.Path) != filepath.Clean(want.Path) && want.Adopted {
		err = final("plugin %s: create: it answered with %q, but the volume's data is at %q", want.Plugin, outcome.Path, want.Path)
	}
	if isFinal(err) {
		growing.Growth = old.Growth
		return claims.Outcome{}, cmp.Or(n.put(growing), err)
	} else if err != nil {
		return claims.Outcome{}, err
	}
	want.Path = outcome.Path
	return outcome, n.put(entry{record: want, present: true})
}

// onlyChecked reports whether repeating create could turn lost data into an empty directory.
func (r record) onlyChecked() bool { return r.Adopted || r.Plugin == Mkdir }

func (r record) checkExists() error {
	info, err := os.Stat(r.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return final("the path %q does not exist", r.Path)
	case err != nil:
		return final("cannot reach the path %q: %v", r.Path, errors.Unwrap(err))
	case !r.Adopted && r.Plugin == Mkdir && !info.IsDir():
		return final("the path %q is not a directory", r.Path)
	}
	return nil
}
