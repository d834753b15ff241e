package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// reviseGrowth works out what a changed spec means for a volume's growth, or refuses it.
func (d *Draft) reviseGrowth(old, row *state.VolumeRow) error {
	was, minimum := old.Spec.MinBytes, row.Spec.MinBytes
	if minimum < was && d.growthMayBeUnderWay(old) {
		// If it were taken back, the bytes that it may have added would go uncounted.
		return admit.Refuse(volume.VolumeNotReady, old.ID(), "its growth may be under way, and can be lowered only once it has failed")
	}
	if !d.state.Has(rules.GrowthOnRequest) {
		return nil
	}
	if minimum != was && old.Growth.OnlyOnNodes {
		row.Growth.OnlyOnNodes = false
		row.OwedByNextWriter = false
		row.NodeBytes = 0
	}
	size := sizeBeforeGrowth(old)
	if row.Status.Bytes > 0 {
		size = row.Status.Bytes
	}
	toBeMade := !old.Provisioned && !old.OwesAdopt() // at its new minimum
	switch {
	case minimum <= size:
		row.Growth = state.Growth{}
	case minimum <= was, toBeMade, row.Spec.Plugin == "":
	case row.Spec.Kind == volume.CSI && !d.state.Plugin(row.Spec.Plugin).Totals.Expands():
		refusal := admit.Refuse(volume.Unsupported, old.ID(), "no controller of the plugin expands volumes")
		refusal.Plugin = row.Spec.Plugin
		return refusal
	default:
		row.Growth.Wanted = true
		row.Growth.From = size
	}
	return nil
}

// sizeBeforeGrowth returns a volume's real size or, where that is unknown, the minimum that it last met.
func sizeBeforeGrowth(row *state.VolumeRow) int64 {
	switch {
	case row.Status.Bytes > 0:
		return row.Status.Bytes
	case row.Growth.Wanted:
		return row.Growth.From
	}
	return row.Spec.MinBytes
}

func (d *Draft) growthMayBeUnderWay(row *state.VolumeRow) bool {
	if !row.Growth.OnlyOnNodes {
		return row.Step.Kind == claims.Expand && !row.Step.Failed()
	}
	for _, on := range d.state.VolumeEntry(row.ID()).OnNodes.All() {
		if step := on.Attachment.DueStep(); step.Kind == claims.ExpandNode && !step.Failed() {
			return true
		}
	}
	return false
}

// owesExpand reports whether a volume that has been made has an expand step due.
func (d *Draft) owesExpand(row *state.VolumeRow) bool {
	return admit.Grows(d.state, row) && !row.Growth.OnlyOnNodes && !d.growthWaitsForHolders(row)
}

func (d *Draft) growthWaitsForHolders(row *state.VolumeRow) bool {
	return admit.GrowsOffline(d.state, row) && d.state.VolumeEntry(row.ID()).Holding.Usage() != 0
}

// growthMessage says what a growth that has no step of its own waits for, or returns "".
func (d *Draft) growthMessage(row *state.VolumeRow) string {
	switch {
	case !row.Growth.Wanted || row.Step.Kind != 0:
		return ""
	case row.Growth.OnlyOnNodes:
		return "its growth waits for an expand-node step, which needs a writer's mount"
	}
	return "its growth waits until no claim holds it, since the plugin expands only idle volumes"
}

