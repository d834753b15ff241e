package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Audit checks the rows as a restore does, checks that no waiting claim could be granted, and
// compares the index with one derived afresh.
func (s *State) Audit() error {
	var rows []Change
	for key, row := range s.rows.Scan("") {
		if row == nil {
			return fmt.Errorf("row %q is nil", key)
		}
		rows = append(rows, Change{key, row})
	}
	fresh, err := load(s, rows, false)
	if err != nil {
		return err
	}
	for _, row := range fresh.allocs.All() {
		for _, c := range row.claims {
			if c.Phase == claims.Waiting && fresh.grantRefusal(c) == 0 {
				return fmt.Errorf("claim %s of %s waits for nothing", c.Request, c.Alloc)
			}
		}
	}
	have, want := s.dump(), fresh.dump()
	for line := range have {
		if !want[line] {
			return fmt.Errorf("the index has what the rows do not give: %s", line)
		}
	}
	for line := range want {
		if !have[line] {
			return fmt.Errorf("the index lacks what the rows give: %s", line)
		}
	}
	return nil
}

// dump describes the index as a set of lines that do not depend on its history. Rows appear as
// their addresses.
func (s *State) dump() map[string]bool {
	lines := map[string]bool{}
	add := func(line string) { lines[line] = true }
	for id, e := range s.nodes.All() {
		add(fmt.Sprintf("node %s: %p %s %s %s %s %s %s", id, e.row, addresses(e.claims.All()), pairs(e.waiting.All()),
			pairs(e.slots.All()), pairs(e.volumes.All()), pairs(e.bytes.All()), pairs(e.due.All())))
	}
	for seat, id := range s.seats.All() {
		add(fmt.Sprintf("seat %d: %s %p %d", seat, *id, s.printAt(seat), s.seatFor(*id)))
	}
	add(fmt.Sprintf("seats: %d %d, ready: %s, hosted: %s", s.seatOf.Len(), s.prints.Len(), cells(&s.ready), cells(&s.hosted)))
	for id, p := range s.plugins.All() {
		p.dump(id, add)
	}
	for id, column := range s.room.All() {
		add(fmt.Sprintf("room %s: %s", id, cells(&column)))
	}
	for name, column := range s.names.All() {
		add(fmt.Sprintf("name %s: %s", name, cells(&column)))
	}
	for key, e := range s.volumes.All() {
		add(e.dump(volume.Ref{Key: key}))
	}
	for ref, e := range s.statics.All() {
		add(e.dump(ref))
	}
	for _, shelf := range s.shelves.All() {
		add(fmt.Sprintf("shelf %v: %s", shelf.label, pairs(shelf.volumes.All())))
	}
	add("host IDs: " + pairs(s.hostIDs.All()))
	add("disks: " + pairs(s.disks.All()))
	add("name uses: " + pairs(s.nameUses.All()))
	add("strays: " + pairs(s.strays.All()))
	add("allocs: " + addresses(s.allocs.All()))
	add("pins: " + addresses(s.pins.All()))
	add("due: " + pairs(s.due.All()))
	return lines
}

func (p *pluginEntry) dump(id volume.PluginID, add func(string)) {
	add(fmt.Sprintf("plugin %s: %v, growing %s", id, p.totals, pairs(p.growing.All())))
	for seat, cell := range p.cells.All() {
		add(fmt.Sprintf("plugin %s at %d: %q, %d free", id, seat, p.classes.Find(int(cell.class)).signature, cell.free))
	}
	for _, class := range p.classes.All() {
		add(fmt.Sprintf("plugin %s class: %v", id, *class))
	}
	for signature, class := range p.classOf.All() {
		add(fmt.Sprintf("plugin %s signature %q: %v", id, signature, p.classes.Find(int(class))))
	}
	for segment, seats := range p.segments.All() {
		add(fmt.Sprintf("plugin %s segment %v: %s", id, segment, cells(&seats)))
	}
}

func (e *volumeEntry) dump(ref volume.Ref) string {
	line := fmt.Sprintf("volume %#v: %p %v %v %s %s", ref, e.row, e.live, e.holding, addresses(e.waiting.All()), addresses(e.pins.All()))
	for node, at := range e.sites.All() {
		line += fmt.Sprintf(", on %s: %s %v %d %p", node, addresses(at.claims.All()), at.use, at.mounted, at.attachment)
	}
	return line
}

func pairs[K, V any](entries iter.Seq2[K, V]) string { return formatAll("%#v=%v", entries) }

func addresses[K, V any](entries iter.Seq2[K, *V]) string { return formatAll("%#v=%p", entries) }

func cells[T any](column *persist.Vector[T]) string {
	return pairs(func(yield func(int, T) bool) {
		for seat, cell := range column.All() {
			if !yield(seat, *cell) {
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
