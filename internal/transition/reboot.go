package transition

import (
	"cmp"
	"iter"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// attachmentsOn yields each attachment on a node once, as it is at that moment, in the order of the claims
// that keep them.
func (d *Draft) attachmentsOn(node volume.NodeID) iter.Seq[state.AttachmentRow] {
	return func(yield func(state.AttachmentRow) bool) {
		seen := set.New[volume.Key](0)
		for _, c := range d.state.NodeEntry(node).Claims.All() {
			if !d.keepsAttachment(c) || !seen.Insert(c.Volume.Key) {
				continue
			}
			if a := d.state.VolumeOnNode(c.Volume.Key, node).Attachment; a != nil && !yield(*a) {
				return
			}
		}
	}
}

// noticeReboot starts over with the attachments that a node made under another boot ID.
func (d *Draft) noticeReboot(node volume.NodeID) {
	bootID := d.state.Node(node).Reports().BootID
	for a := range d.attachmentsOn(node) {
		if a.BootID == bootID {
			continue
		}
		a.BootID = bootID
		switch {
		case !d.state.Has(rules.Attachments):
			d.stageAgain(a)
		case a.Undoing(), a.Step.Kind == claims.Detach:
			d.putAttachment(&a)
		default:
			d.losePublishes(&a)
			a.At = claims.Attach
			a.Step = state.PendingStep{} // until the node reports its plugin
			d.putAttachment(&a)
		}
	}
}

// attachAfterReboot takes up an attachment whose node has reported its plugin again.
func (d *Draft) attachAfterReboot(a state.AttachmentRow, report fingerprint.CSINode) {
	replaced := a.ExternalNodeID != "" && a.ExternalNodeID != report.ExternalNodeID
	if replaced && a.OwesDetach() {
		a.StageWasDue = false // on the old machine
		a.Step = d.draft.NewStep(claims.Detach)
		d.putAttachment(&a)
		return
	}
	a.ExternalNodeID = report.ExternalNodeID
	if a.Detached && a.SoleWriter && d.leavesWritingBehind(&a) {
		a.SoleWriter = false
		a.ReadOnly = true
		d.freeVolume(a.Volume)
	}
	d.advance(a, claims.Attach)
}

// leavesWritingBehind reports whether a read-write attachment that goes to a new machine has no writer, and
// leaves the volume read-write on another. Its old machine may have had two node IDs.
func (d *Draft) leavesWritingBehind(a *state.AttachmentRow) bool {
	entry := d.state.VolumeEntry(a.Volume)
	if entry.OnNodes.Get(a.Node).HasWriter() {
		return false
	}
	for node, on := range entry.OnNodes.All() {
		if other := on.Attachment; node != a.Node && other != nil && other.SoleWriter && other.ExternalNodeID != a.ExternalNodeID {
			return true
		}
	}
	return false
}

// Remount makes stage and publish due again for a plugin's volumes on a node.
func (d *Draft) Remount(node volume.NodeID, plugin volume.PluginID) error {
	if err := cmp.Or(admit.BadField("Plugin", check.ID(plugin)), admit.RequireNode(d.state, node)); err != nil {
		return err
	}
	for a := range d.attachmentsOn(node) {
		if d.state.Volume(a.Volume).Spec.Plugin == plugin {
			d.stageAgain(a)
		}
	}
	return nil
}

// stageAgain writes an attachment whose mounts, if it has got as far as any, are gone.
func (d *Draft) stageAgain(a state.AttachmentRow) {
	if a.At != claims.Stage && a.At != claims.Publish {
		d.putAttachment(&a)
		return
	}
	d.losePublishes(&a)
	d.advance(a, claims.Stage)
}

// losePublishes has an attachment's claims wait to be published again.
func (d *Draft) losePublishes(a *state.AttachmentRow) {
	for _, c := range d.state.VolumeOnNode(a.Volume, a.Node).Claims.All() {
		if c.Mount == claims.Publishing || c.Mount == claims.Published {
			lost := *c
			lost.Mount = claims.Publishing
			lost.Step = state.PendingStep{}
			d.putClaim(c, &lost)
		}
	}
}
