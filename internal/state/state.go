// Package state is the derived index, and the one place where rules and transitions are put together.
//
// Rows hold facts. Everything else in a State is derived from them by the index* functions, which
// a restore replays. Each transition checks, copies a row, changes the copy, and puts it back.
package state

import (
	"errors"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// State is one immutable version of the store. The zero value is empty.
type State struct {
	index  uint64
	serial uint64 // the last number given to a claim, volume or step
	rows   Rows   // as of the last commit: a plan's changes are in the index alone

	restores uint64 // of this process's store; not saved

	// Each known node has a seat: its position in the dense columns that a scan reads.
	nodes  persist.Map[volume.NodeID, nodeEntry]
	seatOf persist.Table[volume.NodeID, int32]
	seats  persist.Vector[volume.NodeID]
	prints persist.Vector[*fingerprint.Node]
	ready  persist.Vector[struct{}]
	hosted persist.Vector[int32] // how many dynamic host volumes, where there are any

	plugins persist.Tree[volume.PluginID, pluginEntry]
	room    persist.Tree[volume.PluginID, persist.Vector[int64]] // free bytes of each host plugin
	names   persist.Map[string, persist.Vector[hostCell]]

	volumes  persist.Map[volume.Key, volumeEntry]
	statics  persist.Map[volume.Ref, volumeEntry] // those with a claim or a pin
	hostIDs  persist.Map[string, volume.Key]
	disks    persist.Map[disk, volume.Key]
	nameUses persist.Map[volume.Key, int] // dynamic volumes by namespace and name; static ones under no namespace
	strays   persist.Tree[string, Orphan] // reports of dynamic volumes that match no record, by name and node
	shelves  persist.Tree[string, shelf]

	allocs persist.Map[volume.AllocID, *allocRow]
	pins   persist.Tree[string, *pinRow]
	due    persist.Tree[uint64, stepOwner]
}

type disk struct {
	plugin     volume.PluginID
	externalID string
}

// Index returns the log index of the last commit.
func (s *State) Index() uint64 { return s.index }

func (s *State) idAt(seat int) volume.NodeID { return *s.seats.Find(seat) }

func (s *State) printAt(seat int) *fingerprint.Node { return *s.prints.Find(seat) }

// Restores returns how many restores came before this state.
func (s *State) Restores() uint64 { return s.restores }

// Replacing returns a restored state as the successor of another.
func (s *State) Replacing(old *State) *State {
	next := *s
	next.restores = old.restores + 1
	return &next
}

// Draft is a State being changed. After a method refuses, the draft must be dropped; but Place and
// Stop refuse before they change anything.
type Draft struct {
	State
	// journal is nil in a plan, which nobody stores or watches.
	journal *Journal
	// A claim that waits on one of these may have become grantable.
	freedVolumes []volume.Ref
	freedNodes   []volume.NodeID
}

// Journal is what a commit changed. It may be reset and used again.
type Journal struct {
	Changes []Change
	Topics  []Topic
	// imported has the serial of each imported alloc's first claim, in ascending order.
	imported []uint64
}

// Reset empties the journal.
func (j *Journal) Reset() {
	clear(j.Changes)
	clear(j.Topics)
	j.Changes, j.Topics, j.imported = j.Changes[:0], j.Topics[:0], nil
}

// Draft forks s in constant time, for a commit at the given index. The journal may be nil.
func (s *State) Draft(index uint64, journal *Journal) *Draft {
	d := &Draft{State: *s, journal: journal}
	d.index = index
	// A run of changes would otherwise copy the top of these large maps again and again.
	owner := persist.NewOwner()
	d.nodes.Own(owner)
	d.volumes.Own(owner)
	d.allocs.Own(owner)
	d.disks.Own(owner)
	d.hostIDs.Own(owner)
	return d
}

// Continue goes on with the draft that s came from, which is cheaper than a fork. Its first change
// spoils s, so nothing else may hold that.
func (s *State) Continue() *Draft { return &Draft{State: *s} }

// Seal writes the journal's changes to the rows, and returns the finished state.
func (d *Draft) Seal() (*State, error) {
	if len(d.journal.Changes) > 0 {
		rows, err := d.rows.With(d.journal.Changes)
		if err != nil {
			return nil, err
		}
		d.rows = rows
	}
	d.journal = nil
	return &d.State, nil
}

// NewlyStartable lists the allocs that can start in the draft, and whose present claims did not let
// them before. An imported alloc runs already.
func (d *Draft) NewlyStartable(before *State) []volume.AllocID {
	var ids []volume.AllocID
	for _, topic := range d.journal.Topics {
		id := volume.AllocID(topic.name)
		if topic.kind != aboutAlloc || !d.CanStart(id) {
			continue
		}
		first := d.allocs.Get(id).claims[0].Serial
		if _, imported := slices.BinarySearch(d.journal.imported, first); !imported && (first > before.serial || !before.CanStart(id)) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (d *Draft) nextSerial() uint64 {
	d.serial++
	return d.serial
}

// record notes that a row was written, or else deleted.
func (d *Draft) record(row Row, keep bool) {
	if d.journal == nil {
		return
	}
	change := Change{Key: row.key()}
	if keep {
		change.Row = row
	}
	changes := d.journal.Changes
	if last := len(changes) - 1; last >= 0 && changes[last].Key == change.Key {
		changes = changes[:last]
	}
	changes = append(changes, change)
	d.journal.Changes = changes
}

func refuse(reason volume.Reason, key volume.Key, detail string) *volume.Refusal {
	return &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: key}, Detail: detail}
}

// AsRefusal returns the refusal in an error from this package, which makes no other kind.
func AsRefusal(err error) *volume.Refusal {
	refusal := &volume.Refusal{Reason: volume.Invalid}
	errors.As(err, &refusal)
	return refusal
}

func invalid(path, problem string) error {
	var bad volume.FieldErrors
	bad.Add(path, problem)
	return bad.Err()
}
