package statestore

import (
	"cmp"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Totals counts what a store has, for a dashboard. Each map has an entry for every state or phase.
type Totals struct {
	Volumes   map[volume.State]int
	Snapshots map[volume.SnapshotState]int
	Claims    map[claims.Phase]int
	// Of the steps that are due, StepsFailing have a failure, and of those StepsFailedForGood are not being retried.
	StepsDue, StepsFailing, StepsFailedForGood int
}

// Totals returns the counts, in constant time.
func (v *View) Totals() Totals {
	totals := v.state().Totals()
	return Totals{
		Volumes:   countsBy[volume.State](totals.Volumes[:]),
		Snapshots: countsBy[volume.SnapshotState](totals.Snapshots[:]),
		Claims:    countsBy[claims.Phase](totals.Claims[:]),

		StepsDue: v.state().StepsDue(), StepsFailing: int(totals.StepsFailing), StepsFailedForGood: int(totals.StepsFailedForGood),
	}
}

// countsBy turns counts that are indexed by an enumeration, which starts at 1, into a map.
func countsBy[K ~uint8](counts []int32) map[K]int {
	byKey := make(map[K]int, len(counts))
	for key := 1; key < len(counts); key++ {
		byKey[K(key)] = int(counts[key])
	}
	return byKey
}

// Consumption is what a namespace takes, as a [Quota] counts it.
type Consumption struct {
	Namespace string
	// Plugin is empty for host volumes that have none, and for a whole namespace.
	Plugin             volume.PluginID `json:",omitzero"`
	Volumes, Snapshots int
	Bytes              int64
}

// Consumption returns what a namespace takes from all plugins together. It reads no volume.
func (v *View) Consumption(namespace string) Consumption {
	return Consumption(v.state().Consumption(cmp.Or(namespace, volume.DefaultNamespace)))
}

// Consumptions yields what each namespace takes from each plugin, in that order. It reads no volume.
func (v *View) Consumptions() iter.Seq[Consumption] {
	return convert(v.state().Consumptions(), func(c state.Consumption) Consumption { return Consumption(c) })
}
