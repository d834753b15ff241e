package server

import (
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

const sizeLimit = 100 << 30

// policy is the cluster's [placement.Policy].
func policy(_ context.Context, review placement.Review) ([]placement.Finding, error) {
	var findings []placement.Finding
	object := func(when bool, level placement.Level, message string) {
		if when {
			findings = append(findings, placement.Finding{Level: level, Message: message})
		}
	}
	spec := review.Spec
	var before volume.Spec // what was let through once needs no second override
	if review.Existing != nil {
		before = review.Existing.Spec
	}
	object(path.Clean(spec.Path) == "/", placement.HardMandatory, "a node's root directory cannot be a volume")
	object(spec.MinBytes > max(sizeLimit, before.MinBytes), placement.SoftMandatory, "capacity_min is over 100 GiB")
	object(worldWritable(spec) && !worldWritable(before), placement.SoftMandatory, "the mode lets every user write")
	object(review.Action == placement.Create && spec.MinBytes == 0, placement.Advisory, "no capacity_min, so no room is reserved")
	return findings, nil
}

func worldWritable(spec volume.Spec) bool {
	mode, err := strconv.ParseUint(spec.Parameters["mode"], 8, 32)
	return spec.Plugin == hostplugin.Mkdir && err == nil && mode&0o002 != 0
}

// commitJudged commits a plan if the policy allows the volumes that its templates would make, so
// that a template is no way around it.
func (s *server) commitJudged(ctx context.Context, batch []statestore.Command, override bool) (warnings []placement.Finding, err error) {
	before := s.fsm.store.View()
	staged, err := s.fsm.store.Stage(batch...) // only to look at: the log does the committing
	if err != nil {
		return nil, err
	}
	for _, spec := range madeBy(batch, before, staged.View()) {
		findings, err := placement.Policy(policy).Enforce(ctx, placement.Review{Action: placement.Create, Spec: spec}, override)
		if err != nil {
			return nil, err
		}
		for _, finding := range findings {
			if !slices.Contains(warnings, finding) {
				warnings = append(warnings, finding)
			}
		}
	}
	_, err = s.commit(ctx, batch...)
	return warnings, err
}

// madeBy returns the volumes that a batch's placements claim and that did not exist before it.
func madeBy(batch []statestore.Command, before, after *statestore.View) (made []volume.Spec) {
	for _, command := range batch {
		place, _ := command.(statestore.Place)
		for _, claim := range after.ClaimsOfAlloc(place.Alloc.ID) {
			_, old := before.Volume(claim.Volume.Key)
			if v, dynamic := after.Volume(claim.Volume.Key); dynamic && !old {
				made = append(made, v.Spec)
			}
		}
	}
	return made
}
