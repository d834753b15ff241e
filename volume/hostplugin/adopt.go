package hostplugin

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// wasHere reports whether a step's volume has been at its path on this node before, unlike one that has
// just been registered or moved.
func wasHere(step claims.Step) bool {
	return !step.Volume.Status.Adopted || step.Volume.Status.State == volume.Unavailable
}

// trustOf says how far a step speaks for an operator. Such a word is used once: the repeat of a step that
// has been taken vouches for nothing that has happened since.
func trustOf(step claims.Step, own record) trust {
	switch {
	case step.Token.Kind != claims.Adopt, step.Token.Serial <= own.Serial:
		return trustMark
	case step.AcceptLoss && step.Volume.Status.Incarnation != own.Incarnation:
		return trustAnything
	}
	return trustData
}

// requireStillDue keeps a late repeat from accepting a second loss when the record that would show it to be
// late is gone. The step fails once, with the node's session in the message. The store keeps a failure only
// for a step that is due, so one that comes back with that message was due after the node was opened.
func (n *Node) requireStillDue(step claims.Step, old record) error {
	recorded := old.Phase == live
	if !step.AcceptLoss || recorded || strings.Contains(step.Failure.Message, n.session) {
		return nil
	}
	return fmt.Errorf("the node has no record to show that this step is not late, and accepts the loss when it is retried (session %s)", n.session)
}

// adopt records a volume at the path that the store gives. If it fails, an earlier record stays as it was.
func (n *Node) adopt(ctx context.Context, step claims.Step, own, want record) error {
	want = want.inheriting(own)
	samePath := own.isAt(want.Path)
	if !samePath && wasHere(step) {
		want.Mark = mark{Filled: true} // with its record lost, only data shows that it is there
	}
	level := trustOf(step, own)
	adopted, err := n.verify(ctx, want, level)
	switch {
	case level == trustAnything && want.pluginMakes(), isLoss(err) && want.remounts():
		adopted, err = n.reviveIfFree(ctx, want, level)
	case err == nil && want.remounts() && want.Mark.Shape == "":
		// With no mark, files in a bare mount point would pass for the volume.
		adopted, err = n.reviveIfFree(ctx, want, level)
	}
	if err != nil {
		return err
	}
	if samePath && own.Incarnation == want.Incarnation {
		return n.put(adopted)
	}
	return n.putAtNewPath(ctx, adopted)
}

// reviveIfFree keeps a plugin from making or mounting anything over another volume.
func (n *Node) reviveIfFree(ctx context.Context, r record, level trust) (entry, error) {
	found, err := n.look(ctx, r.Path)
	if err != nil {
		return entry{}, err
	}
	err = n.inTurn(ctx, newPaths, "", func() error { return n.requireFree(ctx, r, found) })
	if err != nil {
		return entry{}, err
	}
	revived, _, err := n.revive(ctx, r, level)
	return revived, err
}

// inheriting adds what the node's earlier record, which may be zero, knows of the storage.
func (r record) inheriting(own record) record {
	if own.ID == "" && !r.Adopted && r.Plugin == Mkdir {
		r.VolumesDir = filepath.Dir(r.Path)
	}
	if own.isAt(r.Path) {
		r.Mark = own.Mark
	}
	r.MadeAt = own.MadeAt
	switch {
	case !own.madeHere():
	case own.isAt(r.Path) && own.sameToPlugin(r):
		r.Reclaimed = r.Adopted
		r.Parameters = own.Parameters
		r.Capacity = own.Capacity
		r.Growth = own.Growth
	default:
		r.MadeAt = own.Path
	}
	return r
}
