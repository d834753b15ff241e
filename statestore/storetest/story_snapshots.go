package storetest

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// snapshotID names the one snapshot of a story, from which a need restores.
const snapshotID = "nightly"

var snapshotKey = volume.Key{ID: snapshotID}

// takeSnapshot takes one of a CSI volume, which it provides if there is none.
func (w *world) takeSnapshot(e event) {
	suits := func(v statestore.VolumeInfo) bool {
		return isReadyCSIVolume(v) && v.Spec.Namespace == volume.DefaultNamespace
	}
	source, ok := w.volumeThat(e, suits)
	if !ok {
		w.provide(claims.Alloc{ID: volume.AllocID(fmt.Sprint("operator", len(w.story)))}, basicNeeds[0].request)
		source, ok = w.volumeThat(e, suits)
	}
	if ok && w.apply(statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: snapshotID, Source: source.Spec.ID}}) {
		w.tell("an operator takes the snapshot %s of %s", snapshotID, nameOf(source.Volume))
	}
}

// changeSnapshot deletes the snapshot if first is even. Otherwise it registers it afresh, with a label.
func (w *world) changeSnapshot(e event) {
	snapshot, exists := w.view().Snapshot(snapshotKey)
	if exists && e.first%2 == 0 && w.apply(statestore.DeleteSnapshot{Snapshot: snapshotKey, Incarnation: snapshot.Status.Incarnation}) {
		w.tell("an operator deletes the snapshot %s", snapshotID)
		return
	}
	again := volume.SnapshotSpec{ID: snapshotID, Plugin: memplugin.CSI, ExternalID: snapshot.Status.ExternalID, Bytes: snapshot.Status.Bytes}
	label := statestore.UpdateSnapshot{Snapshot: snapshotKey, Labels: map[string]string{"checked": "yes"}}
	if exists && w.apply(statestore.DeregisterSnapshot{Snapshot: snapshotKey}, statestore.RegisterSnapshot{Spec: again}, label) {
		w.tell("an operator registers the snapshot %s afresh", snapshotID)
	}
}