func (d *Draft) completeExpansion(old *state.VolumeRow, outcome *claims.Outcome) {
	row := *old
	onlyOnNodes := outcome.OnlyOnNodes && row.Spec.Kind == volume.CSI
	if onlyOnNodes {
		row.Growth.OnlyOnNodes = true
	} else {
		d.recordSize(&row, cmp.Or(outcome.Bytes, old.Spec.MinBytes))
	}
	// An expansion that the nodes owe from before is still owed.
	stillOwed := row.OwedByNextWriter || row.NodeBytes > 0 && !d.state.Has(rules.GrowthOnRequest)
	if row.Spec.Kind == volume.CSI && (outcome.ExpandOnNodes || onlyOnNodes || stillOwed) {
		row.OwedByNextWriter = d.state.Has(rules.GrowthOnRequest)
		row.NodeBytes = row.Status.Bytes
		if onlyOnNodes {
			row.NodeBytes = row.Spec.MinBytes
		}
	}
	d.putVolume(old, &row)
	for node, on := range d.state.VolumeEntry(row.ID()).OnNodes.All() {
		if on.Attachment.DueStep().Kind == claims.ExpandNode {
			d.putStep(on.Attachment, state.PendingStep{}) // it was for the old size
		} else {
			d.unsettledAttachments = append(d.unsettledAttachments, attachmentKey{row.ID(), node})
		}
	}
}

// recordSize ends a growth with the size that it reached, or fails it if that is too small.
func (d *Draft) recordSize(row *state.VolumeRow, bytes int64) {
	row.Status.Bytes = bytes
	if !row.BelowItsMinimum() || roundedDown(row) && d.state.Has(rules.GrowthOnRequest) {
		row.Growth = state.Growth{}
		return
	}
	message := fmt.Sprintf("the plugin made it %d bytes, short of the %d asked for", bytes, row.Spec.MinBytes)
	row.Step.Failure = claims.Failure{Message: message, Final: true}
}

// roundedDown reports whether a host volume has its minimum in whole MiB, which is what many plugins give.
func roundedDown(row *state.VolumeRow) bool {
	const mib = 1 << 20
	return row.Spec.Kind == volume.Host && row.Status.Bytes == row.Spec.MinBytes/mib*mib
}

// settleNodeExpansion owes expand-node for as long as an attachment is behind and has a mount to use.
func (d *Draft) settleNodeExpansion(entry *state.VolumeEntry, on state.VolumeOnNode) {
	a, row := on.Attachment, entry.Row
	due := row.NodeBytes > a.ExpandedTo || row.OwedByNextWriter
	if due {
		c := on.MountToExpand()
		report, reported := d.state.Node(a.Node).Reports().CSINodes[row.Spec.Plugin]
		due = c != nil && (!d.state.Has(rules.GrowthOnRequest) || !c.ReadOnly && (report.Expands || !reported))
	}
	switch {
	case due && a.Step.Kind == 0:
		d.putStep(a, d.draft.NewStep(claims.ExpandNode))
	case !due:
		d.putStep(a, state.PendingStep{})
	}
}

func (d *Draft) completeNodeExpansion(a state.AttachmentRow, outcome *claims.Outcome) {
	old := d.state.Volume(a.Volume)
	a.ExpandedTo = old.NodeBytes
	a.Step = state.PendingStep{}
	d.putAttachment(&a)
	if !old.OwedByNextWriter {
		return
	}
	row := *old
	row.OwedByNextWriter = false
	if row.Growth.OnlyOnNodes {
		// A node may give the size of the file system, which is a little less than the volume's.
		row.Status.Bytes = max(outcome.Bytes, row.NodeBytes)
		row.Growth = state.Growth{}
	}
	d.putVolume(old, &row)
}

// carryOverGrowth records, for a state whose rules derived it, whether a volume is to grow.
func (d *Draft) carryOverGrowth(row *state.VolumeRow) {
	if row.BelowItsMinimum() && !roundedDown(row) {
		row.Growth = state.Growth{Wanted: true, From: row.Status.Bytes}
	}
	// Whether any node has expanded it is known only while that attachment lasts.
	row.OwedByNextWriter = row.NodeBytes > 0
	for _, on := range d.state.VolumeEntry(row.ID()).OnNodes.All() {
		if on.Attachment != nil && on.Attachment.ExpandedTo >= row.NodeBytes {
			row.OwedByNextWriter = false
		}
	}
}
