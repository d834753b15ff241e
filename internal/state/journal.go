package state

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/wire"
)

// Journal is what a commit changed. It may be reset and used again.
type Journal struct {
	// Entry is complete once the draft is sealed.
	Entry  Entry
	Topics []Topic

	writes  []write // a key may repeat
	scratch wire.Scratch
}

type write struct {
	Difference
	position int // in the order made
}

// maxKeptJournal keeps one huge batch from leaving its buffers behind.
const maxKeptJournal = 1 << 14

// Reset empties the journal.
func (j *Journal) Reset() {
	if cap(j.Topics) > maxKeptJournal {
		*j = Journal{}
	}
	clear(j.Entry.Changes)
	clear(j.Topics)
	clear(j.writes)
	j.Entry = Entry{Changes: j.Entry.Changes[:0]}
	j.Topics = j.Topics[:0]
	j.writes = j.writes[:0]
}

// CopyFrom makes j say what a sealed journal does.
func (j *Journal) CopyFrom(sealed *Journal) {
	j.Entry = *sealed.Entry.Clone()
	j.Topics = append(j.Topics[:0], sealed.Topics...)
}

// record notes that a row has replaced another. Either may be nil.
func (d *Draft) record(before, after Row) {
	if d.journal == nil || before == after {
		return
	}
	key := cmp.Or(after, before).Key()
	d.journal.writes = append(d.journal.writes, write{Difference{key, before, after}, len(d.journal.writes)})
}

// NoteImport records that an alloc, whose first claim has this serial, runs already.
func (d *Draft) NoteImport(serial uint64) {
	if d.journal != nil {
		d.journal.Entry.imported = append(d.journal.Entry.imported, serial)
	}
}

// Seal completes the journal's entry, writes that to the backend, and returns the finished state.
func (d *Draft) Seal(base *State) (*State, error) {
	journal := d.journal
	entry := &journal.Entry
	entry.Base = base.Version()
	entry.Changes = append(entry.Changes, Change{Key: CountersKey})
	d.counters.Rows += journal.mergeWrites()
	if d.Has(rules.HashedHistory) && !d.SameFactsAs(base, journal) {
		d.counters.Version.Hash = journal.hash(base, d.counters)
	}
	counters := d.counters
	entry.Changes[0].Row = &counters

	backend, err := d.backend.With(entry.Changes)
	if err != nil {
		return nil, err
	}
	d.backend = backend
	return d.Finish(), nil
}

// mergeWrites adds the last write of each key to the entry. It returns the growth in the number of rows.
func (j *Journal) mergeWrites() (growth int) {
	slices.SortFunc(j.writes, func(a, b write) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), a.position-b.position)
	})
	for rest := j.writes; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run].Key == rest[0].Key {
			run++
		}
		before, after := rest[0].Before, rest[run-1].After
		if before != after {
			j.Entry.Changes = append(j.Entry.Changes, Change{rest[0].Key, after})
			growth += int(OneIf(after != nil) - OneIf(before != nil))
		}
		rest = rest[run:]
	}
	return growth
}

// hash covers the entry's changes, and counters that still have the hash of all that came before.
func (j *Journal) hash(base *State, counters CountersRow) [16]byte {
	c := j.scratch.Start()
	counters.code(c)
	for i := 1; i < len(j.Entry.Changes); i++ {
		change := &j.Entry.Changes[i]
		if node, isNode := change.Row.(*NodeRow); isNode {
			node.codeSince(c, base.Node(node.ID))
		} else {
			codeChange(c, change)
		}
	}
	sum := sha256.Sum256(j.scratch.Written())
	return [16]byte(sum[:16])
}

// SameFactsAs reports whether the commit in the journal, which led from base to s, only took an index.
func (s *State) SameFactsAs(base *State, journal *Journal) bool {
	return len(journal.Entry.Changes) == 1 && s.counters.Serial == base.counters.Serial && s.Rules() == base.Rules()
}
