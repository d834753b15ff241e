package admit

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// JudgeGrant says why a waiting claim cannot be granted, or returns zero.
func JudgeGrant(s *state.State, c *state.ClaimRow) volume.Reason {
	entry, node := s.Entry(c.Volume), s.NodeEntry(c.Node)
	switch {
	case !node.Row().Known():
		return volume.NodeUnknown
	case !node.Row().Up():
		return volume.NodeNotReady
	case entry.Row != nil && entry.Row.Status.State != volume.Ready:
		return volume.VolumeNotReady
	case entry.Row == nil && s.CellOf(node, c.Volume.Name).Holder != state.StaticVolume:
		return volume.VolumeNotReady
	case !entry.Holding.Admits(&c.Claim):
		return volume.InUse
	case entry.Row == nil && s.Has(rules.OneDirectory):
		cell := s.CellOf(node, c.Volume.Name)
		return judgeSharedPath(&cell.VolumeFacts, c.ReadOnly, c.Usage())
	case c.Kind == volume.Host:
		return 0
	}
	report, reported := node.Row().Reports().CSINodes[c.Plugin]
	switch {
	case !reported:
		return volume.PluginMissing
	case report.Free(int(node.Slots.Get(c.Plugin).Holding)) <= 0 && entry.OnNodes.Get(c.Node).Use.Holding == 0:
		return volume.AttachLimit
	}
	return 0
}

// Waits lists the claims that keep an alloc from starting.
func Waits(s *state.State, id volume.AllocID) (waits []claims.Wait) {
	row := s.Alloc(id)
	if row == nil {
		return nil
	}
	for _, c := range row.Claims {
		if c.BlocksStart() {
			waits = append(waits, waitOf(s, c))
		}
	}
	return waits
}

func waitOf(s *state.State, c *state.ClaimRow) claims.Wait {
	entry := s.Entry(c.Volume)
	wait := claims.Wait{Request: c.Request, Volume: c.Volume, Phase: c.Phase}
	if c.Phase == claims.Waiting {
		wait.Reason = JudgeGrant(s, c)
	} else if c.DataInDoubt {
		wait.Reason = volume.VolumeNotReady
	}
	var step state.PendingStep
	switch wait.Reason {
	case 0:
		step = nextStepOf(entry, c)
	case volume.VolumeNotReady:
		if entry.Row != nil {
			step = entry.Row.Step
		}
	case volume.InUse:
		wait.Holders = rivals(entry, c.Usage(), c.Node, claims.Phase.Holds)
		step = nextStepOfReleasing(entry, wait.Holders)
	case volume.AttachLimit:
		wait.Holders = slotHolders(s, c.Node, c.Plugin, claims.Phase.Holds)
	}
	if step.Kind != 0 {
		wait.Step = step.Token(c.Volume.Key)
		wait.Failure = step.Failure
	}
	return wait
}

// nextStepOfReleasing returns the step that the first releasing claim of these allocs is waiting on.
func nextStepOfReleasing(entry *state.VolumeEntry, allocs []volume.AllocID) state.PendingStep {
	for c := range entry.Claims() {
		if c.Phase == claims.Releasing && slices.Contains(allocs, c.Alloc) {
			return nextStepOf(entry, c)
		}
	}
	return state.PendingStep{}
}

// nextStepOf returns the step that a claim that holds is waiting on.
func nextStepOf(entry *state.VolumeEntry, c *state.ClaimRow) state.PendingStep {
	if c.Step.Kind != 0 || !c.Mounted() || c.Mount == claims.Published {
		return c.Step
	}
	return entry.OnNodes.Get(c.Node).Attachment.Step
}
