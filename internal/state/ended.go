package state

import (
	"cmp"
	"strconv"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// EndedRow remembers the ID of an alloc that has ended. These rows form a ring: each takes the slot of
// the one that is check.MaxEnded older, so every replica forgets the same IDs.
type EndedRow struct {
	Slot  int
	Alloc volume.AllocID
}

// Kind implements [Row].
func (*EndedRow) Kind() Kind { return EndedKind }

// Key implements [Row].
func (r *EndedRow) Key() string {
	const leadingOne = 1 << 20 // gives every slot the same number of digits
	return EndedKind.prefix() + strconv.FormatInt(int64(leadingOne+r.Slot), 16)
}

func (r *EndedRow) code(c *wire.Coder) {
	defer c.Record("an ended alloc's row").End()
	wire.Int(c, &r.Slot)
	wire.String(c, &r.Alloc)
}

func (r *EndedRow) indexed(s *State) Row { return rowOrNil(s.endedAt(max(r.Slot, 0))) }

func (r *EndedRow) check(s *State) error {
	return cmp.Or(
		require(r.Slot >= 0 && r.Slot < check.MaxEnded, "its slot is out of range"),
		require(!s.Ended(r.Alloc), "its alloc has ended twice"),
	)
}

func (r *EndedRow) insert(d *Draft) {
	d.putEnded(r.Slot, r)
	d.endedIDs = d.endedIDs.Set(r.Alloc, r)
	d.touch(AllocTopic(r.Alloc))
}

func (r *EndedRow) withdraw(d *Draft, successor Row) {
	if successor == nil {
		d.putEnded(r.Slot, nil)
	}
	d.endedIDs = d.endedIDs.Delete(r.Alloc)
}

func diffEnded(before, after *State, found *differences) {
	before.endedRing.Diff(after.endedRing, func(_ int, old, changed *endedRun) {
		for i, row := range orZero(changed) {
			found.add(rowOrNil(orZero(old)[i]), rowOrNil(row))
		}
	})
}

// endedRun is consecutive slots of the ring. Slots are written in order, so most writes find their run in use.
type endedRun [slotsInRun]*EndedRow

const slotsInRun = 8

func (s *State) endedAt(slot int) *EndedRow {
	return s.endedRing.Get(slot / slotsInRun)[slot%slotsInRun]
}

func (d *Draft) putEnded(slot int, row *EndedRow) {
	run := d.endedRing.Get(slot / slotsInRun)
	run[slot%slotsInRun] = row
	d.endedRing = d.endedRing.SetOrDelete(slot/slotsInRun, run, run != endedRun{})
}

// Ended reports whether the state remembers that an alloc has ended.
func (s *State) Ended(id volume.AllocID) bool { return s.endedIDs.Find(id) != nil }

// MarkEnded remembers that an alloc has ended, and forgets the oldest that has if there are too many.
func (d *Draft) MarkEnded(id volume.AllocID) {
	d.UnmarkEnded(id)
	row := &EndedRow{Slot: int(d.counters.Endings % check.MaxEnded), Alloc: id}
	d.counters.Endings++
	oldest := d.endedAt(row.Slot)
	if oldest != nil {
		oldest.withdraw(d, row)
	}
	d.record(rowOrNil(oldest), row)
	row.insert(d)
}

// UnmarkEnded forgets that an alloc has ended, if it has.
func (d *Draft) UnmarkEnded(id volume.AllocID) {
	if row := d.endedIDs.Get(id); row != nil {
		d.record(row, nil)
		row.withdraw(d, nil)
	}
}
