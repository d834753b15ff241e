package state

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// hostCell is all that a scan needs of whatever has one name on one node.
type hostCell struct {
	namespace string // of a dynamic volume
	offers    capabilitySet
	live      claims.Usage
	kind      cellKind
	state     volume.State
	readOnly  bool
	pinned    bool
}

type cellKind uint8

const (
	dynamicCell cellKind = iota + 1
	staticCell
	strayCell // only a report, of a dynamic volume
)

// visibleFrom reports whether a request from the namespace finds the volume. The cell may be nil.
func (c *hostCell) visibleFrom(namespace string) bool {
	return c != nil && (c.kind == staticCell || c.kind == dynamicCell && c.namespace == namespace)
}

type capabilitySet uint16

func capabilities(list ...volume.Capability) (set capabilitySet) {
	for _, c := range list {
		set |= 1 << (2*uint8(c.Access) + uint8(c.Attachment))
	}
	return set
}

// indexName brings the cell of one name on one node up to date.
func (d *Draft) indexName(id volume.NodeID, name string) {
	if node := d.nodes.Find(id); node != nil && node.facts().known() {
		d.indexNameAt(id, node, name, node.row.seat)
	}
}

// indexNameAt is indexName for a node that is known, or has just ceased to be.
func (d *Draft) indexNameAt(id volume.NodeID, node *nodeEntry, name string, seat int) {
	report := node.facts().reports().HostVolumes[name]
	orphan := Orphan{Node: id, Name: name, ID: report.ID, Path: report.Path}
	if report.ID == node.volumes.Get(name).ID || report.ID == "" {
		orphan = Orphan{}
	}
	if orphan.ID != "" || d.strays.Len() > 0 {
		if key := name + separator + string(id); d.strays.Get(key) != orphan {
			d.strays = d.strays.Put(key, orphan, orphan.ID != "")
			d.touch(topicOf(aboutName, name))
		}
	}

	cell := d.cellOf(id, node, name)
	column := d.names.Get(name)
	if old := column.Find(seat); old == nil && cell.kind == 0 || old != nil && *old == cell {
		return
	}
	column = column.Put(seat, cell, cell.kind != 0)
	d.names = d.names.Put(name, column, column.Len() > 0)
	d.touch(topicOf(aboutName, name))
}

// cellOf returns the zero cell if the name is free or the node is unknown.
func (s *State) cellOf(id volume.NodeID, node *nodeEntry, name string) hostCell {
	report, reported := node.facts().reports().HostVolumes[name]
	var cell hostCell
	var entry *volumeEntry
	switch key := node.volumes.Find(name); {
	case !node.facts().known(), key == nil && !reported:
		return hostCell{}
	case key != nil:
		entry = s.entry(volume.Ref{Key: *key})
		cell = hostCell{
			kind: dynamicCell, namespace: key.Namespace, state: entry.row.Status.State,
			offers: capabilities(entry.row.Spec.Capabilities...),
		}
	case report.ID != "":
		return hostCell{kind: strayCell}
	default:
		entry = s.entry(volume.Ref{Node: id, Name: name})
		cell = hostCell{kind: staticCell, state: volume.Ready, readOnly: report.ReadOnly}
		for mode := volume.SingleNodeReaderOnly; !mode.MultiNode(); mode++ {
			cell.offers |= capabilities(volume.Capability{Access: mode})
		}
	}
	cell.live, cell.pinned = entry.live.Usage(), entry.pins.Len() > 0
	return cell
}

// findHost returns the host volume that a request from the namespace finds on a node.
func (s *State) findHost(namespace string, id volume.NodeID, name string) (ref volume.Ref, found bool) {
	node := s.nodes.Get(id)
	switch cell := s.cellOf(id, &node, name); {
	case !cell.visibleFrom(namespace):
		return volume.Ref{Name: name}, false
	case cell.kind == staticCell:
		return volume.Ref{Node: id, Name: name}, true
	}
	return volume.Ref{Key: node.volumes.Get(name)}, true
}

func (d *Draft) countName(name volume.Key, change int32) {
	if change != 0 {
		uses := d.nameUses.Get(name) + int(change)
		d.nameUses = d.nameUses.Put(name, uses, uses > 0)
		d.touch(topicOf(aboutName, name.ID))
	}
}
