package admit

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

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
		if step.Kind == 0 && entry.OnNodes.Get(c.Node).Attachment.AwaitsPlugin() {
			wait.Reason = volume.PluginMissing
		}
	case volume.VolumeNotReady:
		if entry.Row != nil {
			step = entry.Row.Step
		}
	case volume.InUse:
		wait.Holders = grantRivals(entry, c)
		step = nextStepOfReleasing(s, entry, wait.Holders)
	case volume.AttachLimit:
		wait.Holders = slotHolders(s, c.Node, c.Plugin, claims.Phase.Holds)
	}
	if step.Kind != 0 {
		wait.Step = step.Token(c.Volume.Key)
		wait.Failure = step.Failure
	}
	return wait
}

// grantRivals names the allocs that must go before a waiting claim can be granted.
func grantRivals(entry *state.VolumeEntry, c *state.ClaimRow) []volume.AllocID {
	if !entry.Holding.Admits(&c.Claim) {
		return rivals(entry.Holders, c.Usage(), c.Node, claims.Phase.Holds)
	}
	// They keep an attachment that is in the way. That is on another node only if it limits who may write.
	among := state.ClaimsIn(entry.OnNodes.Get(c.Node).Claims)
	if !c.ReadOnly && !mayWriteThrough(entry, nil, c.ExternalNodeID) {
		among = entry.Holders()
	}
	return holders(among, func(holder *state.ClaimRow) bool {
		if !holder.Phase.Holds() {
			return false
		}
		a := entry.OnNodes.Get(holder.Node).Attachment
		if holder.Node == c.Node {
			return a.Undoing() || a != nil && a.ReadOnly && !c.ReadOnly
		}
		return a != nil && !c.ReadOnly && (a.SoleWriter || a.ReadOnly && a.ExternalNodeID == c.ExternalNodeID)
	})
}

// nextStepOfReleasing returns the step that the first of these allocs that is releasing the volume waits on.
func nextStepOfReleasing(s *state.State, entry *state.VolumeEntry, allocs []volume.AllocID) state.PendingStep {
	for _, id := range allocs {
		for _, c := range s.Alloc(id).Claims {
			if c.Phase == claims.Releasing && c.Volume.Key == entry.Row.ID() {
				return nextStepOf(entry, c)
			}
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

// FinalFailure returns the refusal of an alloc that waits for a step that has failed permanently, or nil.
func FinalFailure(s *state.State, id volume.AllocID) error {
	for _, wait := range Waits(s, id) {
		if wait.Failure.Final {
			detail := fmt.Sprintf("its %s step has failed permanently: %s", wait.Step.Kind, wait.Failure.Message)
			return &volume.Refusal{Reason: volume.VolumeNotReady, Request: wait.Request, Volume: wait.Volume, Holders: wait.Holders, Detail: detail}
		}
	}
	return nil
}
