package state

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// pluginEntry is a CSI plugin across the fleet.
type pluginEntry struct {
	totals   fingerprint.Totals
	cells    persist.Vector[csiCell] // by seat
	classes  persist.Vector[class]
	classOf  persist.Map[string, int32]                     // by signature
	segments persist.Map[segment, persist.Vector[struct{}]] // the seats that have each
	growing  persist.Tree[string, volume.Key]               // volumes whose minimum exceeds their size
}

// csiCell is all that a scan needs of one node's report.
type csiCell struct {
	class int32
	free  int32 // slots, counting the claims that are not stopping
}

// class is the nodes whose reports fingerprint.CSINode.Refuses cannot tell apart.
type class struct {
	report    fingerprint.CSINode
	signature string
	members   int
}

type segment struct{ key, value string }

// noPlugin stands in for a plugin that nothing reports. Nothing writes to it.
var noPlugin pluginEntry

func (s *State) plugin(id volume.PluginID) *pluginEntry {
	if entry := s.plugins.Find(id); entry != nil {
		return entry
	}
	return &noPlugin
}

func (d *Draft) putPlugin(id volume.PluginID, p pluginEntry) {
	d.plugins = d.plugins.Put(id, p, p.totals != fingerprint.Totals{} || p.growing.Len() > 0)
}

// indexPlugin takes a node's old reports of one plugin out, and puts its present ones in.
func (d *Draft) indexPlugin(id volume.PluginID, old *nodeRow, node *nodeEntry, seat int) {
	p := d.plugins.Get(id)
	before, row := p.totals, node.facts()
	p.totals.Count(old.reports(), old.effective(), id, -1)
	p.totals.Count(row.reports(), row.effective(), id, 1)

	was, had := old.reports().CSINodes[id]
	is, has := row.reports().CSINodes[id]
	var oldCell, cell csiCell
	if had {
		oldCell = *p.cells.Find(seat)
	}
	if has {
		cell = csiCell{p.join(is), freeSlots(is, node.slots.Get(id))}
	}
	if had {
		p.leave(oldCell.class)
	}
	if had == has && oldCell == cell && before == p.totals {
		return
	}
	p.cells = p.cells.Put(seat, cell, has)
	if !maps.Equal(was.Topology, is.Topology) {
		p.indexSegments(was.Topology, seat, false)
		p.indexSegments(is.Topology, seat, true)
	}
	d.putPlugin(id, p)
	d.touch(topicOf(aboutPlugin, id))
}

// indexSlots records a change in how many of a plugin's volumes a node has.
func (d *Draft) indexSlots(id volume.PluginID, node *nodeEntry) {
	row := node.facts()
	report := row.reports().CSINodes[id]
	if report.AttachLimit == 0 {
		return
	}
	p := d.plugins.Get(id)
	cell := *p.cells.Find(row.seat)
	free := freeSlots(report, node.slots.Get(id))
	if free > cell.free {
		d.touch(topicOf(aboutSlots, id))
	}
	p.cells = p.cells.Put(row.seat, csiCell{cell.class, free}, true)
	d.putPlugin(id, p)
}

func freeSlots(report fingerprint.CSINode, use slotUse) int32 {
	return int32(min(report.Free(int(use.reserved)), math.MaxInt32))
}

func (p *pluginEntry) join(report fingerprint.CSINode) int32 {
	facts := fingerprint.CSINode{
		Healthy: report.Healthy, SingleNodeMultiWriter: report.SingleNodeMultiWriter,
		HasController: report.HasController, Topology: report.Topology,
	}
	joined := class{report: facts, signature: signatureOf(facts)}
	id := p.classOf.Find(joined.signature)
	if id != nil {
		joined = *p.classes.Find(int(*id))
	} else {
		free := int32(p.classes.FirstFree())
		id, p.classOf = &free, p.classOf.Set(joined.signature, free)
	}
	joined.members++
	p.classes = p.classes.Put(int(*id), joined, true)
	return *id
}

func (p *pluginEntry) leave(id int32) {
	left := *p.classes.Find(int(id))
	left.members--
	p.classes = p.classes.Put(int(id), left, left.members > 0)
	if left.members == 0 {
		p.classOf = p.classOf.Delete(left.signature)
	}
}

func signatureOf(report fingerprint.CSINode) string {
	parts := []string{
		strconv.FormatBool(report.Healthy), strconv.FormatBool(report.SingleNodeMultiWriter), strconv.FormatBool(report.HasController),
	}
	for _, key := range slices.Sorted(maps.Keys(report.Topology)) {
		parts = append(parts, key, report.Topology[key])
	}
	return strings.Join(parts, "\x00")
}

func (p *pluginEntry) indexSegments(segments volume.Segments, seat int, member bool) {
	for key, value := range segments {
		at := segment{check.Fold(key), value}
		seats := p.segments.Get(at)
		seats = seats.Put(seat, struct{}{}, member)
		p.segments = p.segments.Put(at, seats, seats.Len() > 0)
	}
}

// rarest returns the seats that have the rarest of the segments, or nil if there are none.
func (p *pluginEntry) rarest(segments volume.Segments) (rarest *persist.Vector[struct{}]) {
	for key, value := range segments {
		seats := p.segments.Find(segment{check.Fold(key), value})
		if seats == nil {
			return nil
		}
		if rarest == nil || seats.Len() < rarest.Len() {
			rarest = seats
		}
	}
	return rarest
}
