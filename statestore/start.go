package statestore

import (
	"context"

	"github.com/berth/berth/claims"
)

// MayStart reports whether an alloc's volumes let it start. It is [View.CanStart] for a program that treats
// all its allocs alike: one with no requests has no claims, so the store keeps nothing under its ID, and
// it may always start.
func (v *View) MayStart(alloc claims.Alloc) bool {
	return len(alloc.Requests) == 0 || v.CanStart(alloc.ID)
}

// WaitMayStart is [Store.WaitCanStart] for any alloc. For one with no requests it returns at once.
func (s *Store) WaitMayStart(ctx context.Context, alloc claims.Alloc) (*View, error) {
	if view := s.View(); view.MayStart(alloc) {
		return view, nil
	}
	return s.WaitCanStart(ctx, alloc.ID)
}
