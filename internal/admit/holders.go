package admit

import (
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// maxHolders bounds the allocs that one refusal names.
const maxHolders = 32

// rivals names allocs whose claims, in the phases that count, keep out a usage on a node.
func rivals(among func() iter.Seq[*state.ClaimRow], usage claims.Usage, node volume.NodeID, counts func(claims.Phase) bool) []volume.AllocID {
	direct := holders(among(), func(c *state.ClaimRow) bool {
		elsewhere := c.Kind == volume.CSI && c.Capability.Access == volume.SingleNodeMultiWriter && c.Node != node
		return counts(c.Phase) && (elsewhere || !c.Usage().Join(usage).Sound())
	})
	if len(direct) > 0 {
		return direct
	}
	// A reader that allows one writer has set the writers against each other.
	return holders(among(), func(c *state.ClaimRow) bool { return counts(c.Phase) && !c.ReadOnly })
}

// slotHolders names allocs whose claims, in the phases that count, take a plugin's slots on a node.
func slotHolders(s *state.State, node volume.NodeID, plugin volume.PluginID, counts func(claims.Phase) bool) []volume.AllocID {
	onNode := state.ClaimsIn(s.NodeEntry(node).Claims)
	return holders(onNode, func(c *state.ClaimRow) bool { return c.Plugin == plugin && counts(c.Phase) })
}

// allHolders names the allocs of the claims.
func allHolders(all iter.Seq[*state.ClaimRow]) []volume.AllocID {
	return holders(all, func(*state.ClaimRow) bool { return true })
}

func holders(all iter.Seq[*state.ClaimRow], inTheWay func(*state.ClaimRow) bool) (ids []volume.AllocID) {
	for c := range all {
		if inTheWay(c) && !slices.Contains(ids, c.Alloc) {
			ids = append(ids, c.Alloc)
		}
		if len(ids) == maxHolders {
			break
		}
	}
	return ids
}
