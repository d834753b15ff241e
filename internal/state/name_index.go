package state

import (
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// HostCell is all that a scan needs of whatever has one name on one node.
type HostCell struct {
	Namespace string // of a dynamic volume
	VolumeFacts
	Holder NameHolder
	// StaticClaimed says that the static volume of that name has claims, whatever the node now reports.
	StaticClaimed bool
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
var noCells persist.Grouped[HostCell]

// NameColumn returns what has a name on each known node.
func (s *State) NameColumn(name string) *persist.Grouped[HostCell] {
	if column := s.names.Find(name); column != nil {
		return column
	}
	return &noCells
}

// CellOf works out what has a name on a node. It is zero if the name is free or the node is unknown.
func (s *State) CellOf(node *NodeEntry, name string) (cell HostCell) {
	row := node.Row()
	if !row.Known() {
		return HostCell{}
	}
	if key := node.Volumes.Find(name); key != nil {
		return HostCell{Holder: DynamicVolume, Namespace: key.Namespace, VolumeFacts: s.VolumeEntry(*key).Facts()}
	}
	static := volume.Ref{Node: row.ID, Name: name}
	cell.StaticClaimed = s.Entry(static).Claimed()
	report, reported := row.Reports().HostVolumes[name]
	switch {
	case reported && report.ID != "":
		cell.Holder = OrphanReport
	case reported:
		cell.Holder = StaticVolume
		cell.VolumeFacts = s.staticFacts(static, report)
	}
	return cell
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

// nameUse counts the volumes of one name.
type nameUse struct{ all, deleting int32 }

// DynamicNamed counts a namespace's dynamic volumes of one name, and those of them that are being deleted.
func (s *State) DynamicNamed(namespace, name string) (all, deleting int32) {
	use := s.nameUses.Get(volume.Key{Namespace: namespace, ID: name})
	return use.all, use.deleting
}

// HasStaticNamed reports whether any node reports a static volume of that name.
func (s *State) HasStaticNamed(name string) bool { return s.nameUses.Find(volume.Key{ID: name}) != nil }

// indexName brings up to date all that follows from the record and the report of one name on one node.
func (d *Draft) indexName(id volume.NodeID, name string) {
	if node, known := locate(d.NodeEntry(id)); known {
		d.indexNameAt(node, name)
	} else {
		d.indexPaths(nodeAt{id: id, entry: node.entry}, name)
	}
}

func (d *Draft) indexNameAt(node nodeAt, name string) {
	d.indexOrphan(node.id, node.entry, name)
	d.indexPaths(node, name)
	d.indexCellAt(node, name)
}

// indexCell is indexName after a change that leaves the record and the report alone.
func (d *Draft) indexCell(id volume.NodeID, name string) {
	if node, known := locate(d.NodeEntry(id)); known {
		d.indexCellAt(node, name)
	}
}

func (d *Draft) indexCellAt(node nodeAt, name string) {
	cell := d.CellOf(node.entry, name)
	column := d.NameColumn(name)
	old := orZero(column.Find(node.index))
	if cell == old {
		return
	}
	changed := column.SetOrDelete(node.index, cell, cell != HostCell{})
	d.names = d.names.SetOrDelete(name, changed, changed.Len() > 0)
	d.touchUse(volume.Key{ID: name}, old.Live, cell.Live)
	if !onlyTightens(old, cell) {
		d.touch(NameTopic(name))
	}
}

// onlyTightens reports whether a change of a cell, leaving its use aside, can only keep more requests out.
func onlyTightens(old, cell HostCell) bool {
	old.Live = cell.Live
	old.Pinned = old.Pinned || cell.Pinned
	old.Owned = old.Owned || cell.Owned
	old.Paused = old.Paused || cell.Paused
	old.StaticClaimed = old.StaticClaimed || cell.StaticClaimed
	return old == cell
}

// indexReportedNames follows a change in a node's row. It returns the names whose reports changed.
func (d *Draft) indexReportedNames(node nodeAt, old *NodeRow) (changed []string) {
	row := node.entry.Row()
	before, after := old.Reports().HostVolumes, row.Reports().HostVolumes
	if !SameMap(before, after) {
		for _, name := range UnionKeys(before, after) {
			oldReport, wasReported := before[name]
			report, reported := after[name]
			if oldReport == report && wasReported == reported {
				continue
			}
			statics := OneIf(reported && report.ID == "") - OneIf(wasReported && oldReport.ID == "")
			d.countName(volume.Key{ID: name}, nameUse{all: statics})
			d.indexNameAt(node, name)
			changed = append(changed, name)
		}
	}
	if old.Known() != row.Known() {
		for name := range node.entry.Volumes.All() {
			d.indexNameAt(node, name)
		}
		for _, c := range node.entry.Claims.All() {
			if c.Volume.Static() {
				d.indexCellAt(node, c.Volume.Name)
			}
		}
	}
	return changed
}

func (d *Draft) countName(name volume.Key, change nameUse) {
	if change == (nameUse{}) {
		return
	}
	use := d.nameUses.Get(name)
	use.all += change.all
	use.deleting += change.deleting
	d.nameUses = d.nameUses.SetOrDelete(name, use, use.all > 0)
	if change.all < 0 || change.deleting > 0 {
		d.touch(NameTopic(name.ID))
	}
}
