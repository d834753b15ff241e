package statestore

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Snapshot returns the volume snapshot with exactly this key.
func (v *View) Snapshot(key volume.Key) (volume.Snapshot, bool) {
	if row := v.state().Snapshot(key.Normalized()); row != nil {
		return row.Clone(), true
	}
	return volume.Snapshot{}, false
}

// SnapshotFilter selects snapshots. The zero value selects all those in the default namespace.
type SnapshotFilter struct {
	Namespace     string
	AllNamespaces bool
	Source        string
	Plugin        volume.PluginID
	State         volume.SnapshotState
	Label         volume.Label
}

func (f *SnapshotFilter) accepts(row *state.SnapshotRow) bool {
	return (f.Source == "" || f.Source == row.Spec.Source) && (f.Plugin == "" || f.Plugin == row.Spec.Plugin) &&
		(f.State == 0 || f.State == row.Status.State) && f.Label.In(row.Spec.Labels)
}

// Snapshots yields the snapshots that the filter selects, by namespace and then ID. It reads all of the namespace's.
func (v *View) Snapshots(filter SnapshotFilter) iter.Seq[volume.Snapshot] {
	namespace := cmp.Or(filter.Namespace, volume.DefaultNamespace)
	if filter.AllNamespaces {
		namespace = ""
	}
	rows := v.state().Snapshots(namespace)
	if filter.Source != "" && namespace != "" {
		rows = v.state().SnapshotsOf(volume.Key{Namespace: namespace, ID: filter.Source})
	}
	return func(yield func(volume.Snapshot) bool) {
		for row := range rows {
			if filter.accepts(row) && !yield(row.Clone()) {
				return
			}
		}
	}
}

// WaitSnapshotCut returns a snapshot once it has been cut, so that its workload may write again. It has the
// errors of [Store.WaitSnapshotReady].
func (s *Store) WaitSnapshotCut(ctx context.Context, key volume.Key) (volume.Snapshot, error) {
	return s.waitSnapshot(ctx, key, volume.SnapshotCut)
}

// WaitSnapshotReady returns a snapshot once it can be restored. If it is absent it returns [volume.NotFound].
// If it has failed or is being deleted it returns [volume.VolumeNotReady], with the plugin's message.
func (s *Store) WaitSnapshotReady(ctx context.Context, key volume.Key) (volume.Snapshot, error) {
	return s.waitSnapshot(ctx, key, volume.SnapshotReady)
}

func (s *Store) waitSnapshot(ctx context.Context, key volume.Key, wanted volume.SnapshotState) (volume.Snapshot, error) {
	key = key.Normalized()
	last, err := s.head().Wait(ctx, func(now *state.State) []state.Topic {
		if row := now.Snapshot(key); row != nil && row.Status.State < wanted {
			return []state.Topic{state.SnapshotTopic(key)}
		}
		return nil
	})
	if err != nil {
		if snapshot, _ := s.View().Snapshot(key); snapshot.Status.Message != "" {
			err = fmt.Errorf("%w, and the snapshot's status says: %s", err, snapshot.Status.Message)
		}
		return volume.Snapshot{}, err
	}
	row, err := admit.RequireSnapshot(last, admit.Target{Key: key})
	if err != nil {
		return volume.Snapshot{}, err
	}
	if row.Status.State > volume.SnapshotReady {
		return row.Clone(), admit.SnapshotNotReady(row)
	}
	return row.Clone(), nil
}
