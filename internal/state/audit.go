package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Audit checks the rows as a restore does, and compares the index with one derived afresh.
func (s *State) Audit() error {
	var rows []Change
	for key, row := range s.backend.Scan("") {
		if row == nil {
			return fmt.Errorf("row %q is nil", key)
		}
		if indexed := row.indexed(s); sameRow(row, indexed) {
			row = indexed // a backend may hand out copies, and the dump goes by addresses
		}
		rows = append(rows, Change{key, row})
	}
	fresh, err := fromRows(rows)
	if err != nil {
		return err
	}
	have, want := s.dump(), fresh.dump()
	if extra := have.Difference(want).Slice(); len(extra) > 0 {
		return fmt.Errorf("the index has what the rows do not give: %s", slices.Min(extra))
	}
	if missing := want.Difference(have).Slice(); len(missing) > 0 {
		return fmt.Errorf("the index lacks what the rows give: %s", slices.Min(missing))
	}
	return nil
}

// dump describes the index as a set of lines that do not depend on its history. Rows appear as
// their addresses.
func (s *State) dump() *set.Set[string] {
	lines := set.New[string](0)
	add := func(format string, args ...any) { lines.Insert(fmt.Sprintf(format, args...)) }
	add("counters: %v", s.counters)
	for id, e := range s.nodes.All() {
		if !e.listIsRight() {
			add("node %s: its list of volumes is wrong", id)
		}
		add("unopposed on %s: %s", id, addresses(e.Unopposed.All()))
		add("node %s: %p %s %s %s %s %s %s", id, e.row, addresses(e.Claims.All()), addresses(e.Waiting.All()),
			pairs(e.Slots.All()), pairs(e.Volumes.All()), pairs(e.bytes.All()), addresses(e.due.All()))
	}
	columns := &s.columns
	for index, id := range columns.IDs.All() {
		listedAt, _ := columns.IndexOf.Get(*id)
		add("node index %d: %s %p %d", index, *id, columns.FingerprintAt(index), listedAt)
	}
	add("nodes: %d %d, ready: %s, volumes: %s",
		columns.IndexOf.Len(), columns.fingerprints.Len(), cells(&columns.Ready), cells(&columns.VolumeCounts))
	columns.dumpProperties(add)
	for id, p := range s.plugins.All() {
		p.dump(id, add)
	}
	for id, column := range s.room.All() {
		add("room %s: %s", id, cells(&column))
	}
	for name, column := range s.names.All() {
		add("name %s: %s", name, cells(&column))
	}
	for key, e := range s.volumes.All() {
		add("volume %#v: %s", key, e.dump())
	}
	for ref, e := range s.statics.All() {
		add("static volume %#v: %s", ref, e.dump())
	}
	for _, bucket := range s.buckets.All() {
		add("bucket %v: %s", bucket.label, pairs(bucket.volumes.All()))
	}
	add("pools by place: %s", pairs(s.poolsAt.All()))
	add("host IDs: %s", pairs(s.hostIDs.All()))
	add("disks: %s", pairs(s.disks.All()))
	add("copies: %s", pairs(s.copies.All()))
	add("name uses: %s", pairs(s.nameUses.All()))
	for _, reports := range []persist.Tree[string, *UnmatchedReport]{s.orphans.byName, s.orphans.byID, s.orphans.blocking} {
		for key, report := range reports.All() {
			add("unmatched report %q: %v", key, *report)
		}
	}
	for node, paths := range s.paths.All() {
		add("paths of %s: %s", node, pairs(paths.listed.All()))
		for at, dir := range paths.directories.All() {
			add("directory %q of %s: %v %s", at, node, dir.names, pairs(dir.uses.All()))
		}
	}
	for label, volumes := range s.labelled.All() {
		add("label %#v: %s", label, pairs(volumes.All()))
	}
	for namespace, entry := range s.namespaces.All() {
		add("namespace %s: %v %s", namespace, entry.all, pairs(entry.byPlugin.All()))
	}
	for key, pool := range s.pools.All() {
		add("pool %q: %p %v %s", key, pool.Row, pool.reserved, pairs(pool.Volumes.All()))
	}
	for plugin, nodes := range s.cordoned.All() {
		add("cordoned nodes of %s: %s", plugin, cells(&nodes))
	}
	for key, places := range s.places.All() {
		add("places of %#v: %v", key, places.topology)
	}
	add("pool shapes: %s", pairs(s.poolShapes.All()))
	add("cordons: %s %s", addresses(s.cordons.All()), addresses(s.cordonsByNode.All()))
	add("quotas: %s", addresses(s.quotas.All()))
	add("snapshots: %s %s", addresses(s.snapshots.All()), addresses(s.snapshotsOf.All()))
	add("totals: %v", s.totals)
	add("dismissals: %s", addresses(s.orphans.dismissals.All()))
	add("owned: %s", pairs(s.owned.All()))
	add("ended: %s %s", pairs(s.endedRing.All()), addresses(s.endedIDs.All()))
	add("allocs: %s", addresses(s.allocs.All()))
	add("departed: %s", addresses(s.departed.All()))
	add("pins: %s", addresses(s.pins.All()))
	add("due: %s", addresses(s.due.All()))
	return lines
}

func (p *PluginEntry) dump(id volume.PluginID, add func(string, ...any)) {
	add("plugin %s: %v %d %s, growing %s", id, p.Totals, p.Attachments, pairs(p.Controllers.All()), pairs(p.Growing.All()))
	for index, cell := range p.Cells.All() {
		add("plugin %s at %d: %v", id, index, *cell)
	}
	for segment, nodes := range p.segments.All() {
		add("plugin %s segment %v: %s", id, segment, cells(&nodes))
	}
}

func (e *VolumeEntry) dump() string {
	line := fmt.Sprintf("%p %p %v %v %s %s", e.Row, e.staticOwner, e.Live, e.Holding, addresses(e.Waiting.All()), addresses(e.Pins.All()))
	line += fmt.Sprintf(" %d %s %s", e.SoleWriters, addresses(e.holders.All()), addresses(e.machines.All()))
	for node, on := range e.OnNodes.All() {
		line += fmt.Sprintf(", on %s: %s %v %d %p", node, addresses(on.Claims.All()), on.Use, on.Mounted, on.Attachment)
	}
	return line
}

func pairs[K, V any](entries iter.Seq2[K, V]) string { return formatAll("%#v=%v", entries) }

func addresses[K, V any](entries iter.Seq2[K, V]) string { return formatAll("%#v=%p", entries) }

func cells[T any](column interface{ All() iter.Seq2[int, *T] }) string {
	return pairs(func(yield func(int, T) bool) {
		for index, cell := range column.All() {
			if !yield(index, *cell) {
				return
			}
		}
	})
}

func formatAll[K, V any](format string, entries iter.Seq2[K, V]) string {
	var parts []string
	for key, value := range entries {
		parts = append(parts, fmt.Sprintf(format, key, value))
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, " ") + "}"
}
