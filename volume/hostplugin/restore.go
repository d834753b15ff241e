package hostplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// Refresh does again what [Open] did, and announces the report if that changed. It fingerprints the
// plugins, rereads unreadable records, retries the volumes that could not be restored, and checks
// that every volume is still at its path. Call it on a timer, or after a repair.
func (n *Node) Refresh(ctx context.Context) error {
	return n.whileOpen(func() error {
		if err := n.survey(ctx); err != nil {
			return err
		}
		return n.announce(ctx, false)
	})
}

func (n *Node) survey(ctx context.Context) error {
	if err := n.discover(ctx); err != nil {
		return err
	}
	files, err := n.disk.slots()
	if err != nil {
		return err
	}
	slots := n.slotsWhere(func(entry) bool { return true })
	for _, s := range files {
		if _, known := n.entry(s); !known {
			slots = append(slots, s)
		}
	}
	sideBySide(slots, func(s slot) {
		_ = n.inTurn(ctx, s, "", func() error { // fails only with the context
			n.restore(ctx, s)
			return nil
		})
	})
	n.expire()
	return ctx.Err()
}

var errNotCreated = errors.New("it has not been created yet: submit it again if its step has failed, or have the node forget it")

// restore brings one slot's entry up to date with its file and its storage.
func (n *Node) restore(ctx context.Context, s slot) {
	e, known := n.entry(s)
	if !known || e.unreadable {
		e, known = n.disk.load(s)
	}
	switch {
	case !known:
		n.unlist(s)
		return
	case e.unreadable, e.Phase == deleted:
	case e.Phase == deleting:
		e.problem = cmp.Or(e.problem, errDeleting)
	case e.unfinished():
		e.problem = cmp.Or(e.problem, errNotCreated) // that is its step's to do
	default:
		restored, err := n.bringBack(ctx, e)
		if ctx.Err() != nil {
			return // a caller that gives up has learned nothing
		}
		if err != nil {
			restored = entry{record: e.record, problem: err}
		}
		e = restored
	}
	n.setEntry(s, e)
}

// bringBack returns the entry of a volume that is at its path, with its record as it then is on disk.
func (n *Node) bringBack(ctx context.Context, e entry) (entry, error) {
	restored, err := n.verify(ctx, e.record, trustMark)
	if e.remounts() && (!e.present || isFinal(err)) {
		restored, err = n.remount(ctx, e.record)
	}
	if err == nil && (restored.Mark != e.Mark || restored.Growth != e.Growth) {
		err = n.disk.write(restored.record)
	}
	return restored, err
}

// remount repeats create. A growth that was cut short is tried first: if it took, the old size would shrink
// the volume.
func (n *Node) remount(ctx context.Context, r record) (restored entry, err error) {
	sizes := []capacity{r.Capacity}
	if r.Growth != (capacity{}) && r.Growth != r.Capacity {
		sizes = []capacity{r.Growth, r.Capacity}
	}
	for _, size := range sizes {
		r.Capacity = size
		r.Growth = capacity{}
		restored, _, err = n.revive(ctx, r, trustMark)
		if !isFinal(err) || isLoss(err) {
			break
		}
	}
	if err != nil && !isLoss(err) {
		err = fmt.Errorf("%w: repair that, and refresh the node", err)
	}
	return restored, err
}
