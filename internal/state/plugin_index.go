package state

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// PluginEntry is a CSI plugin across the fleet.
type PluginEntry struct {
	Totals      fingerprint.Totals
	Cells       persist.Vector[CSICell] // by node index
	Classes     persist.Vector[NodeClass]
	Growing     persist.Tree[string, volume.Key] // the volumes that may want to grow
	Controllers persist.Tree[volume.NodeID, struct{}]
	Attachments int32 // that attach

	classOf  persist.Map[string, int32]                     // by signature
	segments persist.Map[segment, persist.Vector[struct{}]] // the nodes that have each
}

// CSICell is all that a scan needs of one node's report.
type CSICell struct {
	Class     int32
	FreeSlots int32 // counting the claims that are not stopping
}

// NodeClass is the nodes whose reports fingerprint.CSINode.Refuses cannot tell apart.
type NodeClass struct {
	Report    fingerprint.CSINode
	signature string
	members   int
}

type segment struct{ key, value string }

// noPlugin stands in for a plugin that nothing reports. Nothing writes to it.
var noPlugin PluginEntry

// Plugin returns a CSI plugin, which may be empty.
func (s *State) Plugin(id volume.PluginID) *PluginEntry {
	if entry := s.plugins.Find(id); entry != nil {
		return entry
	}
	return &noPlugin
}

func (d *Draft) putPlugin(id volume.PluginID, p PluginEntry) {
	inUse := p.Totals != fingerprint.Totals{} || p.Growing.Len() > 0 || p.Attachments > 0
	d.plugins = d.plugins.SetOrDelete(id, p, inUse)
}

// indexPlugin takes a node's old reports of one plugin out, and puts its present ones in.
func (d *Draft) indexPlugin(id volume.PluginID, old *NodeRow, node nodeAt) {
	p, row := *d.Plugin(id), node.entry.Row()
	oldTotals := p.Totals
	p.Totals.Count(old.Reports(), old.EffectiveStatus(), id, -1)
	p.Totals.Count(row.Reports(), row.EffectiveStatus(), id, 1)

	oldReport, wasReported := old.Reports().CSINodes[id]
	report, reported := row.Reports().CSINodes[id]
	oldCell := orZero(p.Cells.Find(node.index))
	var cell CSICell
	if reported {
		cell = CSICell{p.joinClass(report), freeSlots(report, node.entry.Slots.Get(id))}
	}
	if wasReported {
		p.leaveClass(oldCell.Class)
	}
	if wasReported == reported && oldCell == cell && oldTotals == p.Totals {
		return
	}
	p.Cells = p.Cells.SetOrDelete(node.index, cell, reported)
	if oldTotals.Controllers != p.Totals.Controllers {
		p.Controllers = p.Controllers.SetOrDelete(node.id, struct{}{}, p.Totals.Controllers > oldTotals.Controllers)
	}
	if !maps.Equal(oldReport.Topology, report.Topology) {
		p.unlistSegments(oldReport.Topology, node.index)
		p.listSegments(report.Topology, node.index)
	}
	d.putPlugin(id, p)
	d.touch(PluginTopic(id))
}

// indexSlots records a change in how many of a plugin's volumes a node has.
func (d *Draft) indexSlots(id volume.PluginID, node *NodeEntry) {
	row := node.Row()
	report := row.Reports().CSINodes[id]
	if report.AttachLimit == 0 {
		return
	}
	p := *d.Plugin(id)
	cell := *p.Cells.Find(row.NodeIndex)
	free := freeSlots(report, node.Slots.Get(id))
	if free > cell.FreeSlots {
		d.touch(SlotsTopic(id))
	}
	p.Cells = p.Cells.Set(row.NodeIndex, CSICell{cell.Class, free})
	d.putPlugin(id, p)
}

func freeSlots(report fingerprint.CSINode, use SlotUse) int32 {
	return int32(min(report.Free(int(use.Reserved)), math.MaxInt32))
}

// joinClass counts a node into the class of its report, and returns that class's number.
func (p *PluginEntry) joinClass(report fingerprint.CSINode) int32 {
	shared := fingerprint.CSINode{
		Healthy: report.Healthy, SingleNodeMultiWriter: report.SingleNodeMultiWriter,
		HasController: report.HasController, Topology: report.Topology,
	}
	class := NodeClass{Report: shared, signature: classSignature(shared)}
	var number int32
	if existing := p.classOf.Find(class.signature); existing != nil {
		number = *existing
		class = *p.Classes.Find(int(number))
	} else {
		number = int32(p.Classes.FirstFree())
		p.classOf = p.classOf.Set(class.signature, number)
	}
	class.members++
	p.Classes = p.Classes.Set(int(number), class)
	return number
}

func (p *PluginEntry) leaveClass(number int32) {
	class := *p.Classes.Find(int(number))
	class.members--
	if class.members > 0 {
		p.Classes = p.Classes.Set(int(number), class)
		return
	}
	p.Classes = p.Classes.Delete(int(number))
	p.classOf = p.classOf.Delete(class.signature)
}

func classSignature(report fingerprint.CSINode) string {
	flags := []byte{byte(OneIf(report.Healthy)), byte(OneIf(report.SingleNodeMultiWriter)), byte(OneIf(report.HasController))}
	return string(flags) + segmentsSignature(report.Topology)
}

func (p *PluginEntry) listSegments(segments volume.Segments, nodeIndex int) {
	for key, value := range segments {
		at := segment{check.Fold(key), value}
		nodes := p.segments.Get(at)
		p.segments = p.segments.Set(at, nodes.Set(nodeIndex, struct{}{}))
	}
}

func (p *PluginEntry) unlistSegments(segments volume.Segments, nodeIndex int) {
	for key, value := range segments {
		at := segment{check.Fold(key), value}
		nodes := p.segments.Get(at)
		nodes = nodes.Delete(nodeIndex)
		p.segments = p.segments.SetOrDelete(at, nodes, nodes.Len() > 0)
	}
}

// NodesWithRarest returns the nodes that have the rarest of the segments, or nil if there are none.
func (p *PluginEntry) NodesWithRarest(segments volume.Segments) (rarest *persist.Vector[struct{}]) {
	for key, value := range segments {
		nodes := p.segments.Find(segment{check.Fold(key), value})
		if nodes == nil {
			return nil
		}
		if rarest == nil || nodes.Len() < rarest.Len() {
			rarest = nodes
		}
	}
	return rarest
}

// NodesInside yields, once each, the nodes whose reports of a plugin lie inside a topology.
func (s *State) NodesInside(id volume.PluginID, topology volume.Topology) iter.Seq[*NodeRow] {
	return func(yield func(*NodeRow) bool) {
		plugin, seen := s.Plugin(id), set.New[int](0)
		visit := func(nodeIndex int, place volume.Segments) bool {
			inside := s.columns.FingerprintAt(nodeIndex).CSINodes[id].Topology.Contains(place)
			return !inside || !seen.Insert(nodeIndex) || yield(s.Node(s.columns.IDAt(nodeIndex)))
		}
		if len(topology) == 0 || slices.ContainsFunc(topology, func(place volume.Segments) bool { return len(place) == 0 }) {
			for nodeIndex := range plugin.Cells.All() {
				if !visit(nodeIndex, nil) {
					return
				}
			}
			return
		}
		for _, place := range topology {
			for nodeIndex := range cmp.Or(plugin.NodesWithRarest(place), &noNodes).All() {
				if !visit(nodeIndex, place) {
					return
				}
			}
		}
	}
}

// noNodes stands in for a segment that no node has. Nothing writes to it.
var noNodes persist.Vector[struct{}]
