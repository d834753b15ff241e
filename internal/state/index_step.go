package state

import "github.com/berth/berth/volume"

// stepOwner locates the row that owes a step. The zero value is no step.
type stepOwner struct {
	serial uint64 // of the step
	volume volume.Key
	node   volume.NodeID
	claim  uint64 // the serial of the claim, if a claim owes it
	onSite bool   // an attachment or a claim owes it
}

func (r *volumeRow) listedStep() stepOwner {
	// A CSI volume whose creation failed for good has no storage, and so owes nothing.
	if r == nil || r.step.kind == 0 || r.Spec.Kind == volume.CSI && r.failedForGood() {
		return stepOwner{}
	}
	return stepOwner{serial: r.step.serial, volume: r.id(), node: r.Spec.Node}
}

func (r *attachmentRow) listedStep() stepOwner {
	if r == nil || r.step.kind == 0 {
		return stepOwner{}
	}
	return stepOwner{serial: r.step.serial, volume: r.volume, node: r.node, onSite: true}
}

func (c *claimRow) listedStep() stepOwner {
	if c == nil || c.step.kind == 0 {
		return stepOwner{}
	}
	return stepOwner{serial: c.step.serial, volume: c.Volume.Key, node: c.Node, claim: c.Serial, onSite: true}
}

func (d *Draft) indexStep(old, changed stepOwner) {
	if old != changed {
		d.listStep(old, false)
		d.listStep(changed, true)
	}
}

func (d *Draft) listStep(owner stepOwner, due bool) {
	if owner.serial == 0 {
		return
	}
	d.due = d.due.Put(owner.serial, owner, due)
	if owner.node != "" {
		node := d.nodes.Get(owner.node)
		node.due = node.due.Put(owner.serial, struct{}{}, due)
		d.putNodeEntry(owner.node, node)
	}
}
