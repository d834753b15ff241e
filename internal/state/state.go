// Package state holds a store's rows, and the index that is derived from them. It decides nothing:
// package admit says what is allowed, and package transition what each command does.
//
// Each kind of row has a file with its type, its encoding, its checks and its part of the index. Rows
// are immutable. To change one, copy it, change the copy, and put that in a [Draft]. Whatever a method
// returns a pointer to is for reading only.
package state

import (
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// State is one immutable version of the store.
type State struct {
	counters CountersRow
	backend  Backend // as of the last commit: a plan's changes are in the index alone
	restores uint64  // of this process's store; not saved
	// owner is that of the draft that made the state.
	owner persist.Owner

	nodes    persist.Map[volume.NodeID, NodeEntry]
	columns  Columns
	departed persist.Tree[string, *NodeRow] // by departureKey

	plugins persist.Tree[volume.PluginID, PluginEntry]
	room    persist.Tree[volume.PluginID, persist.Vector[int64]] // free bytes of each host plugin
	names   persist.Map[string, persist.Grouped[HostCell]]

	volumes  persist.Map[volume.Key, VolumeEntry]
	statics  persist.Map[volume.Ref, VolumeEntry] // those with a claim, a pin or an owner
	hostIDs  persist.Map[string, volume.Key]
	disks    persist.Map[disk, volume.Key]
	copies   persist.Map[disk, int32]         // how many volumes and snapshots are being made from each
	nameUses persist.Map[volume.Key, nameUse] // dynamic volumes by namespace and name; static ones under no namespace
	orphans  orphanIndex
	paths    persist.Map[volume.NodeID, nodePaths]
	owned    persist.Tree[string, volume.Ref] // by owner
	buckets  persist.Tree[string, listBucket]
	labelled persist.Map[volume.Label, keySet]
	places   persist.Map[volume.Key, *placeIndex] // of the volumes whose topologies are wide

	snapshots   persist.Tree[string, *SnapshotRow]
	snapshotsOf persist.Tree[string, *SnapshotRow] // by source
	quotas      persist.Tree[string, *QuotaRow]
	namespaces  persist.Tree[string, namespaceEntry]
	pools       persist.Tree[string, PoolEntry]
	poolShapes  persist.Tree[string, poolShape]
	poolsAt     persist.Map[poolPlace, PoolKey]
	totals      Totals

	cordons       persist.Tree[string, *CordonRow]
	cordonsByNode persist.Tree[string, *CordonRow]
	cordoned      persist.Tree[volume.PluginID, persist.Vector[struct{}]] // by node index

	allocs persist.Map[volume.AllocID, *AllocRow]
	pins   persist.Tree[string, *PinRow]
	due    persist.Tree[uint64, StepOwner] // by the step's serial

	endedRing persist.Map[int, endedRun]
	endedIDs  persist.Map[volume.AllocID, *EndedRow]
}

// Restores returns how many restores came before this state.
func (s *State) Restores() uint64 { return s.restores }

// Replacing returns a restored state as the successor of another.
func (s *State) Replacing(old *State) *State {
	next := *s
	next.restores = old.restores + 1
	return &next
}

// Draft is a State that is being changed.
type Draft struct {
	State
	// ExtraSteps is the work that its commands' constraints took beyond what each may take freely.
	ExtraSteps int64
	// Now is the program's time, or zero if the batch has no clock.
	Now volume.Timestamp
	// journal is nil in a plan, which nobody stores or watches.
	journal   *Journal
	disturbed Disturbances
	// afresh says that all rows are being loaded, after which the buckets and the table of node IDs are made in one go.
	afresh bool
}

// Draft forks s in constant time, for a commit at the given index. The journal may be nil.
func (s *State) Draft(index uint64, journal *Journal) *Draft {
	d := &Draft{State: *s, journal: journal}
	d.counters.Version.Index = index
	// A run of changes would otherwise copy the top of these large maps again and again.
	owner := persist.NewOwner()
	d.owner = owner
	d.nodes.Own(owner)
	d.volumes.Own(owner)
	d.allocs.Own(owner)
	d.disks.Own(owner)
	d.hostIDs.Own(owner)
	d.paths.Own(owner)
	d.names.Own(owner)
	d.nameUses.Own(owner)
	d.statics.Own(owner)
	d.endedRing.Own(owner)
	d.endedIDs.Own(owner)
	return d
}

// Continue goes on with the draft that s came from, which is cheaper than a fork. Its first change
// spoils s, so nothing else may hold that.
func (s *State) Continue() *Draft { return &Draft{State: *s} }

// Finish returns the draft as a state, without writing to the backend.
func (d *Draft) Finish() *State {
	d.journal = nil
	d.disturbed = Disturbances{}
	return &d.State
}
