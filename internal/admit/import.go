package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// RequireImportable refuses the claim of an alloc that already runs, if it conflicts with what the
// store has. The refusal names neither the request, the volume nor the node.
func RequireImportable(s *state.State, alloc *claims.Alloc, request *volume.Request, c *state.ClaimRow) *volume.Refusal {
	entry := s.Entry(c.Volume)
	switch {
	case entry.Row != nil && entry.Row.Status.State == volume.Deleting:
		return &volume.Refusal{Reason: volume.VolumeNotReady, Detail: describeState(entry.Row)}
	case !entry.Live.Admits(&c.Claim) || !entry.Holding.Admits(&c.Claim):
		anyPhase := func(claims.Phase) bool { return true }
		return &volume.Refusal{Reason: volume.InUse, Holders: rivals(entry.Claims, c.Usage(), c.Node, anyPhase)}
	case request.Sticky && !stickyMayImport(s, alloc.Replica(), request, c.Volume):
		return &volume.Refusal{Reason: volume.Pinned, Detail: describePinned(s, c.Volume, alloc.Replica(), request)}
	case beingDetached(s, c):
		return &volume.Refusal{Reason: volume.InUse, Detail: "the volume is being detached from the node"}
	}
	return nil
}

func stickyMayImport(s *state.State, replica claims.Replica, request *volume.Request, ref volume.Ref) bool {
	entry, pin := s.Entry(ref), s.Pin(replica, request.Name)
	ownedByAnother := entry.Owner() != claims.Replica{} && entry.Owner() != replica
	if ownedByAnother && Owns(true, request.ReadOnly, request.Access) {
		return false
	}
	return pinAllows(request, pin != nil, pin != nil && pin.Volume == ref, entry.Pins.Len() > 0)
}

func beingDetached(s *state.State, c *state.ClaimRow) bool {
	a := s.Entry(c.Volume).OnNodes.Get(c.Node).Attachment
	if c.Mounted() {
		return a.Undoing() || a.DueStep().Kind == claims.Detach
	}
	return a.Undoing() && s.Has(rules.Attachments)
}
