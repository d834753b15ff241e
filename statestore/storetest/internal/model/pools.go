package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Storage pools".

// poolID spells out a pool's plugin, place and parameters. It is empty for no pool.
type poolID string

func poolIDOf(plugin volume.PluginID, place volume.Segments, parameters map[string]string) poolID {
	folded := map[string]string{}
	for key, value := range place {
		folded[strings.ToLower(key)] = value
	}
	return poolID(fmt.Sprintf("%q %q %q", plugin, folded, parameters))
}

func (m *Model) reportPool(report statestore.ReportPool) Reasons {
	id := poolIDOf(report.Plugin, report.Pool.Place, report.Pool.Parameters)
	last, known := m.pools[id]
	m.pools[id] = statestore.PoolInfo{Plugin: report.Plugin, StoragePool: report.Pool, AsOf: report.AsOf}
	for _, v := range m.volumes {
		if v.reservedIn == id && v.owes != claims.Create && v.madeAt <= report.AsOf {
			v.reservedIn = ""
		}
		underWay := v.spec.Kind == volume.CSI && m.owedFor(v) == claims.Create
		if !known && underWay && v.reservedIn == "" && slices.Contains(m.poolsUnderWay(v), id) {
			v.reservedIn = id
			v.soughtPool = false
		}
	}
	bad := badID(report.Plugin) || badSegments(report.Pool.Place) || report.Pool.FreeBytes < 0 || report.Pool.LargestVolume < 0
	return when(bad || report.AsOf >= m.index, volume.Invalid) | when(report.AsOf < last.AsOf, volume.Stale)
}

func (m *Model) removePool(command statestore.RemovePool) Reasons {
	id := poolIDOf(command.Plugin, command.Place, command.Parameters)
	delete(m.pools, id)
	for _, v := range m.volumes {
		if v.reservedIn == id {
			v.reservedIn = ""
		}
	}
	return when(badID(command.Plugin) || badSegments(command.Place), volume.Invalid)
}

// poolsFor returns the pools that have a spec's plugin and parameters, and whose place passes a test.
func (m *Model) poolsFor(spec volume.Spec, suits func(place volume.Segments) bool) []poolID {
	return where(slices.Sorted(maps.Keys(m.pools)), func(id poolID) bool {
		pool := m.pools[id]
		return pool.Plugin == spec.Plugin && maps.Equal(pool.Parameters, spec.Parameters) && suits(pool.Place)
	})
}

func liesInside(inner, outer volume.Segments) bool { return inside(volume.Topology{outer}, inner) }

// poolOf returns the pool of a place.
func (m *Model) poolOf(spec volume.Spec, place volume.Segments) poolID {
	around := m.poolsFor(spec, func(other volume.Segments) bool { return liesInside(place, other) })
	if len(around) == 0 {
		return ""
	}
	return slices.MaxFunc(around, func(a, b poolID) int { return cmp.Compare(len(m.pools[a].Place), len(m.pools[b].Place)) })
}

func (m *Model) reserved(id poolID) (bytes int64) {
	for _, v := range m.volumes {
		if v.reservedIn == id {
			bytes += max(v.spec.MinBytes, v.status.Bytes)
		}
	}
	return bytes
}

func (m *Model) unreserved(id poolID) int64 { return m.pools[id].FreeBytes - m.reserved(id) }

// canHold is true of no pool, too.
func (m *Model) canHold(id poolID, spec volume.Spec) bool {
	pool, reported := m.pools[id]
	size := max(spec.MinBytes, 1)
	tooLarge := pool.LargestVolume > 0 && size > pool.LargestVolume || pool.TooSmallFor > 0 && size >= pool.TooSmallFor
	return !reported || size <= m.unreserved(id) && !tooLarge
}

// reserveAt is for a create that can be in only one place.
func (m *Model) reserveAt(v *record, place volume.Segments) Reasons {
	id := m.poolOf(v.spec, place)
	refused := when(!m.canHold(id, v.spec), volume.NoCapacity)
	v.reservedIn = id
	v.soughtPool = false
	return refused
}

