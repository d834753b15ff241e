package feasibility

import (
	"context"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
)

// Wait returns a view in which the alloc has a feasible node. It looks at the present state first,
// so nothing is missed between a refusal and the call, and it wakes only for commits that concern
// the alloc's volumes, plugins or pins. An invalid alloc is refused at once, and so is one
// that has ended.
func Wait(ctx context.Context, store *statestore.Store, alloc claims.Alloc) (*statestore.View, error) {
	if err := alloc.Validate(); err != nil {
		return nil, err
	}
	found, err := (*head.Head)(store).Wait(ctx, func(now *state.State) []state.Topic {
		if now.Ended(alloc.ID) {
			return nil
		}
		match := NewPlan((*statestore.View)(now)).Match(alloc) // anew, so that a sleeper keeps no state alive
		for range match.Nodes() {
			return nil
		}
		return match.current().Topics()
	})
	if err == nil && found.Ended(alloc.ID) {
		return nil, admit.AllocEnded(alloc.ID)
	}
	return (*statestore.View)(found), err
}
