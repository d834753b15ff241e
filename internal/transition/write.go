package transition

import (
	"maps"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Every change to a node, volume, claim or attachment goes through this file, which notes what the
// change may have unsettled.

// putNode replaces a node's row.
func (d *Draft) putNode(row *state.NodeRow) {
	old := d.state.Node(row.ID)
	controlled := state.UnionKeys(old.Reports().CSIControllers, row.Reports().CSIControllers)
	grewOffline := make([]bool, len(controlled))
	for i, plugin := range controlled {
		grewOffline[i] = admit.PluginGrowsOffline(d.state, plugin)
	}

	changedNames := d.draft.PutNode(row)

	node := d.state.NodeEntry(row.ID)
	if old.Up() != row.Up() {
		d.unsettleAll(node.Volumes)
	}
	for _, name := range changedNames {
		if key := node.Volumes.Find(name); key != nil {
			d.unsettledVolumes = append(d.unsettledVolumes, *key)
		}
	}
	if d.state.Has(rules.StatusExplains) {
		d.unsettleReported(node, old, changedNames)
	}
	for i, plugin := range controlled {
		if admit.PluginGrowsOffline(d.state, plugin) != grewOffline[i] {
			d.unsettleAll(d.state.Plugin(plugin).Growing)
		}
	}
	if row.Known() && (!old.Known() || old.Fingerprint.BootID != row.Fingerprint.BootID) {
		d.rebootedNodes = append(d.rebootedNodes, row.ID)
	}
	if d.state.Has(rules.Attachments) && !maps.EqualFunc(old.Reports().CSINodes, row.Reports().CSINodes, sameToAttachments) {
		for _, c := range node.Claims.All() {
			d.unsettleAttachmentOf(c)
		}
	}
	d.free(row.ID)
}

func sameToAttachments(a, b fingerprint.CSINode) bool {
	return a.ExternalNodeID == b.ExternalNodeID && a.Expands == b.Expands
}

// unsettleReported notes the volumes whose messages may change with a node's row: a problem can be
// reported under any name.
func (d *Draft) unsettleReported(node *state.NodeEntry, old *state.NodeRow, changedNames []string) {
	if old.Known() != node.Row().Known() {
		d.unsettleAll(node.Volumes)
	}
	for _, name := range changedNames {
		for _, report := range []fingerprint.HostVolume{old.Reports().HostVolumes[name], node.Row().Reports().HostVolumes[name]} {
			if report.Problem == "" {
				continue
			}
			if row := d.state.HostVolume(report.ID); row != nil {
				d.unsettledVolumes = append(d.unsettledVolumes, row.ID())
			}
		}
	}
}

// noteDisturbances takes up what the index has noticed by itself.
func (d *Draft) noteDisturbances() {
	disturbed := d.draft.TakeDisturbances()
	d.unsettledVolumes = append(d.unsettledVolumes, disturbed.Sources...)
	for _, dismissal := range disturbed.Dismissals {
		d.settleDismissal(dismissal.Node, dismissal.Name)
	}
	if len(disturbed.Paths) == 0 || !d.state.Has(rules.OneDirectory) {
		return
	}
	seen := set.New[state.NodePath](0)
	for _, at := range disturbed.Paths {
		if seen.Insert(at) {
			d.unsettleOverlapping(at)
		}
	}
}

func (d *Draft) unsettleOverlapping(at state.NodePath) {
	d.free(at.Node)
	if !d.state.HasDynamicOverlap(at.Node, at.Path) {
		return
	}
	volumes := d.state.NodeEntry(at.Node).Volumes
	for use := range d.state.Overlaps(at.Node, at.Path) {
		if use.Reported {
			d.unsettledVolumes = append(d.unsettledVolumes, volumes.Get(use.Name))
		}
	}
}

func (d *Draft) unsettleAll(volumes persist.Tree[string, volume.Key]) {
	for _, key := range volumes.All() {
		d.unsettledVolumes = append(d.unsettledVolumes, key)
	}
}

// free notes that the claims that wait on a node may have become grantable.
func (d *Draft) free(node volume.NodeID) {
	if d.state.NodeEntry(node).Waiting.Len() > 0 {
		d.freedNodes = append(d.freedNodes, node)
	}
}

// freeVolume notes that the claims that wait on a volume may have become grantable.
func (d *Draft) freeVolume(key volume.Key) {
	if d.state.VolumeEntry(key).Waiting.Len() > 0 {
		d.freedVolumes = append(d.freedVolumes, volume.Ref{Key: key})
	}
}

// putVolume writes a volume's row, with the state and step that follow from it. Old is nil for a new one.
func (d *Draft) putVolume(old, row *state.VolumeRow) {
	if row.Status.State == volume.Deleting && hasNoStorage(row) {
		d.removeVolume(old)
		return
	}
	d.derive(old, row)
	d.draft.ReplaceVolume(old, row)
	if row.Spec.Kind == volume.Host && (old == nil || old.Spec.Node != row.Spec.Node || old.Status.Incarnation != row.Status.Incarnation) {
		d.unsettledVolumes = append(d.unsettledVolumes, row.ID()) // other reports may now be of it
	}
	if old == nil {
		return
	}
	if row.Status.State == volume.Failed {
		d.unsettledVolumes = append(d.unsettledVolumes, row.ID()) // it may be of no use to anyone
	}
	if old.Growth.Wanted || !old.Status.Topology.Equal(row.Status.Topology) {
		d.freeVolume(row.ID())
	}
	if old.OwedByNextWriter && !row.OwedByNextWriter || row.NodeBytes < old.NodeBytes {
		for node := range d.state.VolumeEntry(row.ID()).OnNodes.All() {
			d.unsettledAttachments = append(d.unsettledAttachments, attachmentKey{row.ID(), node})
		}
	}
	if old.Status.State != volume.Ready && row.Status.State == volume.Ready {
		d.freeVolume(row.ID())
		d.unsettledVolumes = append(d.unsettledVolumes, row.ID()) // its claims may be in doubt
	}
	if old.Spec.Node != row.Spec.Node {
		d.free(old.Spec.Node) // it may have hidden a static volume
	}
}

func (d *Draft) removeVolume(old *state.VolumeRow) {
	d.draft.ReplaceVolume(old, nil)
	d.free(old.Spec.Node) // it may have hidden a static volume
}

// addClaim gives an alloc one more claim, and returns the alloc's new row.
func (d *Draft) addClaim(row *state.AllocRow, c *state.ClaimRow) *state.AllocRow {
	grown, effect := d.draft.AddClaim(row, c)
	d.noteClaim(c, effect)
	return grown
}

// putClaim replaces a claim.
func (d *Draft) putClaim(old, changed *state.ClaimRow) {
	if changed.Phase != old.Phase {
		changed.Since = d.state.Index()
		changed.SinceTime = d.draft.Now
	}
	d.noteClaim(old, d.draft.ReplaceClaim(old, changed))
	d.unsettleAttachmentOf(changed)
}

// removeClaim drops a claim that has come to its end. An alloc ends with its last.
func (d *Draft) removeClaim(c *state.ClaimRow) {
	d.forgetClaim(c)
	if d.state.Alloc(c.Alloc) == nil && d.state.Has(rules.EndedAllocs) {
		d.draft.MarkEnded(c.Alloc)
	}
}

// forgetClaim drops a claim, and with the last that keeps it, its attachment.
func (d *Draft) forgetClaim(c *state.ClaimRow) {
	keptAttachment := d.keepsAttachment(c)
	d.noteClaim(c, d.draft.ReplaceClaim(c, nil))
	if c.Phase == claims.Waiting && !c.Volume.Static() {
		d.unsettledVolumes = append(d.unsettledVolumes, c.Volume.Key) // it may have failed, and now be of no use
	}
	if !keptAttachment {
		return
	}
	d.unsettledAttachments = append(d.unsettledAttachments, attachmentKey{c.Volume.Key, c.Node})
	on := d.state.VolumeOnNode(c.Volume.Key, c.Node)
	if d.keepers(on) > 0 || on.Attachment == nil {
		return
	}
	d.removeAttachment(on.Attachment)
	if entry := d.state.Entry(c.Volume); !entry.Claimed() { // until now, the attachment counted as a use
		d.noteIdle(entry.Row)
	}
}

func (d *Draft) noteClaim(c *state.ClaimRow, effect state.ClaimEffect) {
	if c.Kind == volume.CSI && d.state.Plugin(c.Plugin).Growing.Len() > 0 {
		d.unsettledVolumes = append(d.unsettledVolumes, c.Volume.Key) // an offline expansion waits for holders
	}
	if effect.Idle != nil {
		d.noteIdle(effect.Idle)
	}
	if effect.VolumeEased {
		d.freedVolumes = append(d.freedVolumes, c.Volume)
	}
	if effect.SlotsChanged {
		d.freedSlots = append(d.freedSlots, c.Node)
	}
}

// noteIdle dates the last use of a volume that has no claim left. With no clock, that becomes unknown.
func (d *Draft) noteIdle(old *state.VolumeRow) {
	if old.Status.DeleteWhenIdle {
		d.unsettledVolumes = append(d.unsettledVolumes, old.ID())
	}
	if old.Status.LastUsed != d.draft.Now {
		row := *old
		row.Status.LastUsed = d.draft.Now
		d.draft.ReplaceVolume(old, &row) // nothing follows from it
	}
}

func (d *Draft) unsettleAttachmentOf(c *state.ClaimRow) {
	if d.keepsAttachment(c) {
		d.unsettledAttachments = append(d.unsettledAttachments, attachmentKey{c.Volume.Key, c.Node})
	}
}

// putAttachment adds or replaces an attachment.
func (d *Draft) putAttachment(a *state.AttachmentRow) {
	d.draft.PutAttachment(a)
	d.unsettledAttachments = append(d.unsettledAttachments, attachmentKey{a.Volume, a.Node})
}

func (d *Draft) removeAttachment(a *state.AttachmentRow) {
	d.draft.RemoveAttachment(a)
	if d.state.Has(rules.Attachments) {
		d.freeVolume(a.Volume) // it may have been in the way
	}
}

// putStep gives an owner another step.
func (d *Draft) putStep(owner state.StepOwner, step state.PendingStep) {
	if step == owner.DueStep() {
		return
	}
	switch changed := owner.WithStep(step).(type) {
	case *state.VolumeRow:
		d.putVolume(owner.(*state.VolumeRow), changed)
	case *state.SnapshotRow:
		d.putSnapshot(owner.(*state.SnapshotRow), changed)
	case *state.ClaimRow:
		d.putClaim(owner.(*state.ClaimRow), changed)
	case *state.AttachmentRow:
		d.putAttachment(changed)
	}
}
