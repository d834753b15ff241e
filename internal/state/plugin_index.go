package state

import (
	"iter"
	"maps"
	"math/bits"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// PluginEntry is a CSI plugin across the fleet.
type PluginEntry struct {
	Totals      fingerprint.Totals
	Cells       persist.Grouped[CSICell]         // by node index
	Growing     persist.Tree[string, volume.Key] // the volumes that may want to grow
	Controllers persist.Tree[volume.NodeID, struct{}]
	Attachments int32 // that attach

	segments persist.Map[segment, nodeSet] // the nodes that have each
}

// CSICell is all that a scan needs of one node's report, but for its topology.
type CSICell struct {
	Healthy, SingleNodeMultiWriter, HasController bool
	// FreeSlots counts the claims that are not stopping, and is never negative. From ManySlots up it is rounded
	// down to a power of two, so most nodes have the same cell, and most claims leave it as it is.
	FreeSlots uint8
}

// ManySlots is the least count of free slots that a cell may have rounded.
const ManySlots = 8

// Report returns as much of the node's report as the cell has.
func (c CSICell) Report() fingerprint.CSINode {
	return fingerprint.CSINode{Healthy: c.Healthy, SingleNodeMultiWriter: c.SingleNodeMultiWriter, HasController: c.HasController}
}

func cellOf(report *fingerprint.CSINode, use SlotUse) CSICell {
	free := uint8(min(max(report.Free(int(use.Reserved)), 0), check.MaxRequests))
	if free > ManySlots {
		free = 1 << (bits.Len8(free) - 1)
	}
	return CSICell{report.Healthy, report.SingleNodeMultiWriter, report.HasController, free}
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
	before, row := d.Plugin(id), node.entry.Row()
	p := *before
	p.Totals.Count(old.Reports(), old.EffectiveStatus(), id, -1)
	p.Totals.Count(row.Reports(), row.EffectiveStatus(), id, 1)

	oldReport, wasReported := old.Reports().CSINodes[id]
	report, reported := row.Reports().CSINodes[id]
	cell := cellOf(&report, node.entry.Slots.Get(id))
	moved := old.Fingerprint != row.Fingerprint && !maps.Equal(oldReport.Topology, report.Topology)
	if reported && (!wasReported || moved || servesMore(&oldReport, &report)) {
		d.touch(PluginTopic(id))
	}
	if report.Healthy && !oldReport.Healthy {
		d.touch(HealthTopic(id))
	}
	if controllersIn(p.Totals) != controllersIn(before.Totals) {
		d.touch(ControllersTopic(id))
	}
	sameCell := wasReported == reported && (!reported || *p.Cells.Find(node.index) == cell)
	if sameCell && !moved && p.Totals == before.Totals {
		return
	}
	p.Cells = p.Cells.SetOrDelete(node.index, cell, reported)
	if before.Totals.Controllers != p.Totals.Controllers {
		p.Controllers = p.Controllers.SetOrDelete(node.id, struct{}{}, p.Totals.Controllers > before.Totals.Controllers)
	}
	if moved {
		p.listSegments(d.owner, oldReport.Topology, node.index, false)
		p.listSegments(d.owner, report.Topology, node.index, true)
	}
	d.putPlugin(id, p)
}

// servesMore reports whether a report allows what an older one did not, leaving health and topology aside.
func servesMore(old, report *fingerprint.CSINode) bool {
	return report.SingleNodeMultiWriter && !old.SingleNodeMultiWriter || old.HasController && !report.HasController ||
		report.Free(0) > old.Free(0)
}

// controllersIn returns the totals less those that count nodes.
func controllersIn(t fingerprint.Totals) fingerprint.Totals {
	t.Nodes = 0
	t.HealthyNodes = 0
	t.ExpandingNodes = 0
	t.NodesWithController = 0
	return t
}

// indexSlots records that a node has one more of a plugin's volumes, or if freed is true one fewer.
func (d *Draft) indexSlots(id volume.PluginID, node *NodeEntry, freed bool) {
	row := node.Row()
	report := row.Reports().CSINodes[id]
	if report.AttachLimit == 0 {
		return
	}
	cell := cellOf(&report, node.Slots.Get(id))
	if freed {
		d.touch(SlotsTopic(id, min(int(cell.FreeSlots), ManySlots)))
	}
	if plugin := d.Plugin(id); *plugin.Cells.Find(row.NodeIndex) != cell {
		p := *plugin
		p.Cells = p.Cells.SetOrDelete(row.NodeIndex, cell, true)
		d.putPlugin(id, p)
	}
}

// listSegments lists a node under each segment if present is true, and otherwise takes it off those lists.
func (p *PluginEntry) listSegments(owner persist.Owner, segments volume.Segments, nodeIndex int, present bool) {
	for key, value := range segments {
		at := segment{check.Fold(key), value}
		nodes := p.segments.Get(at)
		nodes = nodes.Put(owner, nodeIndex, struct{}{}, present)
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

// NodesWith returns the nodes of a page that have a segment.
func (p *PluginEntry) NodesWith(key, value string, page int) uint64 {
	if nodes := p.segments.Find(segment{check.Fold(key), value}); nodes != nil {
		return nodes.Mask(page)
	}
	return 0
}

// NodesInside yields, once each, the nodes whose reports of a plugin lie inside a topology. Those of an earlier
// entry come first.
func (s *State) NodesInside(id volume.PluginID, topology volume.Topology) iter.Seq[*NodeRow] {
	return func(yield func(*NodeRow) bool) {
		var whole Region
		whole.Init(s.Plugin(id), topology)
		seen := map[int]uint64{} // by page
		for region := range whole.parts() {
			for page := region.NextPage(0); page != persist.NoPage; page = region.NextPage(page + 1) {
				unseen := region.Mask(page) &^ seen[page]
				seen[page] |= unseen
				for nodeIndex := range persist.Positions(page, unseen) {
					if !yield(s.Node(s.columns.IDAt(nodeIndex))) {
						return
					}
				}
			}
		}
	}
}
