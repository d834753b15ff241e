package state

import (
	"maps"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// HostCell is all that a scan needs of whatever has one name on one node.
type HostCell struct {
	Namespace string // of a dynamic volume
	VolumeFacts
	Holder NameHolder
}

// NameHolder says what has a name on a node. The zero value is nothing.
type NameHolder uint8

// The holders of a name.
const (
	DynamicVolume NameHolder = iota + 1
	StaticVolume
	OrphanReport // a report of a dynamic volume that has no record there
)

// VisibleFrom reports whether a request from the namespace finds the volume. The cell may be nil.
func (c *HostCell) VisibleFrom(namespace string) bool {
	return c != nil && (c.Holder == StaticVolume || c.Holder == DynamicVolume && c.Namespace == namespace)
}

// noCells stands in for the column of a name that no node has. Nothing writes to it.
var noCells persist.Vector[HostCell]

// NameColumn returns what has a name on each known node.
func (s *State) NameColumn(name string) *persist.Vector[HostCell] {
	if column := s.names.Find(name); column != nil {
		return column
	}
	return &noCells
}

// CellOf works out what has a name on a node. It is zero if the name is free or the node is unknown.
func (s *State) CellOf(node *NodeEntry, name string) HostCell {
	row := node.Row()
	report, reported := row.Reports().HostVolumes[name]
	key := node.Volumes.Find(name)
	switch {
	case !row.Known(), key == nil && !reported:
		return HostCell{}
	case key != nil:
		return HostCell{Holder: DynamicVolume, Namespace: key.Namespace, VolumeFacts: s.VolumeEntry(*key).Facts()}
	case report.ID != "":
		return HostCell{Holder: OrphanReport}
	}
	entry := s.Entry(volume.Ref{Node: row.ID, Name: name})
	return HostCell{Holder: StaticVolume, VolumeFacts: entry.staticFacts(report)}
}

// FindHostVolume returns the host volume that a request from the namespace finds on a node.
func (s *State) FindHostVolume(namespace string, id volume.NodeID, name string) (ref volume.Ref, found bool) {
	node := s.NodeEntry(id)
	cell := s.CellOf(node, name)
	switch {
	case !cell.VisibleFrom(namespace):
		return volume.Ref{Name: name}, false
	case cell.Holder == StaticVolume:
		return volume.Ref{Node: id, Name: name}, true
	}
	return volume.Ref{Key: node.Volumes.Get(name)}, true
}

// HasDynamicNamed reports whether a namespace has a dynamic volume of that name on any node.
func (s *State) HasDynamicNamed(namespace, name string) bool {
	return s.nameUses.Find(volume.Key{Namespace: namespace, ID: name}) != nil
}

// HasStaticNamed reports whether any node reports a static volume of that name.
func (s *State) HasStaticNamed(name string) bool { return s.nameUses.Find(volume.Key{ID: name}) != nil }

// indexName brings the cell of one name on one node up to date.
func (d *Draft) indexName(id volume.NodeID, name string) {
	if node, known := locate(d.NodeEntry(id)); known {
		d.indexNameAt(node, name)
	}
}

func (d *Draft) indexNameAt(node nodeAt, name string) {
	d.indexOrphan(node, name)
	cell := d.CellOf(node.entry, name)
	column := d.NameColumn(name)
	if cell == orZero(column.Find(node.index)) {
		return
	}
	changed := column.SetOrDelete(node.index, cell, cell.Holder != 0)
	d.names = d.names.SetOrDelete(name, changed, changed.Len() > 0)
	d.touch(NameTopic(name))
}

// indexReportedNames follows a change in a node's row. It returns the names whose reports changed.
func (d *Draft) indexReportedNames(node nodeAt, old *NodeRow) (changed []string) {
	row := node.entry.Row()
	before, after := old.Reports().HostVolumes, row.Reports().HostVolumes
	if old.Fingerprint != row.Fingerprint && !maps.Equal(before, after) {
		for _, name := range UnionKeys(before, after) {
			oldReport, wasReported := before[name]
			report, reported := after[name]
			if oldReport == report && wasReported == reported {
				continue
			}
			statics := OneIf(reported && report.ID == "") - OneIf(wasReported && oldReport.ID == "")
			d.countName(volume.Key{ID: name}, statics)
			d.indexNameAt(node, name)
			changed = append(changed, name)
		}
	}
	if old.Known() != row.Known() {
		for name := range node.entry.Volumes.All() {
			d.indexNameAt(node, name)
		}
	}
	return changed
}

func (d *Draft) countName(name volume.Key, change int32) {
	if change == 0 {
		return
	}
	uses := d.nameUses.Get(name) + int(change)
	d.nameUses = d.nameUses.SetOrDelete(name, uses, uses > 0)
	d.touch(NameTopic(name.ID))
}
