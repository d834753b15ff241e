package state

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// PutNode replaces a node's fingerprint.
func (d *Draft) PutNode(node *fingerprint.Node) error {
	row := *d.node(node.ID)
	if row.known() && row.print.Equal(node) {
		return nil
	}
	if err := node.Validate(); err != nil {
		return err
	}
	if !row.known() {
		if d.seats.Len() >= check.MaxNodes {
			return invalid("ID", fmt.Sprintf("would be past the limit of %d nodes", check.MaxNodes))
		}
		row.status, row.seat = fingerprint.Ready, d.seats.FirstFree()
	}
	copied, mayHaveRebooted := node.Normalized(), !row.known() || row.print.BootID != node.BootID
	row.id, row.print = node.ID, &copied
	d.changeNode(&row)
	if mayHaveRebooted {
		d.remountAfterReboot(&row)
	}
	d.grantFreed()
	return nil
}

// SetNodeStatus sets the status of a known node.
func (d *Draft) SetNodeStatus(id volume.NodeID, status fingerprint.Status) error {
	if !validStatus(status) {
		return invalid("Status", "must be one of ready, draining, down")
	}
	return d.editNode(id, func(row *nodeRow) error {
		if !row.known() {
			return &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
		}
		row.status = status
		return nil
	})
}

func validStatus(s fingerprint.Status) bool { return s >= fingerprint.Ready && s <= fingerprint.Down }

// RemoveNode drops a node's fingerprint and status.
func (d *Draft) RemoveNode(id volume.NodeID) error {
	return d.editNode(id, func(row *nodeRow) error {
		row.print, row.status, row.seat = nil, 0, 0
		return nil
	})
}

// Fence ends every claim on a node, but for the detaches owed.
func (d *Draft) Fence(id volume.NodeID, epoch uint64) error {
	err := d.editNode(id, func(row *nodeRow) error {
		if epoch != row.epoch {
			reason := volume.Stale
			if epoch > row.epoch {
				reason = volume.Invalid
			}
			return &volume.Refusal{Reason: reason, Node: id, Detail: fmt.Sprintf("the fence names epoch %d, and the node is at %d", epoch, row.epoch)}
		}
		row.fenced = true
		return nil
	})
	if err == nil {
		d.releaseFenced(id)
		d.grantFreed()
	}
	return err
}

// Unfence lifts a fence. It raises the epoch of a known node even if that is not fenced, since the
// fence may be on its way still.
func (d *Draft) Unfence(id volume.NodeID) error {
	return d.editNode(id, func(row *nodeRow) error {
		if row.fenced || row.known() {
			row.fenced = false
			row.epoch++
		}
		return nil
	})
}

func (d *Draft) editNode(id volume.NodeID, edit func(*nodeRow) error) error {
	if err := invalid("Node", check.ID(id)); err != nil {
		return err
	}
	old := *d.node(id)
	old.id = id
	row := old
	if err := edit(&row); err != nil || row == old {
		return err
	}
	d.changeNode(&row)
	d.grantFreed()
	return nil
}

// changeNode replaces a node's row, and settles the volumes that depend on it.
func (d *Draft) changeNode(row *nodeRow) {
	before, old := d.plugins, d.node(row.id)
	names := d.indexNode(row)
	node := d.nodes.Get(row.id)
	if was, is := old.reports().Pool, row.reports().Pool; was != is {
		for _, key := range node.volumes.All() {
			label := d.shelfOf(d.volume(key))
			d.reshelve(key, label.inPool(was), label)
		}
	}
	if old.up() != row.up() {
		for _, key := range node.volumes.All() {
			d.settleVolume(key)
		}
	}
	for _, name := range names {
		if key := node.volumes.Find(name); key != nil {
			d.settleVolume(*key)
		}
	}
	for _, id := range unionKeys(old.reports().CSIControllers, row.reports().CSIControllers) {
		if p := d.plugin(id); (p.totals.ExpandingOnline > 0) != (before.Get(id).totals.ExpandingOnline > 0) {
			for _, key := range p.growing.All() {
				d.settleVolume(key)
			}
		}
	}
	if node.waiting.Len() > 0 {
		d.freedNodes = append(d.freedNodes, row.id)
	}
}
