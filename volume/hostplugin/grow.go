package hostplugin

import (
	"cmp"
	"context"

	"github.com/berth/berth/claims"
)

// grow repeats create for a volume that has been made. If that fails, it stays at its old size.
func (n *Node) grow(ctx context.Context, old entry, want record) (claims.Outcome, error) {
	grown := old.record
	grown.Incarnation = want.Incarnation
	grown.Serial = want.Serial
	grown.Phase = live
	grown.Capacity = want.Capacity
	grown.Growth = capacity{}
	if grown.remounts() {
		return n.growThroughPlugin(ctx, old, grown)
	}
	verified, err := n.verify(ctx, grown, trustMark)
	switch {
	case ctx.Err() != nil:
		return claims.Outcome{}, ctx.Err()
	case err != nil:
		return claims.Outcome{}, n.leaveOut(old.record, err)
	case grown.Plugin != Mkdir && grown.Plugin != "":
		return claims.Outcome{}, final("plugin %s did not make %q on this node, and would make new storage rather than grow it", grown.Plugin, grown.Path)
	}
	return claims.Outcome{Path: grown.Path}, n.put(verified)
}

func (n *Node) growThroughPlugin(ctx context.Context, old entry, grown record) (claims.Outcome, error) {
	growing := old
	growing.Serial = grown.Serial
	growing.Growth = grown.Capacity
	if err := n.put(growing); err != nil {
		return claims.Outcome{}, err
	}
	revived, outcome, err := n.revive(ctx, grown, trustMark)
	if err == nil {
		return outcome, n.put(revived)
	}
	if !isFinal(err) {
		return claims.Outcome{}, err
	}
	growing.Growth = old.Growth
	if isLoss(err) {
		growing.present = false
		growing.problem = err
	}
	return claims.Outcome{}, cmp.Or(n.put(growing), err)
}
