package storetest

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file draws snapshots, and the sources from which new volumes start.

func (s *scene) snapshots() []volume.Snapshot {
	return slices.Collect(s.view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true}))
}

func (s *scene) snapshotCommands() []weighted[commandDraw] {
	held := min(len(s.snapshots()), 2)
	return []weighted[commandDraw]{
		{6 - 2*held, s.takeSnapshot},
		{1, s.registerSnapshot},
		{1, s.updateSnapshot},
		{1 + held, s.deleteSnapshot},
		{1, s.deregisterSnapshot},
	}
}

func (s *scene) takeSnapshot(t *rapid.T) statestore.Command {
	source := s.volumeOf(t, mostly(t, []volume.Kind{volume.CSI}, []volume.Kind{volume.Host}))
	return statestore.TakeSnapshot{Spec: volume.SnapshotSpec{
		Namespace: source.Namespace, ID: pick(t, snapshotIDs), Source: source.ID, Plugin: maybe(t, 15, pick(t, csiPlugins)),
		Parameters: drawMap(t), Secrets: drawSecrets(t), Labels: drawLabels(t),
	}}
}

func (s *scene) registerSnapshot(t *rapid.T) statestore.Command {
	return statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{
		Namespace: drawNamespace(t), ID: pick(t, snapshotIDs), Plugin: mostly(t, csiPlugins[:1], csiPlugins),
		ExternalID: pick(t, externalSnapshotIDs), Bytes: drawBytes(t) / 2, Topology: s.topology(t),
	}}
}

// snapshot draws a snapshot's key, with the incarnation that a sender names.
func (s *scene) snapshot(t *rapid.T) (volume.Key, uint64) {
	held := mostly(t, s.snapshots(), []volume.Snapshot{{Spec: volume.SnapshotSpec{ID: snapshotIDs[0]}}})
	present := held.Status.Incarnation
	return held.Spec.Key(), mostly(t, []uint64{present}, []uint64{0, max(present, 1) - 1})
}

func (s *scene) updateSnapshot(t *rapid.T) statestore.Command {
	key, incarnation := s.snapshot(t)
	return statestore.UpdateSnapshot{Snapshot: key, Incarnation: incarnation, Labels: drawLabels(t), Secrets: drawSecrets(t)}
}

func (s *scene) deleteSnapshot(t *rapid.T) statestore.Command {
	key, incarnation := s.snapshot(t)
	return statestore.DeleteSnapshot{Snapshot: key, Incarnation: incarnation}
}

func (s *scene) deregisterSnapshot(t *rapid.T) statestore.Command {
	key, incarnation := s.snapshot(t)
	return statestore.DeregisterSnapshot{Snapshot: key, Incarnation: incarnation, Abandon: chance(t, 30)}
}

// dataSource is what a new CSI volume starts from. At most one field is set.
type dataSource struct{ snapshotID, cloneID, fromSnapshot, fromVolume string }

func (s *scene) dataSource(t *rapid.T) dataSource {
	if len(s.snapshots()) > 0 && chance(t, 30) {
		key, _ := s.snapshot(t)
		return dataSource{fromSnapshot: key.ID}
	}
	switch below(t, 14) {
	case 11:
		return dataSource{snapshotID: pick(t, externalSnapshotIDs)}
	case 12:
		return dataSource{cloneID: s.usedDisk(t)}
	case 13:
		return dataSource{fromVolume: s.volumeOf(t, volume.CSI).ID}
	}
	return dataSource{}
}
