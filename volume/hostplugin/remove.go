package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// rememberDeleted is how long a deleted volume's record turns away late repeats of its steps.
const rememberDeleted = time.Hour

var (
	errDeleting     = errors.New("it is being deleted: let its delete step finish, or if it has none, have the node forget it")
	errNeverAdopted = final("the node never adopted it")
)

// adoptedAs reports whether r shows that want's adopt step succeeded.
func (r record) adoptedAs(want record) bool {
	return r.Adopted && r.Incarnation == want.Incarnation && r.isAt(want.Path)
}

// destroy takes a delete step. old is whatever has the volume's slot.
func (n *Node) destroy(ctx context.Context, old, want record) error {
	if old.Phase == deleted && !old.Forgotten && old.ID == want.ID && old.Incarnation == want.Incarnation {
		return nil
	}
	own, err := n.admit(old, want)
	target := want
	if want.Adopted && !own.adoptedAs(want) {
		err = cmp.Or(err, errNeverAdopted)
	} else if own.ID != "" {
		target = own
		target.Incarnation = want.Incarnation
		target.Serial = max(own.Serial, want.Serial)
	}
	target.VolumesDir = cmp.Or(own.VolumesDir, want.VolumesDir)
	err = cmp.Or(err, target.validate(claims.Delete))
	if err == nil && target.unfinished() {
		target, err = n.beginCreate(ctx, own, target)
	}

	switch {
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
	n.expireNowAndThen()
	return n.put(entry{record: target.tombstone()})
}

// tombstone returns the record that turns away late repeats of r's steps.
func (r record) tombstone() record {
	return record{
		ID:          r.ID,
		Namespace:   r.Namespace,
		Name:        r.Name,
		Incarnation: r.Incarnation,
		Serial:      r.Serial,
		Phase:       deleted,
		VolumesDir:  r.VolumesDir,
		DeletedAt:   time.Now().UTC(),
	}
}

func (n *Node) destroyStorage(ctx context.Context, r record) error {
	if r.Plugin == "" || r.Overlapped {
		return nil
	}
	r.Phase = deleting
	if r.unfinished() {
		located, err := n.locateStorage(ctx, r)
		if err != nil || located.unfinished() {
			return err
		}
		r = located
	}
	if r.Plugin == Mkdir && !r.isAt(r.usualPath()) {
		return nil // whoever may register a path must not thereby be able to remove it
	}
	return n.whileClear(ctx, r, func() error {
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
	})
}

// locateStorage repeats create, since only that can say where a volume with no path is. It returns the
// record still without a path if the volume has no storage of its own to delete.
func (n *Node) locateStorage(ctx context.Context, r record) (record, error) {
	if err := n.put(entry{record: r, problem: errDeleting}); err != nil {
		return r, err
	}
	made, _, err := n.make(ctx, r)
	if err != nil {
		_ = n.cleanUp(ctx, r, final("%v", err)) // a plugin that cannot create may be unable to delete too
		return r, ctx.Err()                     // forget the volume, unless it was the caller that stopped the plugin
	}
	made.present = false
	made.problem = errDeleting
	err = n.putMade(ctx, made)
	if isFinal(err) {
		return r, nil
	}
	return made.record, err
}

// expireNowAndThen spares most deletions a pass over every record.
func (n *Node) expireNowAndThen() {
	n.mu.Lock()
	due := time.Since(n.expired) > time.Minute
	if due {
		n.expired = time.Now()
	}
	n.mu.Unlock()
	if due {
		n.expire()
	}
}

// expire drops the records of volumes deleted long ago. One that is busy or fails waits for next time.
func (n *Node) expire() {
	expired := func(e entry) bool { return e.Phase == deleted && time.Since(e.DeletedAt) > rememberDeleted }
	for _, s := range n.slotsWhere(expired) {
		done := make(chan struct{})
		taken, holder := n.take(s, "", done)
		if holder != nil {
			continue
		}
		if e, _ := n.entry(s); expired(e) {
			_ = n.drop(s)
		}
		n.giveBack(taken, done)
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
		err := n.inTurn(ctx, slotOf(id), "", func() error { return n.forget(ctx, id) })
		return cmp.Or(err, n.announce(ctx, false))
	})
}

func (n *Node) forget(ctx context.Context, id string) error {
	s := slotOf(id)
	e, _ := n.entry(s)
	switch {
	case e.unreadable:
		return e.problem
	case e.ID != id:
		return nil
	case e.Phase == deleted:
		return n.drop(s)
	}
	if err := n.awaitStray(ctx, s); err != nil {
		return err
	}
	// A late delete of an earlier volume with this ID would destroy what is left.
	forgotten := e.tombstone()
	forgotten.Forgotten = true
	return n.put(entry{record: forgotten})
}
