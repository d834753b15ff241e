package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// fsm is the replicated state: berth's store, beside the orchestrator's own.
type fsm struct {
	store *statestore.Store
	// clusterID is chosen by the first leader. It keeps two clusters' CSI volumes apart.
	clusterID atomic.Uint64
	drains    drains
}

// Apply is the only way in which the state changes, on the leader as on its followers.
func (f *fsm) Apply(entry *raft.Log) any {
	err := f.apply(entry)
	if err != nil {
		// Other replicas may have applied it, so to skip it would be to part from them for good.
		panic(fmt.Sprintf("log entry %d is corrupt, or from a newer release: %v", entry.Index, err))
	}
	return nil
}

func (f *fsm) apply(entry *raft.Log) error {
	if len(entry.Data) == 0 {
		return errors.New("it is empty")
	}
	kind := entryKind(entry.Data[0])
	body := entry.Data[1:]
	switch kind {
	case changesEntry:
		return f.applyChanges(body)
	case commandsEntry:
		return f.replayCommands(entry.Index, body)
	case clusterIDEntry:
		return f.setClusterID(body)
	case drainEntry:
		return f.drains.apply(body)
	}
	return fmt.Errorf("its kind, %d, is not known", kind)
}

// applyChanges runs no rule. The store skips an entry that was decided on another state than its
// own, alike on every replica, and tells the batch's caller itself.
func (f *fsm) applyChanges(body []byte) error {
	entries, err := decodeChanges(body)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		_, err := f.store.Follower().Apply(entry)
		if err != nil {
			return err
		}
	}
	return nil
}

// replayCommands decides a batch as the release that logged it did, at Raft's index.
func (f *fsm) replayCommands(index uint64, body []byte) error {
	commands, err := statestore.DecodeCommands(body)
	if err != nil {
		return err
	}
	_, err = f.store.Follower().Replay(index, commands...)
	if volume.ReasonOf(err) != 0 {
		return nil // that release logged the batches that it refused, too
	}
	return err
}

// setClusterID keeps the first ID that was committed.
func (f *fsm) setClusterID(body []byte) error {
	var id uint64
	_, err := binary.Decode(body, binary.BigEndian, &id)
	if err != nil {
		return err
	}
	f.clusterID.CompareAndSwap(0, id)
	return nil
}

// Snapshot copies little: a view never changes, so it can be saved while Apply goes on.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	own := header{Version: snapshotVersion, ClusterID: f.clusterID.Load()}
	return snapshot{own: own, drained: f.drains.sorted(), view: f.store.View()}, nil
}

func (f *fsm) Restore(r io.ReadCloser) error {
	var own header
	err := binary.Read(r, binary.BigEndian, &own)
	if err != nil {
		return err
	}
	var drained []volume.NodeID
	switch own.Version {
	case versionWithoutDrains:
	case snapshotVersion:
		drained, err = loadDrains(r)
	default:
		err = fmt.Errorf("the snapshot has version %d, and this release reads up to %d", own.Version, snapshotVersion)
	}
	if err != nil {
		return err
	}
	err = f.store.Follower().Install(r)
	if err != nil {
		return err
	}
	f.clusterID.Store(own.ClusterID)
	f.drains.replace(drained)
	return nil
}

const (
	versionWithoutDrains = 1
	snapshotVersion      = 2
)

// header begins a snapshot.
type header struct{ Version, ClusterID uint64 }

// snapshot is written in the order of its fields. The store's part delimits itself, so more could follow it.
type snapshot struct {
	own     header
	drained []volume.NodeID
	view    *statestore.View
}

// Persist leaves the sink to Raft, which closes it, or cancels it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := binary.Write(sink, binary.BigEndian, s.own)
	if err != nil {
		return err
	}
	err = saveDrains(sink, s.drained)
	if err != nil {
		return err
	}
	return s.view.Save(sink)
}

func (snapshot) Release() {}