// reserveAnywhere is for a create that has no template and no home.
func (m *Model) reserveAnywhere(v *record) Reasons {
	required := m.requiredPlaces(v)
	preferred := m.narrowed(v.spec, v.spec.Preferred)
	for i, place := range slices.Concat(preferred, required) {
		pools := m.poolsServing(v.spec, place)
		if i < len(preferred) && len(pools) == 0 {
			return none
		}
		roomy := where(pools, func(id poolID) bool { return m.canHold(id, v.spec) })
		if len(roomy) > 0 {
			v.reservedIn = pickBest(m, roomy, m.unreserved)
			v.soughtPool = true
			return none
		}
	}
	unchecked := slices.ContainsFunc(required, func(place volume.Segments) bool { return len(m.poolsServing(v.spec, place)) == 0 })
	return when(!unchecked, volume.NoCapacity)
}

// preferences puts first the place at which a create has found its pool. Where it can be, that is one that its spec names.
func (m *Model) preferences(v *record) volume.Topology {
	place := m.pools[v.reservedIn].Place
	if len(place) == 0 || !v.soughtPool {
		return v.spec.Preferred
	}
	preferred := m.narrowed(v.spec, v.spec.Preferred)
	for i, asked := range slices.Concat(preferred, m.requiredPlaces(v)) {
		inSpec := i < len(preferred) || len(v.spec.Topology) > 0
		if liesInside(asked, place) || inSpec && liesInside(place, asked) {
			return startingAt(asked, v.spec.Preferred)
		}
	}
	return startingAt(place, v.spec.Preferred)
}

// poolsServing returns the pools inside a place or, if there are none, the pool of that place.
func (m *Model) poolsServing(spec volume.Spec, place volume.Segments) []poolID {
	pools := m.poolsFor(spec, func(other volume.Segments) bool { return liesInside(other, place) })
	if around := m.poolOf(spec, place); len(pools) == 0 && around != "" {
		return []poolID{around}
	}
	return pools
}

// placesToTry returns a create's preferred places and then its required ones. A preferred place that has no
// pool is the last.
func (m *Model) placesToTry(v *record) volume.Topology {
	preferred := m.narrowed(v.spec, v.spec.Preferred)
	for i, place := range preferred {
		if len(m.poolsServing(v.spec, place)) == 0 {
			return preferred[:i+1]
		}
	}
	return slices.Concat(preferred, m.requiredPlaces(v))
}

func (m *Model) requiredPlaces(v *record) volume.Topology {
	if len(v.spec.Topology) == 0 {
		return m.narrowed(v.spec, volume.Topology{{}})
	}
	if parts := m.narrowed(v.spec, v.spec.Topology); len(parts) > 0 {
		return parts
	}
	return v.spec.Topology
}

// poolsUnderWay returns the pools in which a create that has reserved nothing may be.
func (m *Model) poolsUnderWay(v *record) (pools []poolID) {
	switch {
	case v.status.Home.Node != "":
		pools = append(pools, m.poolOf(v.spec, v.status.Home.Segments))
	case len(v.allowed) > 0:
		pools = append(pools, m.poolOf(v.spec, v.templatePlace()))
	default:
		for _, place := range m.placesToTry(v) {
			pools = append(pools, m.poolsServing(v.spec, place)...)
		}
	}
	return pools
}

// noteNoRoom is for a create that has failed for lack of room.
func (m *Model) noteNoRoom(v *record) {
	pool, reported := m.pools[v.reservedIn]
	if !reported {
		return
	}
	size := max(v.spec.MinBytes, 1)
	pool.TooSmallFor = min(size, cmp.Or(pool.TooSmallFor, size))
	m.pools[v.reservedIn] = pool
}

// Pools returns every reported pool, in no order.
func (m *Model) Pools() []statestore.PoolInfo {
	var list []statestore.PoolInfo
	for id, pool := range m.pools {
		pool.Reserved = m.reserved(id)
		list = append(list, pool)
	}
	return list
}
