package model

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules on a volume that starts from a snapshot or from another volume.

// source is what a new volume's rules ask of either.
type source struct {
	plugin     volume.PluginID
	externalID string
	ready      bool
	bytes      int64
	topology   volume.Topology
}

// size is a volume's real size, or else its minimum.
func (v *record) size() int64 { return cmp.Or(v.status.Bytes, v.spec.MinBytes) }

func (m *Model) volumeAsSource(v *record) *source {
	if v == nil || v.spec.Kind != volume.CSI {
		return nil
	}
	return &source{v.spec.Plugin, v.status.ExternalID, m.state(v) == volume.Ready, v.size(), v.status.Topology}
}

func snapshotAsSource(s *snapshot) *source {
	if s == nil {
		return nil
	}
	return &source{s.spec.Plugin, s.status.ExternalID, s.usable && !s.deleting, s.status.Bytes, s.status.Topology}
}

// withSource fills in a new volume's spec from the source that it names by ID.
func (m *Model) withSource(spec volume.Spec) (volume.Spec, Reasons) {
	var named *source
	externalID := &spec.CloneID
	switch {
	case spec.FromVolume != "":
		named = m.volumeAsSource(m.volumes[volume.Key{Namespace: spec.Namespace, ID: spec.FromVolume}])
	case spec.FromSnapshot != "":
		named = snapshotAsSource(m.snapshots[volume.Key{Namespace: spec.Namespace, ID: spec.FromSnapshot}])
		externalID = &spec.SnapshotID
	default:
		return spec, none
	}
	if named == nil {
		return spec, because(volume.NotFound)
	}
	*externalID = named.externalID
	refused := when(!named.ready, volume.VolumeNotReady)
	if v := m.volumes[volume.Key{Namespace: spec.Namespace, ID: spec.FromVolume}]; v != nil && v.status.Incarnation == 0 {
		refused |= because(volume.NotFound) // the same alloc or plan is making it
	}
	spec.MinBytes = cmp.Or(spec.MinBytes, named.bytes)
	tooSmall := spec.MinBytes < named.bytes || spec.MaxBytes > 0 && spec.MaxBytes < named.bytes
	if named.plugin != spec.Plugin {
		return spec, refused | misfit
	}
	return spec, refused | when(tooSmall, volume.NoCapacity)
}

// sourceOf returns what a spec starts from, or nil if the store does not hold that.
func (m *Model) sourceOf(spec volume.Spec) *source {
	return cmp.Or(m.volumeAsSource(m.volumeWithID(spec.Plugin, spec.CloneID)), snapshotAsSource(m.snapshotWithID(spec.Plugin, spec.SnapshotID)))
}

func (m *Model) sourceIsReady(spec volume.Spec) Reasons {
	held := m.sourceOf(spec)
	return when(held != nil && !held.ready, volume.VolumeNotReady)
}

// sourceTopology is empty if a spec has no source that the store holds.
func (m *Model) sourceTopology(spec volume.Spec) volume.Topology {
	if held := m.sourceOf(spec); held != nil {
		return held.topology
	}
	return nil
}

// narrowed returns the parts of some places that lie inside the topology of a spec's source.
func (m *Model) narrowed(spec volume.Spec, places volume.Topology) volume.Topology {
	limits := m.sourceTopology(spec)
	if len(limits) == 0 {
		return places
	}
	var parts volume.Topology
	for _, place := range places {
		for _, limit := range limits {
			if liesInside(place, limit) {
				parts = append(parts, place)
			} else if liesInside(limit, place) {
				parts = append(parts, limit)
			}
		}
	}
	return parts
}

// createsUnderWay returns the specs of the creates that are due, and have not failed permanently.
func (m *Model) createsUnderWay() []volume.Spec {
	var specs []volume.Spec
	for key, v := range m.volumes {
		if m.owedFor(v) == claims.Create && !m.failureOf(call{kind: claims.Create, volume: key}).Final {
			specs = append(specs, v.spec)
		}
	}
	return specs
}

// awaitsCopy reports whether a create or a take that is under way is to copy the volume.
func (m *Model) awaitsCopy(v *record) bool {
	for _, s := range m.snapshots {
		taking := s.owed().kind == claims.TakeSnapshot && !m.failureOf(s.owed()).Final
		if taking && m.volumeWithID(s.spec.Plugin, s.status.SourceExternalID) == v {
			return true
		}
	}
	return slices.ContainsFunc(m.createsUnderWay(), func(spec volume.Spec) bool { return m.volumeWithID(spec.Plugin, spec.CloneID) == v })
}

func (m *Model) awaitsRestore(s *snapshot) bool {
	return slices.ContainsFunc(m.createsUnderWay(), func(spec volume.Spec) bool { return m.snapshotWithID(spec.Plugin, spec.SnapshotID) == s })
}
