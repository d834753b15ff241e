package state

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Place admits an alloc's claims on a node, with the volumes and pins that they make.
func (d *Draft) Place(alloc claims.Alloc, node volume.NodeID) error {
	var m Matcher
	m.Init(&d.State, alloc)
	if err := m.Check(node); err != nil || m.placed != nil {
		return err
	}
	row := &allocRow{alloc: m.alloc, node: node, claims: make([]*claimRow, 0, len(m.needs))}
	for i := range m.needs {
		n := &m.needs[i]
		ref, found := d.find(&row.alloc, n.request.Kind, n.source, node)
		if !found {
			ref = d.createFromTemplate(m.templateSpec(n), node)
		}
		c := d.newClaim(row, n.request, ref)
		// The claims that waited before this command still cannot be granted, so none is overtaken.
		if d.grantRefusal(c) == 0 {
			c.Phase = claims.Granted
		}
		d.addClaim(row, c)
	}
	d.putNewAlloc(row)
	return nil
}

// find returns the volume that a request finds from a node.
func (s *State) find(alloc *claims.Alloc, kind volume.Kind, source string, node volume.NodeID) (volume.Ref, bool) {
	if kind == volume.Host {
		return s.findHost(alloc.Namespace, node, source)
	}
	key := volume.Key{Namespace: alloc.Namespace, ID: source}
	row := s.volume(key)
	return volume.Ref{Key: key}, row != nil && row.Spec.Kind == volume.CSI
}

func (d *Draft) createFromTemplate(spec volume.Spec, node volume.NodeID) volume.Ref {
	if spec.Kind == volume.Host {
		spec.Node = node
	} else if segments := d.node(node).print.CSINodes[spec.Plugin].Topology; len(segments) > 0 {
		spec.Topology = volume.Topology{segments}
	}
	d.addVolume(spec, volume.Created)
	return volume.Ref{Key: spec.Key()}
}

func (d *Draft) newClaim(row *allocRow, request *volume.Request, ref volume.Ref) *claimRow {
	c := &claimRow{Claim: claims.Claim{
		Volume: ref, Alloc: row.alloc.ID, Request: request.Name, Node: row.node,
		Serial: d.nextSerial(), Since: d.index, Phase: claims.Waiting,
		Kind: request.Kind, Capability: request.Capability(), ReadOnly: request.ReadOnly, Sticky: request.Sticky,
	}}
	if c.Kind == volume.CSI {
		c.Plugin = d.volume(ref.Key).Spec.Plugin
		report := d.node(row.node).print.CSINodes[c.Plugin]
		c.ExternalNodeID, c.Stages, c.Attaches = report.ExternalNodeID, report.Stages, d.plugin(c.Plugin).totals.Attaches()
	} else if ref.Static() {
		c.Path = d.node(row.node).print.HostVolumes[ref.Name].Path
	}
	return c
}

// addClaim indexes a new claim of a row that is not yet written, and pins it if it is sticky.
func (d *Draft) addClaim(row *allocRow, c *claimRow) {
	row.claims = append(row.claims, c)
	d.indexClaim(nil, c)
	if c.Sticky {
		if pin := (&pinRow{claims.Pin{Replica: row.alloc.Replica(), Request: c.Request, Volume: c.Volume}}); d.pins.Find(pin.key()) == nil {
			d.indexPin(pin, true)
		}
	}
	d.settleGrowth(c)
}

// putNewAlloc keeps nothing for an alloc with no requests.
func (d *Draft) putNewAlloc(row *allocRow) {
	if len(row.claims) > 0 {
		d.putAlloc(row)
	}
}
