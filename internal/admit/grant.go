package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// JudgeGrant says why a waiting claim cannot be granted, or returns zero.
func JudgeGrant(s *state.State, c *state.ClaimRow) volume.Reason {
	entry := s.Entry(c.Volume)
	return judgeGrant(s, entry, c, &supposition{holding: entry.Holding})
}

// supposition is the claims that hold, as they would be after some had come or gone on one node.
type supposition struct {
	holding claims.Tally // the volume's
	// These are changes: in the volume's holders on the node, and in the slots that its plugin has taken there.
	holdersOnNode, slots int32
}

// judgeGrant is JudgeGrant on a supposition. The entry is that of the claim's volume.
func judgeGrant(s *state.State, entry *state.VolumeEntry, c *state.ClaimRow, supposed *supposition) volume.Reason {
	node, holding := s.NodeEntry(c.Node), &supposed.holding
	switch {
	case !node.Row().Known():
		return volume.NodeUnknown
	case !node.Row().Up():
		return volume.NodeNotReady
	case entry.Row == nil:
		return judgeStaticGrant(s, c, node, holding)
	case entry.Row.Status.State != volume.Ready:
		return volume.VolumeNotReady
	case !holding.Admits(&c.Claim):
		return volume.InUse
	case c.Kind == volume.Host:
		return 0
	}
	report, reported := node.Row().Reports().CSINodes[c.Plugin]
	on := entry.OnNodes.Get(c.Node)
	takenSlots := node.Slots.Get(c.Plugin).Holding + supposed.slots
	hasSlot := on.Use.Holding+supposed.holdersOnNode > 0
	switch {
	case !reported:
		return volume.PluginMissing
	case !hasSlot && report.Free(int(takenSlots)) <= 0:
		return volume.AttachLimit
	case !s.Has(rules.Attachments):
		return 0
	case on.Attachment.Undoing(), !c.ReadOnly && !mayWriteThrough(entry, on.Attachment, report.ExternalNodeID):
		return volume.InUse
	case !s.TopologyFor(entry.Row, c.Node).Reaches(report.Topology):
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
	gone := supposition{holding: entry.Holding, holdersOnNode: -on.Use.Holding, slots: -1}
	gone.holding.Remove(&leaving.Claim)
	for c := range state.ClaimsIn(on.Claims) {
		alike := c.Capability == leaving.Capability && c.ReadOnly == leaving.ReadOnly
		if c.Phase == claims.Waiting && c.Mount == claims.MountWanted && alike && judgeGrant(s, entry, c, &gone) == 0 {
			return c
		}
	}
	return nil
}
