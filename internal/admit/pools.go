package admit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// poolHolds reports whether a pool can hold a new volume, once others have taken some bytes. A pool that has
// no report, and so is nil, holds anything.
func poolHolds(pool *state.PoolEntry, bytes, taken int64) bool {
	if pool == nil {
		return true
	}
	bytes = max(bytes, 1) // a volume with no minimum still takes something
	row := pool.Row
	return bytes <= pool.Free()-taken && (row.LargestVolume == 0 || bytes <= row.LargestVolume) &&
		(row.TooSmallFor == 0 || bytes < row.TooSmallFor)
}

func describePool(pool *state.PoolEntry, bytes int64) string {
	row := pool.Row
	text := fmt.Sprintf("it needs %d bytes, and the storage pool for %.256s has %d free", bytes, volume.Topology{row.Place}, pool.Free())
	if row.LargestVolume > 0 {
		text += fmt.Sprintf(", and at most %d for one volume", row.LargestVolume)
	}
	if row.TooSmallFor > 0 {
		text += fmt.Sprintf(", and has refused %d since its last report", row.TooSmallFor)
	}
	return text
}

// ChoosePool returns the pool from which to make a CSI volume, or nil if that has no report. It has room
// for the volume if any that the spec allows does.
func ChoosePool(s *state.State, row *state.VolumeRow) *state.PoolEntry {
	spec := &row.Spec
	group := s.PoolsFor(spec)
	switch {
	case group == nil:
		return nil
	case row.Status.Home.Node != "":
		return group.At(row.Status.Home.Segments)
	case len(row.Allowed) > 0: // a template's, which is made in its node's place
		return group.At(firstPlace(row.Status.Topology))
	}
	source := s.SourceTopology(spec)
	for _, place := range overlap(spec.Preferred, source) {
		if pool := roomiestPool(group, place, spec.MinBytes); poolHolds(pool, spec.MinBytes, 0) {
			return pool
		}
	}
	var full *state.PoolEntry
	unreported := false
	for _, place := range allowedPlaces(spec.Topology, source) {
		switch pool := roomiestPool(group, place, spec.MinBytes); {
		case pool == nil:
			unreported = true
		case poolHolds(pool, spec.MinBytes, 0):
			return pool
		default:
			full = pool
		}
	}
	if unreported {
		return nil
	}
	return full
}

// MayBeMadeIn reports whether a create that has reserved nothing may take its bytes from a pool.
func MayBeMadeIn(s *state.State, row *state.VolumeRow, pool *state.PoolEntry) bool {
	spec := &row.Spec
	isThePool := func(found *state.PoolEntry) bool { return found != nil && found.Key == pool.Key }
	switch {
	case spec.Plugin != pool.Row.Plugin || !maps.Equal(spec.Parameters, pool.Row.Parameters):
		return false
	case row.Status.Home.Node != "" || len(row.Allowed) > 0: // it can be in only one place
		return isThePool(ChoosePool(s, row))
	}
	group := s.PoolsFor(spec)
	serves := func(place volume.Segments) bool {
		return pool.Row.Place.Contains(place) || isThePool(roomiestPool(group, place, spec.MinBytes))
	}
	source := s.SourceTopology(spec)
	for _, place := range overlap(spec.Preferred, source) {
		if serves(place) {
			return true
		}
		if roomiestPool(group, place, spec.MinBytes) == nil {
			return false
		}
	}
	return slices.ContainsFunc(allowedPlaces(spec.Topology, source), serves)
}

// allowedPlaces returns where a volume may be made: where it is required to be and its source is, if that
// is anywhere. One empty place is everywhere.
func allowedPlaces(required, source volume.Topology) volume.Topology {
	for _, places := range []volume.Topology{overlap(required, source), required, source} {
		if len(places) > 0 {
			return places
		}
	}
	return volume.Topology{nil}
}

// overlap narrows places to a topology, which may be empty, and keeps their order.
func overlap(places, topology volume.Topology) (shared volume.Topology) {
	for _, place := range places {
		if topology.Reaches(place) {
			shared = append(shared, place)
			continue
		}
		for _, other := range topology {
			if other.Contains(place) {
				shared = append(shared, other)
			}
		}
	}
	return shared
}

func firstPlace(topology volume.Topology) volume.Segments {
	if len(topology) == 0 {
		return nil
	}
	return topology[0]
}

// roomiestPool returns the best of the pools that lie in a place, else the one that it lies in, else nil.
func roomiestPool(group *state.PoolGroup, place volume.Segments, bytes int64) (best *state.PoolEntry) {
	rank := func(pool *state.PoolEntry) int64 {
		if !poolHolds(pool, bytes, 0) {
			return -1
		}
		return pool.Free()
	}
	for pool := range group.All() {
		if pool.Row.Place.Contains(place) && (best == nil || rank(pool) > rank(best)) {
			best = pool
		}
	}
	if best == nil {
		return group.At(place)
	}
	return best
}

// RequireRoom refuses a CSI create that a cordon forbids, or that no pool can hold. The row need not be stored.
func RequireRoom(s *state.State, row state.VolumeRow) error {
	plugin := row.Spec.Plugin
	if row.Status.Home.Node == "" {
		if barred := cordonOf(s, plugin); !barred.everywhere && barred.nodes.Len() == 0 && s.PoolsFor(&row.Spec) == nil {
			return nil // any home would do, and choosing one goes through the plugin's nodes
		}
		row.Status.Home = ChooseHome(s, &row, 0)
	}
	refusal := &volume.Refusal{Volume: volume.Ref{Key: row.ID()}, Plugin: plugin, Node: row.Status.Home.Node}
	if cordoned(s, plugin, refusal.Node) {
		refusal.Reason = volume.Paused
		refusal.Detail = describeCordon(s, plugin)
		return refusal
	}
	if pool := ChoosePool(s, &row); !poolHolds(pool, row.Spec.MinBytes, 0) {
		refusal.Reason = volume.NoCapacity
		refusal.Detail = describePool(pool, row.Spec.MinBytes)
		return refusal
	}
	return nil
}
