package state

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Mount has an alloc's live CSI claims mounted, each once it holds.
func (d *Draft) Mount(id volume.AllocID) error {
	return d.eachClaim(id, func(c *claimRow) {
		if c.Kind == volume.CSI && c.Phase.Live() && c.Mount == claims.Unmanaged {
			wanted := *c
			wanted.Mount = claims.MountWanted
			d.setClaim(c, &wanted)
			d.joinAttachment(&wanted)
		}
	})
}

// joinAttachment starts the steps of a claim that may have just become mounted.
func (d *Draft) joinAttachment(c *claimRow) {
	if !c.mounted() {
		return
	}
	switch attachment := d.site(c.Volume.Key, c.Node).attachment; {
	case attachment == nil:
		d.advance(d.newAttachment(c), claims.Attach)
	case attachment.at == claims.Publish:
		d.owePublish(c)
	}
}

func (d *Draft) newAttachment(c *claimRow) attachmentRow {
	// Any claim that could share this attachment must be able to use its one capability.
	capability := c.Capability
	for _, offered := range d.volume(c.Volume.Key).Spec.Capabilities {
		if capability.Access.MultiNode() && offered.Attachment == capability.Attachment {
			capability.Access = max(capability.Access, offered.Access)
		}
	}
	exclusive := !c.Usage().Join(c.Usage()).Sound()
	return attachmentRow{
		volume: c.Volume.Key, node: c.Node, externalNodeID: c.ExternalNodeID, bootID: d.node(c.Node).reports().BootID,
		capability: capability, readOnly: c.ReadOnly && (exclusive || capability.Access.ReaderOnly()),
		attaches: c.Attaches, stages: c.Stages,
	}
}

// adoptMount records that an imported claim's attachment is complete.
func (d *Draft) adoptMount(c *claimRow, mount claims.Mounted) {
	a := d.newAttachment(c)
	if existing := d.site(c.Volume.Key, c.Node).attachment; existing != nil {
		a = *existing
	}
	// Whatever either may have staged must be unstaged.
	a.stages, a.stageWasDue, a.stagingPath = a.stages || c.Stages, a.stageWasDue || c.Stages, cmp.Or(a.stagingPath, mount.StagingPath)
	if a.at == claims.Publish {
		d.indexAttachment(&a, true)
		d.settleNodeExpansion(a.volume, a.node)
		return
	}
	a.publishContext = check.CloneMap(mount.PublishContext)
	d.advance(a, claims.Publish)
}

// advance moves an attachment to a step, or past it if the step does not apply.
func (d *Draft) advance(a attachmentRow, to claims.StepKind) {
	if to == claims.Attach && !a.attaches {
		to = claims.Stage
	}
	if to == claims.Stage && !a.stages {
		to = claims.Publish
	}
	if to == claims.Unstage && !a.stageWasDue {
		to = claims.Detach
	}
	if to == claims.Detach && !a.attaches {
		d.closeAttachment(&a)
		return
	}
	a.at, a.step, a.stageWasDue = to, owed{}, a.stageWasDue || to == claims.Stage
	if to != claims.Publish {
		a.step = d.owe(to)
	}
	d.indexAttachment(&a, true)
	if to == claims.Publish {
		for _, c := range d.site(a.volume, a.node).claims.All() {
			d.owePublish(c)
		}
		d.settleNodeExpansion(a.volume, a.node)
	}
}

func (d *Draft) owePublish(c *claimRow) {
	if c.mounted() && c.Mount <= claims.Publishing {
		publishing := *c
		publishing.Mount, publishing.step = claims.Publishing, d.owe(claims.Publish)
		d.setClaim(c, &publishing)
	}
}

// leaveAttachment ends a released claim that has nothing published. The last one stays to undo
// the attachment.
func (d *Draft) leaveAttachment(c *claimRow) {
	at := d.site(c.Volume.Key, c.Node)
	if at.mounted > 1 {
		d.removeClaim(c)
		return
	}
	d.setClaim(c, c.undoing())
	if !at.attachment.undoing() {
		d.advance(*at.attachment, claims.Unstage)
	}
}

func (c *claimRow) undoing() *claimRow {
	undoing := *c
	undoing.Phase, undoing.Mount, undoing.step = claims.Releasing, claims.Undoing, owed{}
	return &undoing
}

// closeAttachment drops an attachment that is undone, and opens another for claims mounted meanwhile.
func (d *Draft) closeAttachment(a *attachmentRow) {
	d.indexAttachment(a, false)
	var next *claimRow
	for _, c := range d.site(a.volume, a.node).claims.All() {
		if c.Mount == claims.Undoing {
			d.removeClaim(c)
		} else if next == nil && c.mounted() {
			next = c
		}
	}
	if next != nil {
		d.joinAttachment(next)
	}
}

// remountAfterReboot owes stage and publish again on a node whose boot ID has changed. Attachments
// keep the boot ID, so a reboot is seen even if the node was removed in between.
func (d *Draft) remountAfterReboot(node *nodeRow) {
	for _, c := range d.nodes.Get(node.id).claims.All() {
		if !c.mounted() {
			continue
		}
		at := d.site(c.Volume.Key, node.id)
		if at.attachment.bootID == node.print.BootID {
			continue
		}
		a := *at.attachment
		a.bootID = node.print.BootID
		if a.at != claims.Stage && a.at != claims.Publish {
			d.indexAttachment(&a, true)
			continue
		}
		for _, member := range at.claims.All() {
			if member.Mount == claims.Publishing || member.Mount == claims.Published {
				gone := *member
				gone.Mount, gone.step = claims.Publishing, owed{}
				d.setClaim(member, &gone)
			}
		}
		d.advance(a, claims.Stage)
	}
}

// settleNodeExpansion owes expand-node for as long as an attachment is behind and has a published claim.
func (d *Draft) settleNodeExpansion(key volume.Key, node volume.NodeID) {
	at := d.site(key, node)
	if at.attachment == nil || at.attachment.at != claims.Publish {
		return
	}
	a := *at.attachment
	if due := d.volume(key).nodeBytes > a.expandedTo && at.published() != nil; due != (a.step.kind != 0) {
		if a.step = (owed{}); due {
			a.step = d.owe(claims.ExpandNode)
		}
		d.indexAttachment(&a, true)
	}
}

// published returns the oldest published claim, or nil.
func (s *site) published() *claimRow {
	for _, c := range s.claims.All() {
		if c.Mount == claims.Published {
			return c
		}
	}
	return nil
}
