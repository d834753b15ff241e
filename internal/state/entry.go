package state

import (
	"slices"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Entry is what one commit changed: all that a follower needs.
type Entry struct {
	Base Version
	// Changes are in the order of their keys, so the counters come first.
	Changes []Change
	// Replaces says that the commit was a restore.
	Replaces bool
	// imported has the serial of each imported alloc's first claim, in ascending order.
	imported []uint64
}

// Clone returns a copy that outlives the journal.
func (e *Entry) Clone() *Entry {
	clone := *e
	clone.Changes = slices.Clone(e.Changes)
	return &clone
}

// counters returns the counters that the entry writes, or nil if it is damaged.
func (e *Entry) counters() *CountersRow {
	if len(e.Changes) == 0 {
		return nil
	}
	counters, _ := e.Changes[0].Row.(*CountersRow)
	return counters
}

// Version identifies the state that the entry gives.
func (e *Entry) Version() Version { return orZero(e.counters()).Version }

// Code writes or reads the entry.
func (e *Entry) Code(c *wire.Coder) {
	defer c.Record("a log entry").End()
	e.Base.code(c)
	wire.List(c, &e.Changes, codeChange)
	c.Flags(&e.Replaces)
	wire.List(c, &e.imported, (*wire.Coder).Uint64)
	if c.Reading() && (c.Version() == 1 || e.counters() == nil) {
		c.Fail()
	}
}

func codeChange(c *wire.Coder, change *Change) {
	deletes := change.Row == nil
	c.Flags(&deletes)
	if deletes {
		wire.String(c, &change.Key)
		return
	}
	CodeRow(c, &change.Row)
	if c.Reading() && change.Row != nil {
		change.Key = change.Row.Key()
	}
}

// Replacement returns the entry that turns one state into an unrelated one.
func Replacement(base, restored *State) Entry {
	counters := restored.counters
	entry := Entry{Base: base.Version(), Changes: []Change{{CountersKey, &counters}}, Replaces: true}
	for _, d := range Diff(base, restored) {
		if d.Key != CountersKey {
			entry.Changes = append(entry.Changes, Change{d.Key, d.After})
		}
	}
	return entry
}

// NewlyStartable lists, by ID, the allocs that can start after the entry, and whose present claims did
// not let them before it. An imported alloc runs already.
func (e *Entry) NewlyStartable(before *State) (ids []volume.AllocID) {
	if e.Replaces {
		return nil
	}
	for _, change := range e.Changes {
		row, isAlloc := change.Row.(*AllocRow)
		if !isAlloc || !row.CanStart() {
			continue
		}
		first := row.Claims[0].Serial
		_, imported := slices.BinarySearch(e.imported, first)
		couldStart := before.issued(first) && before.CanStart(row.Alloc.ID)
		if !imported && !couldStart {
			ids = append(ids, row.Alloc.ID)
		}
	}
	return ids
}

// Follow returns the state after an entry that was decided on s, and fills in the journal.
func (s *State) Follow(entry *Entry, journal *Journal) (*State, error) {
	if entry.counters() == nil {
		return nil, wire.Entry.Refuse("is empty")
	}
	backend, err := s.backend.With(entry.Changes)
	if err != nil {
		return nil, err
	}
	journal.Entry = *entry
	if entry.Replaces {
		restored, err := Open(backend)
		if err != nil {
			return nil, err
		}
		return restored.Replacing(s), nil
	}
	d := s.Draft(s.Index(), journal)
	if err := d.load(entry.Changes, s.backend.Get); err != nil {
		return nil, wire.Entry.Refuse("does not fit the state that it was decided on: " + err.Error())
	}
	d.backend = backend
	return d.Finish(), nil
}
