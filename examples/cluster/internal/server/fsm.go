package server

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/berth/berth/statestore"
)

// The first byte of a log entry says whose it is.
const (
	volumesEntry   byte = iota + 1 // a batch for the store
	clusterIDEntry                 // stands for all the state that is the orchestrator's own
)

// fsm is the replicated state: berth's store, beside the orchestrator's own.
type fsm struct {
	store *statestore.Store
	// clusterID is chosen by the first leader. It keeps two clusters' CSI volumes apart.
	clusterID atomic.Uint64
}

// applied is what Apply hands back to the leader's caller. A refusal is an answer like any other:
// every replica gives the same one, and goes on.
type applied struct {
	result statestore.Result
	err    error
}

func (f *fsm) Apply(entry *raft.Log) any {
	switch kind, data := entry.Data[0], entry.Data[1:]; kind {
	case volumesEntry:
		if commands, err := statestore.DecodeCommands(data); err == nil {
			result, err := f.store.ApplyAt(entry.Index, commands...)
			return applied{result, err}
		}
	case clusterIDEntry:
		f.clusterID.CompareAndSwap(0, binary.BigEndian.Uint64(data))
		return applied{}
	}
	// Other replicas may have applied it, so to skip it would be to part from them for good.
	panic(fmt.Sprintf("log entry %d is corrupt, or from a newer release", entry.Index))
}

// Snapshot costs a pointer load: a view never changes, so it can be saved while Apply goes on.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{header{snapshotVersion, f.clusterID.Load()}, f.store.View()}, nil
}

func (f *fsm) Restore(r io.ReadCloser) error {
	var own header
	if err := binary.Read(r, binary.BigEndian, &own); err != nil {
		return err
	}
	if own.Version != snapshotVersion {
		return fmt.Errorf("the snapshot has version %d, and this release reads %d", own.Version, snapshotVersion)
	}
	if err := f.store.Restore(r); err != nil {
		return err
	}
	f.clusterID.Store(own.ClusterID)
	return nil
}

const snapshotVersion = 1

// header is the orchestrator's part of a snapshot. The store's part delimits itself, so more could follow it.
type header struct{ Version, ClusterID uint64 }

type snapshot struct {
	own  header
	view *statestore.View
}

// Persist leaves the sink to Raft, which closes it, or cancels it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s.own); err != nil {
		return err
	}
	return s.view.Save(sink)
}

func (snapshot) Release() {}
