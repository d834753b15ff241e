package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// RequireImportable refuses the claim of an alloc that already runs, if it conflicts with what the
// store has. The refusal names neither the request, the volume nor the node.
func RequireImportable(s *state.State, alloc *claims.Alloc, request *volume.Request, c *state.ClaimRow) *volume.Refusal {
	entry := s.Entry(c.Volume)
	pin := s.Pin(alloc.Replica(), request.Name)
	switch {
	case entry.Row != nil && entry.Row.Status.State == volume.Deleting:
		return &volume.Refusal{Reason: volume.VolumeNotReady, Detail: describeState(entry.Row)}
	case !entry.Live.Admits(&c.Claim) || !entry.Holding.Admits(&c.Claim):
		anyPhase := func(claims.Phase) bool { return true }
		return &volume.Refusal{Reason: volume.InUse, Holders: rivals(entry, c.Usage(), c.Node, anyPhase)}
	case request.Sticky && !pinAllows(request, pin != nil, pin != nil && pin.Volume == c.Volume, entry.Pins.Len() > 0):
		return &volume.Refusal{Reason: volume.Pinned, Detail: describePins(entry, pin)}
	case c.Mounted() && entry.OnNodes.Get(c.Node).Attachment.Undoing():
		return &volume.Refusal{Reason: volume.InUse, Detail: "the volume is being detached from the node"}
	}
	return nil
}
