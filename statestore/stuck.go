package statestore

import (
	"slices"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Stuck is what should have moved on by now.
type Stuck struct {
	// Claims are those that are waiting, stopping or releasing, by alloc.
	Claims []claims.Claim
	// Steps are the due steps, oldest first.
	Steps []claims.Step
}

// Stuck returns the claims that have been in a passing phase, and the steps that have been due, since before a
// time. It leaves out whatever began in a batch that had no clock. It reads every claim and due step.
func (v *View) Stuck(since time.Time) Stuck {
	var stuck Stuck
	limit := volume.TimestampOf(since)
	isStuck := func(c claims.Claim) bool { return c.Phase != claims.Granted && c.SinceTime.Before(limit) }
	for row := range v.state().StoredAllocs() {
		if !slices.ContainsFunc(row.Claims, func(c *state.ClaimRow) bool { return isStuck(c.Claim) }) {
			continue
		}
		for _, c := range v.ClaimsOfAlloc(row.Alloc.ID) {
			if isStuck(c) {
				stuck.Claims = append(stuck.Claims, c)
			}
		}
	}
	for owner := range v.state().OwnersAfter(0) {
		if owner.DueStep().Since.Before(limit) {
			stuck.Steps = append(stuck.Steps, v.state().StepOf(owner))
		}
	}
	return stuck
}
