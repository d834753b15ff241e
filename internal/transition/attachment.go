package transition

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// joinAttachment starts the steps of a claim that may have just become mounted.
func (d *Draft) joinAttachment(c *state.ClaimRow) {
	if !c.Mounted() {
		return
	}
	attachment := d.state.VolumeOnNode(c.Volume.Key, c.Node).Attachment
	switch {
	case attachment == nil:
		d.advance(d.newAttachment(c), claims.Attach)
	case attachment.At == claims.Publish:
		d.owePublish(c)
	}
}

func (d *Draft) newAttachment(c *state.ClaimRow) state.AttachmentRow {
	// Any claim that could share this attachment must be able to use its one capability.
	capability := c.Capability
	for _, offered := range d.state.Volume(c.Volume.Key).Spec.Capabilities {
		if capability.Access.MultiNode() && offered.Attachment == capability.Attachment {
			capability.Access = max(capability.Access, offered.Access)
		}
	}
	exclusive := !c.Usage().Join(c.Usage()).Sound()
	return state.AttachmentRow{
		Volume: c.Volume.Key, Node: c.Node, ExternalNodeID: c.ExternalNodeID, BootID: d.state.Node(c.Node).Reports().BootID,
		Capability: capability, ReadOnly: c.ReadOnly && (exclusive || capability.Access.ReaderOnly()),
		Attaches: c.Attaches, Stages: c.Stages,
	}
}

// adoptMount records that an imported claim's attachment is complete.
func (d *Draft) adoptMount(c *state.ClaimRow, mount claims.Mounted) {
	a := d.newAttachment(c)
	if existing := d.state.VolumeOnNode(c.Volume.Key, c.Node).Attachment; existing != nil {
		a = *existing
	}
	// Whatever either may have staged must be unstaged.
	a.Stages = a.Stages || c.Stages
	a.StageWasDue = a.StageWasDue || c.Stages
	a.StagingPath = cmp.Or(a.StagingPath, mount.StagingPath)
	if a.At == claims.Publish {
		d.putAttachment(&a)
		return
	}
	a.PublishContext = check.CloneMap(mount.PublishContext)
	d.advance(a, claims.Publish)
}

// advance moves an attachment to a step, or past it if the step does not apply.
func (d *Draft) advance(a state.AttachmentRow, to claims.StepKind) {
	if to == claims.Attach && !a.Attaches {
		to = claims.Stage
	}
	if to == claims.Stage && !a.Stages {
		to = claims.Publish
	}
	if to == claims.Unstage && !a.StageWasDue {
		to = claims.Detach
	}
	if to == claims.Detach && !a.Attaches {
		d.closeAttachment(&a)
		return
	}
	a.At = to
	a.StageWasDue = a.StageWasDue || to == claims.Stage
	a.Step = state.PendingStep{}
	if to != claims.Publish {
		a.Step = d.draft.NewStep(to)
	}
	d.putAttachment(&a)
	if to == claims.Publish {
		for _, c := range d.state.VolumeOnNode(a.Volume, a.Node).Claims.All() {
			d.owePublish(c)
		}
	}
}

func (d *Draft) owePublish(c *state.ClaimRow) {
	if c.Mounted() && c.Mount <= claims.Publishing {
		publishing := *c
		publishing.Mount = claims.Publishing
		publishing.Step = d.draft.NewStep(claims.Publish)
		d.putClaim(c, &publishing)
	}
}

// leaveAttachment ends a released claim that has nothing published. The last one stays to undo
// the attachment.
func (d *Draft) leaveAttachment(c *state.ClaimRow) {
	on := d.state.VolumeOnNode(c.Volume.Key, c.Node)
	if on.Mounted > 1 {
		d.removeClaim(c)
		return
	}
	d.stayToUndo(c)
	if !on.Attachment.Undoing() {
		d.advance(*on.Attachment, claims.Unstage)
	}
}

// stayToUndo keeps a claim until its attachment is undone.
func (d *Draft) stayToUndo(c *state.ClaimRow) {
	undoing := *c
	undoing.Phase = claims.Releasing
	undoing.Mount = claims.Undoing
	undoing.Step = state.PendingStep{}
	d.putClaim(c, &undoing)
}

// closeAttachment drops an attachment that is undone, and opens another for claims mounted meanwhile.
func (d *Draft) closeAttachment(a *state.AttachmentRow) {
	d.draft.RemoveAttachment(a)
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

// remountAfterReboot owes stage and publish again for the attachments that a node made under another
// boot ID.
func (d *Draft) remountAfterReboot(id volume.NodeID) {
	bootID := d.state.Node(id).Reports().BootID
	for _, c := range d.state.NodeEntry(id).Claims.All() {
		if !c.Mounted() {
			continue
		}
		a := *d.state.VolumeOnNode(c.Volume.Key, id).Attachment
		if a.BootID == bootID {
			continue
		}
		a.BootID = bootID
		if a.At != claims.Stage && a.At != claims.Publish {
			d.putAttachment(&a)
			continue
		}
		d.losePublishes(&a)
		d.advance(a, claims.Stage)
	}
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

// settleAttachment owes expand-node for as long as an attachment is behind and has a published claim.
func (d *Draft) settleAttachment(key attachmentKey) {
	entry := d.state.VolumeEntry(key.volume)
	on := entry.OnNodes.Get(key.node)
	a := on.Attachment
	if a == nil || a.At != claims.Publish {
		return
	}
	due := entry.Row.NodeBytes > a.ExpandedTo && on.OldestPublished() != nil
	switch {
	case due && a.Step.Kind == 0:
		d.putStep(a, d.draft.NewStep(claims.ExpandNode))
	case !due:
		d.putStep(a, state.PendingStep{})
	}
}
