package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// keepers counts the claims that keep an attachment in being.
func (d *Draft) keepers(on state.VolumeOnNode) int32 {
	if d.state.Has(rules.Attachments) {
		return on.Use.Holding
	}
	return on.Mounted
}

// keepsAttachment reports whether a claim is one of those that keep an attachment in being.
func (d *Draft) keepsAttachment(c *state.ClaimRow) bool {
	if c.Mounted() || c.Kind != volume.CSI || !c.Phase.Holds() || !d.state.Has(rules.Attachments) {
		return c.Mounted()
	}
	return d.state.VolumeOnNode(c.Volume.Key, c.Node).Attachment != nil
}

// leaveAttachment ends a released claim that has nothing published. The last one hands the attachment
// over, or stays to undo it.
func (d *Draft) leaveAttachment(c *state.ClaimRow) {
	on := d.state.VolumeOnNode(c.Volume.Key, c.Node)
	if d.keepers(on) > 1 {
		d.removeClaim(c)
		return
	}
	if successor := admit.Successor(d.state, c); successor != nil {
		d.handOver(c, successor)
		return
	}
	d.stayToUndo(c)
	switch a := *on.Attachment; {
	case a.Undoing():
	case a.Step.Kind == claims.Detach: // from the machine that was replaced, and now there is nothing to follow it
		a.At = claims.Detach
		d.putAttachment(&a)
	default:
		d.advance(a, claims.Unstage)
	}
}

// handOver replaces an attachment's last holder. The two never hold together.
func (d *Draft) handOver(leaving, successor *state.ClaimRow) {
	attachment := d.state.VolumeOnNode(leaving.Volume.Key, leaving.Node).Attachment
	d.removeClaim(leaving)
	d.putAttachment(attachment)
	d.grant(successor)
}

// stayToUndo keeps a claim until its attachment is undone.
func (d *Draft) stayToUndo(c *state.ClaimRow) {
	undoing := *c
	undoing.Phase = claims.Releasing
	undoing.Mount = claims.Undoing
	undoing.Step = state.PendingStep{}
	d.putClaim(c, &undoing)
}

// completeDetach ends an attachment, unless the detach was from a machine that has been replaced.
func (d *Draft) completeDetach(a state.AttachmentRow) {
	if a.Undoing() {
		d.closeAttachment(&a)
		return
	}
	a.Detached = true
	a.ExternalNodeID = ""
	a.Step = state.PendingStep{}
	d.putAttachment(&a)
}

// spareMachineInUse counts as done each of a volume's due detaches from a machine that still needs the disk.
func (d *Draft) spareMachineInUse(entry *state.VolumeEntry, externalNodeID string) {
	var detaching []*state.AttachmentRow
	needed := false
	for a := range entry.AttachmentsOnMachine(externalNodeID) {
		if a.Step.Kind == claims.Detach {
			detaching = append(detaching, a)
		} else {
			needed = true
		}
	}
	if !needed {
		return
	}
	for _, a := range detaching {
		d.completeDetach(*a)
	}
}

// closeAttachment drops an attachment that is undone. The first edition of the rules granted claims
// beside one that was being undone, and for those it opens another.
func (d *Draft) closeAttachment(a *state.AttachmentRow) {
	d.removeAttachment(a)
	var next *state.ClaimRow
	for _, c := range d.state.VolumeOnNode(a.Volume, a.Node).Claims.All() {
		if c.Mount == claims.Undoing {
			d.removeClaim(c)
		} else if next == nil && c.Mounted() {
			next = c
		}
	}
	if next != nil {
		d.joinAttachment(next)
	}
}
