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
		leftOver := slices.ContainsFunc(m.Orphans(), func(o statestore.Orphan) bool { return o.Node == id && o.ID == spec.ID })
		refused = m.add(spec, volume.Created) | when(r.Scratch && leftOver, volume.NameTaken)
		refused |= when(refused != none, volume.VolumeMissing)
	} else {
		refused = m.makeCSIFromTemplate(spec, id)
	}
	if v := m.volumes[keyOf(spec)]; isNew {
		v.disposable = true
		v.status.Reclaim = r.Template.Reclaim
		if r.Scratch {
			v.scratchOf = scratchRequest{alloc.ID, r.Name}
			v.status.DeleteWhenIdle = true
		}
	}
	return refused
}

// scratchRequest says whose a scratch volume is.
type scratchRequest struct {
	alloc   volume.AllocID
	request string
}

func (m *Model) isOwnScratch(c *claims.Claim) bool {
	v := m.volumes[c.Volume.Key]
	return v != nil && v.scratchOf == scratchRequest{c.Alloc, c.Request}
}

func (m *Model) makeCSIFromTemplate(spec volume.Spec, id volume.NodeID) Reasons {
	spec, refused := m.withSource(spec)
	refused |= m.taken(spec) | m.templateServed(spec, id)
	v := m.newRecord(spec, volume.Created)
	v.allowed = spec.Topology
	if len(v.allowed) == 0 {
		v.allowed = volume.Topology{{}}
	}
	segments := m.segmentsOf(id, spec.Plugin)
	if len(segments) > 0 {
		v.placeAt(segments)
	}
	v.homesToChoose = m.homesForCreate(v)
	refused |= m.reserveAt(v, segments)
	if m.volumes[keyOf(spec)] == nil {
		m.volumes[keyOf(spec)] = v
	}
	return refused
}

// templatePlace returns the place of the node for which a template is making its volume.
func (v *record) templatePlace() volume.Segments {
	if len(v.status.Topology) == 0 {
		return nil
	}
	return v.status.Topology[0]
}

// placeAt has the plugin asked for a node's place first.
func (v *record) placeAt(place volume.Segments) {
	required, preferred := v.spec.Topology, v.spec.Preferred
	v.status.Topology = volume.Topology{place}
	v.spec.Topology = startingAt(place, required)
	if len(required) == 0 {
		v.spec.Topology = startingAt(place, preferred)
	}
	if len(required)+len(preferred) > 0 {
		v.spec.Preferred = startingAt(place, preferred)
	}
}

// startingAt lists a place, and then the others.
func startingAt(place volume.Segments, others volume.Topology) volume.Topology {
	return append(volume.Topology{place}, where(others, func(other volume.Segments) bool { return !maps.Equal(other, place) })...)
}

// templateServed says why a CSI template cannot make its volume for a node.
func (m *Model) templateServed(spec volume.Spec, id volume.NodeID) Reasons {
	totals := m.Plugin(spec.Plugin)
	segments := m.segmentsOf(id, spec.Plugin)
	outside := !inside(spec.Topology, segments) || !inside(m.sourceTopology(spec), segments)
	return when(totals.HealthyControllers == 0 || totals.Creating == 0, volume.ControllerUnavailable) |
		when(outside, volume.OutsideTopology) | m.sourceIsReady(spec) | m.cordoned(spec.Plugin, id) | m.mayModify(spec)
}

func (m *Model) dataElsewhere(alloc claims.Alloc, r volume.Request) bool {
	if r.Scratch {
		return false
	}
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
