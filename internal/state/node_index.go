package state

import (
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// NodeEntry is all that is on a node. It exists, known node or not, while any part is not empty.
type NodeEntry struct {
	row     *NodeRow
	Claims  ClaimsByAge
	Waiting ClaimsByAge
	// Unopposed are the waiting CSI claims that the holders of their volumes allow, so that a slot may be all they lack.
	Unopposed ClaimsByAge
	Slots     persist.Tree[volume.PluginID, SlotUse] // counting distinct volumes
	Volumes   persist.Tree[string, volume.Key]       // dynamic host volumes by name
	listed    keySet                                 // those and the CSI volumes claimed there, if they are many
	bytes     persist.Tree[volume.PluginID, byteSum]
	due       persist.Tree[uint64, StepOwner]
}

// SlotUse counts claims, or the distinct volumes that have such claims.
type SlotUse struct {
	Reserved int32 // not stopping
	Holding  int32
}

// These stand in for what a node does not have. Nothing writes to them.
var (
	noNodeEntry NodeEntry
	noNodeRow   NodeRow
)

// Row returns the node's row, or the zero row.
func (e *NodeEntry) Row() *NodeRow {
	if e.row == nil {
		return &noNodeRow
	}
	return e.row
}

// NodeEntry returns what is on a node, which may be nothing.
func (s *State) NodeEntry(id volume.NodeID) *NodeEntry {
	if entry := s.nodes.Find(id); entry != nil {
		return entry
	}
	return &noNodeEntry
}

// Node returns a node's row, or the zero row.
func (s *State) Node(id volume.NodeID) *NodeRow { return s.NodeEntry(id).Row() }

func (d *Draft) putNodeEntry(id volume.NodeID, entry NodeEntry) {
	d.nodes = d.nodes.SetOrDelete(id, entry, entry != NodeEntry{})
}

// Columns is the known nodes, laid out by node index for scanning a page at a time.
type Columns struct {
	IndexOf      persist.Table[volume.NodeID, int32]
	IDs          persist.Vector[volume.NodeID]
	Ready        persist.Vector[struct{}]
	VolumeCounts persist.Vector[int32] // of dynamic host volumes, where there are any
	fingerprints persist.Vector[*fingerprint.Node]
	properties   persist.Vector[*propertyPage] // by page
}

// Columns returns the known nodes.
func (s *State) Columns() *Columns { return &s.columns }

// IDAt returns the ID of the node at an index that is in use.
func (c *Columns) IDAt(nodeIndex int) volume.NodeID { return *c.IDs.Find(nodeIndex) }

// FingerprintAt returns the fingerprint of the node at an index that is in use.
func (c *Columns) FingerprintAt(nodeIndex int) *fingerprint.Node {
	return *c.fingerprints.Find(nodeIndex)
}

// Room returns a host plugin's free bytes on each node that reports it.
func (s *State) Room(plugin volume.PluginID) persist.Vector[int64] { return s.room.Get(plugin) }

// PutNode replaces a node's row. A known node must keep its node index. It returns, in order, the host
// volume names whose reports changed.
func (d *Draft) PutNode(row *NodeRow) (changedNames []string) {
	entry := *d.NodeEntry(row.ID)
	old, stored := entry.Row(), entry.row
	entry.row = nil
	if row.worthKeeping() {
		entry.row = row
	}
	d.record(rowOrNil(stored), rowOrNil(entry.row))
	d.putNodeEntry(row.ID, entry)
	d.indexDeparture(stored, entry.row)

	node := nodeAt{id: row.ID, entry: &entry, index: row.NodeIndex}
	switch {
	case old.Known():
		node.index = old.NodeIndex
	case !row.Known():
		return nil
	}
	d.indexColumns(node, old)
	before, after := old.Reports(), row.Reports()
	for _, plugin := range csiPlugins(before, after) {
		d.indexPlugin(plugin, old, node)
	}
	if old.Known() != row.Known() || !sameToConstraints(before, after) { // which read its host plugins too
		d.columns.renewProperties(node.index)
		d.indexHostPlugins(node, before, after)
	}
	if before.Pool != after.Pool && !d.afresh {
		d.rebucketPool(&entry, before.Pool)
	}
	return d.indexReportedNames(node, old)
}

// nodeAt is a node that is known, or has just ceased to be, with its place in the columns.
type nodeAt struct {
	id    volume.NodeID
	entry *NodeEntry
	index int
}

// locate returns a node's place in the columns, if it has one.
func locate(entry *NodeEntry) (nodeAt, bool) {
	row := entry.Row()
	return nodeAt{id: row.ID, entry: entry, index: row.NodeIndex}, row.Known()
}

func (d *Draft) indexColumns(node nodeAt, old *NodeRow) {
	row, columns := node.entry.Row(), &d.columns
	if old.Known() != row.Known() {
		if !d.afresh {
			columns.IndexOf = columns.IndexOf.SetOrDelete(node.id, int32(node.index), row.Known())
		}
		columns.IDs = columns.IDs.Put(d.owner, node.index, node.id, row.Known())
		d.indexVolumeCount(node)
		d.indexCordons(node)
	}
	if old.Fingerprint != row.Fingerprint {
		columns.fingerprints = columns.fingerprints.Put(d.owner, node.index, row.Fingerprint, row.Known())
	}
	wasReady, isReady := old.EffectiveStatus() == fingerprint.Ready, row.EffectiveStatus() == fingerprint.Ready
	switch {
	case isReady && !wasReady:
		columns.Ready = columns.Ready.Put(d.owner, node.index, struct{}{}, true)
		d.touch(ReadyNodesTopic())
	case wasReady && !isReady:
		columns.Ready = columns.Ready.Put(d.owner, node.index, struct{}{}, false)
	}
}

// fillIndexOf makes the table of node IDs from their column.
func (c *Columns) fillIndexOf() {
	var ids []volume.NodeID
	var indexes []int32
	for index, id := range c.IDs.All() {
		ids = append(ids, *id)
		indexes = append(indexes, int32(index))
	}
	c.IndexOf = persist.TableOf(ids, indexes)
}

func (d *Draft) indexVolumeCount(node nodeAt) {
	volumes := int32(node.entry.Volumes.Len())
	listed := node.entry.Row().Known() && volumes > 0
	d.columns.VolumeCounts = d.columns.VolumeCounts.Put(d.owner, node.index, volumes, listed)
}

func (d *Draft) indexHostPlugins(node nodeAt, before, after *fingerprint.Node) {
	for _, plugin := range UnionKeys(before.HostPlugins, after.HostPlugins) {
		d.indexRoom(plugin, node)
		d.touch(RoomTopic(plugin))
	}
}

// indexRoom records a host plugin's free bytes on a node.
func (d *Draft) indexRoom(id volume.PluginID, node nodeAt) {
	plugin, reported := node.entry.Row().Reports().HostPlugins[id]
	free := plugin.Free(node.entry.bytes.Get(id).total())
	column := d.room.Get(id)
	old := column.Find(node.index)
	if old == nil && !reported || old != nil && reported && *old == free {
		return
	}
	column = column.Put(d.owner, node.index, free, reported)
	d.room = d.room.SetOrDelete(id, column, column.Len() > 0)
	if free > orZero(old) {
		d.touch(RoomTopic(id))
	}
}

func sameToConstraints(a, b *fingerprint.Node) bool {
	return a == b || a.Name == b.Name && a.Pool == b.Pool && a.Datacenter == b.Datacenter && a.Class == b.Class &&
		SameMap(a.Attributes, b.Attributes) && SameMap(a.Meta, b.Meta) && SameMap(a.HostPlugins, b.HostPlugins)
}

func csiPlugins(a, b *fingerprint.Node) []volume.PluginID {
	ids := append(UnionKeys(a.CSINodes, b.CSINodes), UnionKeys(a.CSIControllers, b.CSIControllers)...)
	slices.Sort(ids)
	return slices.Compact(ids)
}
