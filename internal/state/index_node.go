package state

import (
	"maps"
	"math"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// nodeEntry is all that is on a node. It exists, known node or not, while any part is not empty.
type nodeEntry struct {
	row     *nodeRow
	claims  persist.Tree[uint64, *claimRow]
	waiting persist.Tree[uint64, struct{}]
	slots   persist.Tree[volume.PluginID, slotUse]
	volumes persist.Tree[string, volume.Key] // dynamic host volumes by name
	bytes   persist.Tree[volume.PluginID, byteSum]
	due     persist.Tree[uint64, struct{}]
}

// slotUse counts claims, or the distinct volumes that have such claims.
type slotUse struct {
	reserved int32 // not stopping
	holding  int32
}

// byteSum adds sizes in two halves, so that no sum overflows.
type byteSum struct{ high, low int64 }

func (b byteSum) plus(bytes, times int64) byteSum {
	return byteSum{b.high + times*(bytes>>32), b.low + times*(bytes&math.MaxUint32)}
}

func (b byteSum) total() int64 {
	if high := b.high + b.low>>32; high <= math.MaxInt32 {
		return high<<32 | b.low&math.MaxUint32
	}
	return math.MaxInt64
}

// noRow stands in for the row of a node that has none. Nothing writes to it.
var noRow nodeRow

func (e *nodeEntry) facts() *nodeRow {
	if e.row == nil {
		return &noRow
	}
	return e.row
}

// node returns a node's row, or the zero row.
func (s *State) node(id volume.NodeID) *nodeRow {
	if entry := s.nodes.Find(id); entry != nil {
		return entry.facts()
	}
	return &noRow
}

func (d *Draft) putNodeEntry(id volume.NodeID, entry nodeEntry) {
	d.nodes = d.nodes.Put(id, entry, entry != nodeEntry{})
}

// indexNode replaces a node's row. It returns the host volume names whose reports changed.
func (d *Draft) indexNode(row *nodeRow) (changedNames []string) {
	entry := d.nodes.Get(row.id)
	old := entry.facts()
	keep := row.known() || row.fenced || row.epoch > 0
	d.record(row, keep)
	if entry.row = row; !keep {
		entry.row = nil
	}
	d.putNodeEntry(row.id, entry)

	seat := row.seat
	switch {
	case old.known():
		seat = old.seat
	case !row.known():
		return nil
	}
	if old.known() != row.known() {
		d.seatOf, d.seats = d.seatOf.Put(row.id, int32(seat), row.known()), d.seats.Put(seat, row.id, row.known())
	}
	if old.print != row.print {
		d.prints = d.prints.Put(seat, row.print, row.known())
	}
	if ready := row.effective() == fingerprint.Ready; ready != (old.effective() == fingerprint.Ready) {
		d.ready = d.ready.Put(seat, struct{}{}, ready)
		if ready {
			d.touchAllOn(&entry)
		}
	}
	before, after := old.reports(), row.reports()
	for _, id := range csiPlugins(before, after) {
		d.indexPlugin(id, old, &entry, seat)
	}
	for _, id := range unionKeys(before.HostPlugins, after.HostPlugins) {
		if d.indexRoom(id, &entry, seat); !sameToConstraints(before, after) {
			d.touch(topicOf(aboutRoom, id))
		}
	}
	return d.indexReportedNames(old, row, &entry, seat)
}

func (d *Draft) indexReportedNames(old, row *nodeRow, entry *nodeEntry, seat int) (changed []string) {
	before, after := old.reports().HostVolumes, row.reports().HostVolumes
	if !maps.Equal(before, after) {
		for _, name := range unionKeys(before, after) {
			was, had := before[name]
			is, has := after[name]
			if was != is || had != has {
				d.countName(volume.Key{ID: name}, count(has && is.ID == "")-count(had && was.ID == ""))
				d.indexNameAt(row.id, entry, name, seat)
				changed = append(changed, name)
			}
		}
	}
	if old.known() != row.known() {
		d.indexHosted(entry, seat)
		for name := range entry.volumes.All() {
			d.indexNameAt(row.id, entry, name, seat)
		}
	}
	return changed
}

// indexHosted records how many volumes a node has that is known, or has just ceased to be.
func (d *Draft) indexHosted(node *nodeEntry, seat int) {
	d.hosted = d.hosted.Put(seat, int32(node.volumes.Len()), node.facts().known() && node.volumes.Len() > 0)
}

// indexRoom records a host plugin's free bytes on a node that is known, or has just ceased to be.
func (d *Draft) indexRoom(id volume.PluginID, node *nodeEntry, seat int) {
	plugin, reported := node.facts().reports().HostPlugins[id]
	free := plugin.Free(node.bytes.Get(id).total())
	column := d.room.Get(id)
	if old := column.Find(seat); (old != nil) != reported || reported && *old != free {
		column = column.Put(seat, free, reported)
		d.room = d.room.Put(id, column, column.Len() > 0)
		d.touch(topicOf(aboutRoom, id))
	}
}

// touchAllOn tells those who wait for anything that a node has.
func (d *Draft) touchAllOn(node *nodeEntry) {
	d.touch(Topic{kind: aboutNodes})
	reports := node.facts().reports()
	for id := range reports.CSINodes {
		d.touch(topicOf(aboutPlugin, id))
	}
	for id := range reports.HostPlugins {
		d.touch(topicOf(aboutRoom, id))
	}
	for name := range reports.HostVolumes {
		d.touch(topicOf(aboutName, name))
	}
	for name := range node.volumes.All() {
		d.touch(topicOf(aboutName, name))
	}
}

func sameToConstraints(a, b *fingerprint.Node) bool {
	return a.Name == b.Name && a.Pool == b.Pool && a.Datacenter == b.Datacenter && a.Class == b.Class &&
		maps.Equal(a.Attributes, b.Attributes) && maps.Equal(a.Meta, b.Meta) && maps.Equal(a.HostPlugins, b.HostPlugins)
}

func csiPlugins(a, b *fingerprint.Node) []volume.PluginID {
	ids := append(unionKeys(a.CSINodes, b.CSINodes), unionKeys(a.CSIControllers, b.CSIControllers)...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func unionKeys[K ~string, V any](a, b map[K]V) []K {
	keys := slices.AppendSeq(slices.AppendSeq(make([]K, 0, len(a)+len(b)), maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func count(counts bool) int32 {
	if counts {
		return 1
	}
	return 0
}
