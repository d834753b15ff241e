package hostplugin

import (
	"context"
	"errors"
	"io/fs"
)

// Refresh does again what [Open] did, and announces the report if that changed. It fingerprints the
// plugins, rereads unreadable records, retries the volumes that could not be restored, and checks
// that adopted and mkdir volumes still exist. Call it on a timer, or after a repair.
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

func (n *Node) slotsWhere(match func(entry) bool) []slot {
	n.mu.Lock()
	defer n.mu.Unlock()
	var slots []slot
	for s, e := range n.entries {
		if match(e) {
			slots = append(slots, s)
		}
	}
	return slots
}

// restore brings one slot's entry up to date with its file and its storage.
func (n *Node) restore(ctx context.Context, s slot) {
	e, known := n.entry(s)
	if known && !e.unreadable && e.unfinished() {
		return // its step is still due, or has failed for good and is the user's to retry
	}
	if !known || e.unreadable {
		r, err := n.disk.read(s)
		if errors.Is(err, fs.ErrNotExist) {
			n.unlist(s)
			return
		}
		e = entry{record: r, unreadable: err != nil, problem: err}
	}
	switch {
	case e.unreadable, e.Phase == deleted:
	case e.Phase == deleting:
		if e.problem == nil {
			e.problem = errDeleting
		}
	case e.onlyChecked() && e.unfinished():
		e.problem = errors.New("it has not been created yet")
	case e.onlyChecked():
		if _, e.problem = n.find(ctx, e.record); ctx.Err() != nil {
			return // a caller that gives up has learned nothing
		}
		e.present = e.problem == nil
	case !e.present:
		e.record, e.problem = n.recreate(ctx, e.record)
		e.present = e.problem == nil
	}
	n.setEntry(s, e)
}

// recreate repeats create, to bring back a mount, and returns the record as it then is on disk.
func (n *Node) recreate(ctx context.Context, r record) (record, error) {
	// A growth that was cut short is tried first: if it took, the old size would shrink the volume.
	sizes := []capacity{r.Capacity}
	if r.Growth != (capacity{}) && r.Growth != r.Capacity {
		sizes = []capacity{r.Growth, r.Capacity}
	}
	var failed error
	for _, size := range sizes {
		now := r
		now.Capacity, now.Growth = size, capacity{}
		outcome, err := n.callCreate(ctx, now)
		if isFinal(err) {
			failed = err
			continue
		}
		if now.Path = outcome.Path; err == nil && (r.unfinished() || now.Growth != r.Growth) {
			err = n.disk.write(now)
		}
		if err != nil {
			return r, err
		}
		return now, nil
	}
	return r, failed
}
