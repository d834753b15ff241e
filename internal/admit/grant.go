package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// JudgeGrant says why a waiting claim cannot be granted, or returns zero.
func JudgeGrant(s *state.State, c *state.ClaimRow) volume.Reason { return judgeGrant(s, c, nil) }

// judgeGrant is JudgeGrant as if another claim, which may be nil, had gone. That one is the volume's last
// holder on the same node.
func judgeGrant(s *state.State, c, leaving *state.ClaimRow) volume.Reason {
	entry, node := s.Entry(c.Volume), s.NodeEntry(c.Node)
	holding := entry.Holding
	if leaving != nil {
		holding.Remove(&leaving.Claim)
	}
	switch {
	case !node.Row().Known():
		return volume.NodeUnknown
	case !node.Row().Up():
		return volume.NodeNotReady
	case entry.Row == nil:
		return judgeStaticGrant(s, c, node, &holding)
	case entry.Row.Status.State != volume.Ready:
		return volume.VolumeNotReady
	case !holding.Admits(&c.Claim):
		return volume.InUse
	case c.Kind == volume.Host:
		return 0
	}
	report, reported := node.Row().Reports().CSINodes[c.Plugin]
	on := entry.OnNodes.Get(c.Node)
	takenSlots := node.Slots.Get(c.Plugin).Holding - state.OneIf(leaving != nil)
	hasSlot := leaving == nil && on.Use.Holding > 0
	switch {
	case !reported:
		return volume.PluginMissing
	case !hasSlot && report.Free(int(takenSlots)) <= 0:
		return volume.AttachLimit
	case !s.Has(rules.Attachments):
		return 0
	case on.Attachment.Undoing(), !c.ReadOnly && !mayWriteThrough(entry, on.Attachment, report.ExternalNodeID):
		return volume.InUse
	case !entry.Row.Status.Topology.Reaches(report.Topology):
		return volume.OutsideTopology
	case holding.Usage() == 0 && awaitsOfflineGrowth(s, entry.Row):
		return volume.VolumeNotReady
	}
	return 0
}

func judgeStaticGrant(s *state.State, c *state.ClaimRow, node *state.NodeEntry, holding *claims.Tally) volume.Reason {
	cell := s.CellOf(node, c.Volume.Name)
	switch {
	case cell.Holder != state.StaticVolume:
		return volume.VolumeNotReady
	case !holding.Admits(&c.Claim):
		return volume.InUse
	case !s.Has(rules.OneDirectory):
		return 0
	}
	return judgeSharedPath(&cell.VolumeFacts, c.ReadOnly, c.Usage())
}

// mayWriteThrough reports whether a writer can use a node's attachment, which may be nil, and leave the
// volume attached read-write on one node at most where that matters.
func mayWriteThrough(entry *state.VolumeEntry, a *state.AttachmentRow, externalNodeID string) bool {
	if a == nil {
		for other := range entry.AttachmentsOnMachine(externalNodeID) {
			if other.ReadOnly {
				return false
			}
		}
		return entry.SoleWriters == 0
	}
	return !a.ReadOnly && entry.SoleWriters == state.OneIf(a.SoleWriter)
}

// Successor returns the waiting claim that can take an attachment over from its last holder, or nil.
func Successor(s *state.State, leaving *state.ClaimRow) *state.ClaimRow {
	entry := s.Entry(leaving.Volume)
	on := entry.OnNodes.Get(leaving.Node)
	a := on.Attachment
	report := s.Node(leaving.Node).Reports().CSINodes[leaving.Plugin]
	sameFlags := a.OldMountFlags == nil || a.OldMountFlags.Equal(entry.Row.Spec.MountFlags)
	if !s.Has(rules.Attachments) || !sameFlags || report.ExternalNodeID != a.ExternalNodeID || a.Step.Kind == claims.Detach {
		return nil
	}
	for c := range state.ClaimsIn(on.Claims) {
		alike := c.Capability == leaving.Capability && c.ReadOnly == leaving.ReadOnly
		if c.Phase == claims.Waiting && c.Mount == claims.MountWanted && alike && judgeGrant(s, c, leaving) == 0 {
			return c
		}
	}
	return nil
}
