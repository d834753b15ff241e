package model_test

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/internal/model"
	"github.com/berth/berth/volume"
)

// This file finds which of several equal homes or pools the store has chosen.

// applyAsStoreChose applies a command to the model, with the choice among equal homes and pools that explains
// the store's answer. If none does, any will show the difference.
func applyAsStoreChose(before *model.Model, command statestore.Command, staged *statestore.Staged, err error) (after *model.Model, refused model.Reasons) {
	for choice := range nodeIDs {
		after, refused = before.Choosing(choice).Apply(command)
		if refused.Allows(volume.ReasonOf(err)) && (err != nil || sameChoices(after, staged.View(), command)) {
			break
		}
	}
	return after, refused
}

func sameChoices(after *model.Model, view *statestore.View, command statestore.Command) bool {
	switch command.(type) {
	case statestore.CreateVolume, statestore.UpdateVolume, statestore.GrowJob:
	default:
		return true
	}
	elsewhere := slices.ContainsFunc(after.Volumes(), func(v statestore.VolumeInfo) bool {
		stored, _ := view.Volume(v.Spec.Key())
		return stored.Status.Home.Node != v.Status.Home.Node
	})
	steeredElsewhere := slices.ContainsFunc(after.Steps(), func(wanted claims.Step) bool {
		return slices.ContainsFunc(slices.Collect(view.StepsOnVolume(wanted.Token.Volume)), func(got claims.Step) bool {
			return wanted.Snapshot == nil && !distinctPlaces(wanted.Volume.Spec.Preferred).Equal(distinctPlaces(got.Volume.Spec.Preferred))
		})
	})
	return !elsewhere && !steeredElsewhere && slices.Equal(listPools(after.Pools()), listPools(slices.Collect(view.Pools())))
}
