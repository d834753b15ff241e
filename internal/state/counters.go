package state

import (
	"fmt"

	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/wire"
)

// CountersKey is the key of the counters. No other row's comes before it.
const CountersKey = "0"

// Version identifies a state. statestore.Version documents it.
type Version struct {
	Index uint64
	Hash  [16]byte
}

func (v *Version) code(c *wire.Coder) {
	c.Uint64(&v.Index)
	c.Bytes(v.Hash[:])
}

// CountersRow is the one row that every commit writes.
type CountersRow struct {
	Version Version
	Serial  uint64 // the last number given to a claim, volume or step
	Rules   rules.Number
	Rows    int    // how many other rows there are, so that a lost one is noticed
	Endings uint64 // how many allocs have ended
	// EpochFloor is the epoch of every node that has no row. No node whose row was dropped had a later one.
	EpochFloor uint64
}

// Kind implements [Row].
func (*CountersRow) Kind() Kind { return CountersKind }

// Key implements [Row].
func (*CountersRow) Key() string { return CountersKey }

func (r *CountersRow) code(c *wire.Coder) {
	defer c.Record("the counters").End()
	c.Uint64(&r.Version.Index)
	c.Uint64(&r.Serial)
	c.EndOfFormat1()
	wire.Int(c, &r.Rows)
	wire.Int(c, &r.Rules)
	c.Bytes(r.Version.Hash[:])
	c.Uint64(&r.Endings)
	c.Uint64(&r.EpochFloor)
	if r.Rules > rules.Present {
		c.Unknown(fmt.Sprintf("the rules number %d", r.Rules))
	}
}

func (*CountersRow) indexed(s *State) Row {
	if s.counters == (CountersRow{}) {
		return nil // an empty store has no rows at all
	}
	copied := s.counters
	return &copied
}

func (r *CountersRow) check(s *State) error {
	return require(r.Serial >= s.counters.Serial, "its serial has gone back")
}

func (r *CountersRow) insert(d *Draft) { d.counters = *r }

func (*CountersRow) withdraw(*Draft, Row) {}

func diffCounters(before, after *State, found *differences) {
	found.add(before.counters.indexed(before), after.counters.indexed(after))
}

// Version identifies the state.
func (s *State) Version() Version { return s.counters.Version }

// Index returns the index of the last commit, or in a draft that of the next.
func (s *State) Index() uint64 { return s.counters.Version.Index }

// Rules returns the edition of the rules that the state follows.
func (s *State) Rules() rules.Number { return s.counters.Rules }

// Has reports whether a change of the rules is in force.
func (s *State) Has(change rules.Change) bool { return s.counters.Rules.Has(change) }

// SetRules records that the state follows another edition of the rules.
func (d *Draft) SetRules(edition rules.Number) { d.counters.Rules = edition }

// NextSerial returns a number that nothing has had.
func (d *Draft) NextSerial() uint64 {
	d.counters.Serial++
	return d.counters.Serial
}

// issued reports whether NextSerial has returned the number.
func (s *State) issued(serial uint64) bool { return serial > 0 && serial <= s.counters.Serial }
