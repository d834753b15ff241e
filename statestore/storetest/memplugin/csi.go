package memplugin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// performCSI takes a step of a CSI volume.
func (p *Plugin) performCSI(step claims.Step) (claims.Outcome, error) {
	kind := step.Token.Kind
	if step.Snapshot != nil {
		return p.performOnSnapshot(kind, step.Snapshot)
	}
	if kind == claims.Create {
		return p.create(step.Volume)
	}
	d := p.disks[CSIDisk(step.Volume.Status.ExternalID)]
	if d == nil {
		if kind == claims.Delete || kind == claims.Unpublish || kind == claims.Unstage || kind == claims.Detach {
			return claims.Outcome{}, nil
		}
		return claims.Outcome{}, finalf("there is no disk %s: add one that is to be registered with AddDisk", step.Volume.Status.ExternalID)
	}
	switch kind {
	case claims.Delete:
		return claims.Outcome{}, p.destroy(d)
	case claims.Expand:
		return p.expand(d, step.Volume.Spec)
	case claims.Modify:
		d.MutableParameters = maps.Clone(step.Volume.Spec.MutableParameters)
		return claims.Outcome{}, nil
	}
	return p.performOnSite(d, step)
}

func (p *Plugin) create(v volume.Volume) (claims.Outcome, error) {
	spec := v.Spec
	id := CSIDisk(fmt.Sprintf("disk-%s-%d", spec.Key(), v.Status.Incarnation))
	if p.disks[id] == nil {
		data, err := p.initialData(spec)
		if err != nil {
			return claims.Outcome{}, err
		}
		places := slices.Concat(spec.Preferred, spec.Topology)
		firstPlace := places[:min(len(places), 1)].Clone()
		if !p.hasRoom(firstPlace, spec.MinBytes) {
			return claims.Outcome{}, &claims.Failure{Message: "the pool has no room", Final: true, NoRoom: true}
		}
		p.ensureDisk(id).Disk = Disk{
			ID: id, Volume: spec.Key(), Bytes: spec.MinBytes, Topology: firstPlace, Data: data, MutableParameters: maps.Clone(v.Status.MutableParameters),
		}
	}
	d := p.disks[id]
	return claims.Outcome{ExternalID: id.ExternalID, Bytes: d.Bytes, Topology: d.Topology.Clone()}, nil
}

// initialData returns what a new volume starts from.
func (p *Plugin) initialData(spec volume.Spec) (string, error) {
	switch snapshot, exists := p.snapshots[spec.SnapshotID]; {
	case exists:
		return snapshot.Data, nil
	case spec.SnapshotID != "":
		return "", finalf("there is no snapshot %s", spec.SnapshotID)
	case spec.CloneID == "":
		return "", nil
	}
	source := p.disks[CSIDisk(spec.CloneID)]
	if source == nil {
		return "", finalf("there is no disk %s to copy", spec.CloneID)
	}
	return source.Data, nil
}

func (p *Plugin) destroy(d *disk) error {
	if len(d.sites) > 0 {
		return misusef("the disk is still on %s", slices.Sorted(maps.Keys(d.sites)))
	}
	delete(p.disks, d.ID)
	return nil
}

func (p *Plugin) expand(d *disk, spec volume.Spec) (claims.Outcome, error) {
	offers := p.offers(spec.Plugin)
	if !offers.expandsOnline && len(d.sites) > 0 {
		return claims.Outcome{}, &claims.Failure{Message: "the disk is in use, and expands only offline", InUse: true}
	}
	d.Bytes = max(d.Bytes, spec.MinBytes)
	return claims.Outcome{Bytes: d.Bytes, ExpandOnNodes: offers.expandsOnNodes}, nil
}

// offers is what any node's fingerprint says that a CSI plugin does.
type offers struct{ attaches, expandsOnline, expandsOnNodes bool }

func (p *Plugin) offers(plugin volume.PluginID) (o offers) {
	for _, m := range p.machines {
		controller := m.given.CSIControllers[plugin]
		o.attaches = o.attaches || controller.Attaches
		o.expandsOnline = o.expandsOnline || controller.ExpandsOnline
		o.expandsOnNodes = o.expandsOnNodes || m.given.CSINodes[plugin].Expands
	}
	return o
}
