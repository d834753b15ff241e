package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules on requests that have a template.

// makeFromTemplate adds the volume for a request that found none, and says why it may not.
func (m *Model) makeFromTemplate(alloc claims.Alloc, r volume.Request, id volume.NodeID) Reasons {
	spec := templateSpec(alloc, r)
	if alloc.Job != "" {
		m.owners[volume.Ref{Key: keyOf(spec)}] = owner{replicaOf(alloc), r.Name}
	}
	isNew := m.volumes[keyOf(spec)] == nil
	var refused Reasons
	if r.Kind == volume.Host {
		spec.Node = id
		refused = m.add(spec, volume.Created)
		refused |= when(refused != none, volume.VolumeMissing)
	} else {
		refused = m.makeCSIFromTemplate(spec, id)
	}
	if isNew {
		m.volumes[keyOf(spec)].disposable = true
	}
	return refused
}

func (m *Model) makeCSIFromTemplate(spec volume.Spec, id volume.NodeID) Reasons {
	if m.volumes[keyOf(spec)] != nil {
		return because(volume.Exists) | m.templateServed(spec, id)
	}
	refused := m.templateServed(spec, id)
	v := &record{spec: spec, owes: claims.Create, allowed: spec.Topology, status: volume.Status{Origin: volume.Created, DigestFirst: true}}
	v.metMinimum = spec.MinBytes
	if len(v.allowed) == 0 {
		v.allowed = volume.Topology{{}}
	}
	v.status.Topology = spec.Topology
	if segments := m.segmentsOf(id, spec.Plugin); len(segments) > 0 {
		v.status.Topology = volume.Topology{segments}
		v.spec.Topology = startingAt(segments, spec.Topology)
		if len(spec.Topology) == 0 {
			v.spec.Topology = startingAt(segments, spec.Preferred)
		}
		if len(spec.Topology)+len(spec.Preferred) > 0 {
			v.spec.Preferred = startingAt(segments, spec.Preferred)
		}
	}
	m.chooseHome(v)
	m.volumes[keyOf(spec)] = v
	return refused
}

// startingAt lists a place, and then the others.
func startingAt(place volume.Segments, others volume.Topology) volume.Topology {
	return append(volume.Topology{place}, where(others, func(other volume.Segments) bool { return !maps.Equal(other, place) })...)
}

// templateServed says why a CSI template cannot make its volume for a node.
func (m *Model) templateServed(spec volume.Spec, id volume.NodeID) Reasons {
	totals := m.Plugin(spec.Plugin)
	segments := m.segmentsOf(id, spec.Plugin)
	source := m.sourceOfCopy(spec)
	outside := !inside(spec.Topology, segments) || source != nil && !inside(source.status.Topology, segments)
	return when(totals.HealthyControllers == 0 || totals.Creating == 0, volume.ControllerUnavailable) |
		when(outside, volume.OutsideTopology) | m.mayCopy(spec)
}

func (m *Model) dataElsewhere(alloc claims.Alloc, r volume.Request) bool {
	name := sourceOf(alloc, r)
	blocking := func(orphan statestore.Orphan) bool { return orphan.Name == name && m.blocks(orphan, alloc.Namespace) }
	if slices.ContainsFunc(m.Orphans(), blocking) {
		return true
	}
	if r.Sticky {
		_, pinned := m.pins[pinKey{replicaOf(alloc), r.Name}]
		return pinned
	}
	for _, n := range m.nodes {
		if reported, ok := n.report.HostVolumes[name]; ok && reported.ID == "" {
			return true
		}
	}
	return len(m.volumesWhere(func(v *record) bool {
		return v.spec.Kind == volume.Host && v.spec.Namespace == alloc.Namespace && v.spec.Name == name && !v.deleting
	})) > 0
}
