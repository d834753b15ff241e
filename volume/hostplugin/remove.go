package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/volume"
)

// rememberDeleted is how long a deleted volume's record turns away late repeats of its steps.
const rememberDeleted = time.Hour

var (
	errDeleting     = errors.New("it is being deleted")
	errNeverAdopted = final("the node never adopted it")
)

// adoptedAs reports whether r shows that want's adopt step succeeded.
func (r record) adoptedAs(want record) bool {
	return r.Adopted && r.Incarnation == want.Incarnation && r.isAt(want.Path)
}

// destroy takes a delete step. old is whatever has the volume's slot.
func (n *Node) destroy(ctx context.Context, old, want record) error {
	if old.Phase == deleted && old.ID == want.ID && old.Incarnation == want.Incarnation {
		return nil
	}
	own, err := n.admit(old, want)
	target := want
	if want.Adopted && !own.adoptedAs(want) {
		err = cmp.Or(err, errNeverAdopted)
	} else if own.ID != "" {
		target = own
		target.Incarnation, target.Serial = want.Incarnation, max(own.Serial, want.Serial)
	}
	target.VolumesDir = cmp.Or(own.VolumesDir, want.VolumesDir)

	switch err = cmp.Or(err, target.validate()); {
	case err == nil:
		err = n.destroyStorage(ctx, target)
	case isFinal(err) && old.ID != "" && old.Phase != deleted:
		return nil // the volume was never let onto the node, and what has its ID is another's
	case isFinal(err):
		err = nil // nor was it here, and calling its plugin could hit the volume that has its name
	}
	if err != nil {
		return err
	}
	n.expire()
	return n.put(entry{record: record{
		ID: want.ID, Namespace: want.Namespace, Name: want.Name, Incarnation: want.Incarnation, Serial: target.Serial,
		Phase: deleted, VolumesDir: target.VolumesDir, DeletedAt: time.Now().UTC(),
	}})
}

func (n *Node) destroyStorage(ctx context.Context, r record) error {
	if r.Plugin == "" {
		return nil
	}
	r.Phase = deleting
	if r.unfinished() {
		// Only create can say where the storage is, if there is any.
		if err := n.put(entry{record: r, problem: errDeleting}); err != nil {
			return err
		}
		outcome, err := n.callCreate(ctx, r)
		if err != nil {
			return ctx.Err() // forget the volume, unless it was the caller that stopped the plugin
		}
		r.Path = outcome.Path
	}
	if err := n.put(entry{record: r, problem: errDeleting}); err != nil {
		return err
	}
	p, err := n.plugin(ctx, r.Plugin)
	if err == nil {
		err = p.delete(ctx, r)
	}
	if isFinal(err) {
		err = errors.New(err.Error()) // what stops a delete, such as a busy mount, tends to pass
	}
	if err != nil {
		return n.leaveOut(r, err)
	}
	return nil
}

// expire drops the records of volumes deleted long ago. One that is busy or fails waits for next time.
func (n *Node) expire() {
	expired := func(e entry) bool { return e.Phase == deleted && time.Since(e.DeletedAt) > rememberDeleted }
	for _, s := range n.slotsWhere(expired) {
		done := make(chan struct{})
		if taken, holder := n.take(s, "", done); holder == nil {
			if e, _ := n.entry(s); expired(e) {
				_ = n.drop(s)
			}
			n.giveBack(taken, done)
		}
	}
}

// Forget drops the node's record of the volume with this ID, and leaves its storage alone. It is how
// an operator lets go of an orphan, which the node otherwise restores and reports for ever. Forgetting
// an unknown volume succeeds. A record that cannot be read is kept, and is an error.
func (n *Node) Forget(ctx context.Context, id string) error {
	if err := (volume.Key{ID: id}).Validate(); err != nil {
		return err
	}
	return n.whileOpen(func() error {
		s := slotOf(id)
		err := n.inTurn(ctx, s, "", func() error {
			switch e, _ := n.entry(s); {
			case e.unreadable:
				return e.problem
			case e.ID == id:
				return n.drop(s)
			}
			return nil
		})
		return cmp.Or(err, n.announce(ctx, false))
	})
}
