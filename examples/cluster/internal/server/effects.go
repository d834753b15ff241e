package server

import (
	"context"
	"slices"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// volumeChange is a volume on both sides of a batch. One that the batch makes has no before.
type volumeChange struct {
	before *volume.Volume
	after  volume.Volume
}

func (c volumeChange) grows() bool {
	return c.before != nil && c.after.Spec.MinBytes > c.before.Spec.MinBytes
}

func (c volumeChange) reclaims() bool {
	return c.before != nil && isGoing(c.after) && !isGoing(*c.before)
}

func isGoing(v volume.Volume) bool {
	return v.Status.DeleteWhenIdle || v.Status.State == volume.Deleting
}

// foresee returns what a batch would do to the volumes that the job would then own. Those include
// all that its templates would make.
func (j job) foresee(store *statestore.Store, batch []statestore.Command) (changes []volumeChange, err error) {
	before := store.View()
	staged, err := store.Stage(batch...) // only to look at: the log does the committing
	if err != nil {
		return nil, err
	}
	for after := range staged.View().Volumes(statestore.Filter{Namespace: j.namespace, OwnerJob: j.name}) {
		change := volumeChange{after: after.Volume}
		old, existed := before.Volume(after.Spec.Key())
		if existed {
			change.before = &old.Volume
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// commitJudged commits a batch if the policy allows the volumes that it would make or grow, so that a
// template is no way around it.
func (s *server) commitJudged(ctx context.Context, batch []statestore.Command, changes []volumeChange, override bool) (api.Effects, error) {
	var effects api.Effects
	for _, change := range changes {
		findings, err := change.judge(ctx, override)
		if err != nil {
			return api.Effects{}, err
		}
		for _, finding := range findings {
			if !slices.Contains(effects.Warnings, finding) {
				effects.Warnings = append(effects.Warnings, finding)
			}
		}
		if change.grows() {
			effects.Growing = append(effects.Growing, change.after.Spec.Key())
		}
		if change.reclaims() {
			effects.Reclaimed = append(effects.Reclaimed, change.after.Spec.Key())
		}
	}
	_, err := s.commit(ctx, batch...)
	return effects, err
}

func (c volumeChange) judge(ctx context.Context, override bool) ([]placement.Finding, error) {
	review := placement.Review{Action: placement.Create, Spec: c.after.Spec, Existing: c.before}
	switch {
	case c.grows():
		review.Action = placement.Update
	case c.before != nil:
		return nil, nil
	}
	return placement.Policy(policy).Enforce(ctx, review, override)
}
