package transition

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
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

// newAttachment returns the attachment that a claim opens.
func (d *Draft) newAttachment(c *state.ClaimRow) state.AttachmentRow {
	row, reports := d.state.Volume(c.Volume.Key), d.state.Node(c.Node).Reports()
	// Any claim that could share this attachment must be able to use its one capability.
	capability := c.Capability
	for _, offered := range row.Spec.Capabilities {
		if capability.Access.MultiNode() && offered.Attachment == capability.Attachment {
			capability.Access = max(capability.Access, offered.Access)
		}
	}
	exclusive := !c.Usage().Join(c.Usage()).Sound()
	a := state.AttachmentRow{
		Volume: c.Volume.Key, Node: c.Node, ExternalNodeID: c.ExternalNodeID, BootID: reports.BootID,
		Capability: capability, ReadOnly: c.ReadOnly && (exclusive || capability.Access.ReaderOnly()),
		Attaches: c.Attaches, Stages: c.Stages,
	}
	if !d.state.Has(rules.Attachments) {
		return a
	}
	a.ShortPaths = true
	a.ExpandedTo = min(row.NodeBytes, row.Status.Bytes)
	d.takeFacts(&a, c.Plugin)
	if d.limitsWriting(&a, c.Plugin) {
		a.SoleWriter = d.state.VolumeOnNode(a.Volume, a.Node).HasWriter()
		for other := range d.state.VolumeEntry(a.Volume).AttachmentsOnMachine(a.ExternalNodeID) {
			a.SoleWriter = a.SoleWriter || other.SoleWriter // a machine has the volume in one way only
		}
		a.ReadOnly = !a.SoleWriter
	}
	return a
}

// takeFacts gives an attachment what is reported of its plugin now.
func (d *Draft) takeFacts(a *state.AttachmentRow, plugin volume.PluginID) {
	report, reported := d.state.Node(a.Node).Reports().CSINodes[plugin]
	if reported {
		a.ExternalNodeID = report.ExternalNodeID
		a.Stages = report.Stages
	}
	totals := d.state.Plugin(plugin).Totals
	controllerIsLate := report.HasController && totals.Controllers == 0
	a.Attaches = a.Attaches || totals.Attaches() || controllerIsLate
}

// limitsWriting reports whether an attachment is of a volume that one node at a time may have read-write.
func (d *Draft) limitsWriting(a *state.AttachmentRow, plugin volume.PluginID) bool {
	return a.Capability.Access == volume.MultiNodeSingleWriter && d.state.Plugin(plugin).Totals.AttachingReadOnly > 0
}

// adoptMount records that an imported claim's attachment is complete.
func (d *Draft) adoptMount(c *state.ClaimRow, mount claims.Mounted) {
	a := d.newAttachment(c)
	if existing := d.state.VolumeOnNode(c.Volume.Key, c.Node).Attachment; existing != nil {
		a = *existing
	} else {
		_, reported := d.state.Node(c.Node).Reports().CSINodes[c.Plugin]
		a.LacksFacts = !reported && d.state.Has(rules.Attachments)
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
	if to == claims.Detach && !a.OwesDetach() {
		d.closeAttachment(&a)
		return
	}
	a.At = to
	a.Detached = false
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

// settleAttachment brings an attachment up to date with its node, its volume and the volume's other attachments.
func (d *Draft) settleAttachment(key attachmentKey) {
	entry := d.state.VolumeEntry(key.volume)
	on := entry.OnNodes.Get(key.node)
	a := on.Attachment
	if a == nil {
		return
	}
	if a.At == claims.Publish {
		d.settleNodeExpansion(entry, on)
		a = d.state.VolumeOnNode(key.volume, key.node).Attachment
	}
	if !d.state.Has(rules.Attachments) {
		return
	}
	report, reported := d.state.Node(key.node).Reports().CSINodes[entry.Row.Spec.Plugin]
	switch {
	case reported && a.LacksFacts:
		d.takeLateFacts(*a, entry.Row.Spec.Plugin)
	case reported && a.AwaitsPlugin():
		d.attachAfterReboot(*a, report)
	case reported && a.ExternalNodeID == "" && report.ExternalNodeID != "" && !a.Detached:
		named := *a
		named.ExternalNodeID = report.ExternalNodeID
		d.putAttachment(&named)
	default:
		d.spareMachineInUse(entry, a.ExternalNodeID)
	}
}

// takeLateFacts completes an attachment that was imported before its node reported the plugin.
func (d *Draft) takeLateFacts(a state.AttachmentRow, plugin volume.PluginID) {
	staged := a.Stages
	d.takeFacts(&a, plugin)
	a.Stages = a.Stages || staged
	a.StageWasDue = a.StageWasDue || a.Stages
	a.LacksFacts = false
	d.putAttachment(&a)
}
