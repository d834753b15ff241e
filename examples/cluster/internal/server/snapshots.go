package server

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file has the calls on snapshots of volumes. They have nothing to do with Raft's snapshots.

func (s *server) listSnapshots(r *request) ([]volume.Snapshot, error) {
	var filter statestore.SnapshotFilter
	err := r.parameters(setters{
		"namespace": text(&filter.Namespace), "source": text(&filter.Source), "plugin": text(&filter.Plugin),
		"state": word(&filter.State), "label": label(&filter.Label),
	})
	if err != nil {
		return nil, err
	}
	filter.AllNamespaces = filter.Namespace == api.AllNamespaces
	list := []volume.Snapshot{}
	for snapshot := range s.fsm.store.View().Snapshots(filter) {
		list = append(list, withoutSecrets(snapshot))
	}
	return list, nil
}

func withoutSecrets(snapshot volume.Snapshot) volume.Snapshot {
	snapshot.Spec.Secrets = volume.Secrets{}
	return snapshot
}

// readSnapshot is readTarget for a snapshot, in a view.
func readSnapshot(r *request, view *statestore.View, more setters) (volume.Snapshot, error) {
	t, err := readKey(r, more)
	if err != nil {
		return volume.Snapshot{}, err
	}
	snapshot, found := view.Snapshot(t.key)
	if !found {
		return snapshot, &volume.Refusal{Reason: volume.NotFound, Detail: fmt.Sprintf("there is no snapshot %q", t.key.Normalized())}
	}
	return snapshot, t.requireIncarnation(snapshot.Status.Incarnation)
}

func (s *server) getSnapshot(r *request) (api.Snapshot, error) {
	view := s.fsm.store.View()
	snapshot, err := readSnapshot(r, view, nil)
	if err != nil {
		return api.Snapshot{}, err
	}
	reply := api.Snapshot{Snapshot: withoutSecrets(snapshot)}
	step, due := stepOfSnapshot(view, snapshot)
	if due {
		reply.Step = describeStep(step)
	}
	return reply, nil
}

func stepOfSnapshot(view *statestore.View, snapshot volume.Snapshot) (step claims.Step, due bool) {
	for step := range view.Steps() {
		if step.Snapshot != nil && step.Snapshot.Spec.Key() == snapshot.Spec.Key() {
			return step, true
		}
	}
	return claims.Step{}, false
}

// takeSnapshot has the volume for its target. The command cannot name that one's incarnation, so
// nothing may be committed between the check and it.
func (s *server) takeSnapshot(r *request) (statestore.Result, error) {
	return s.commitRevision(r.Context(), func() (statestore.Command, error) {
		var spec volume.SnapshotSpec
		source, err := s.readTarget(r, setters{"snapshot": text(&spec.ID), "label": pairs(&spec.Labels), "parameter": pairs(&spec.Parameters)})
		spec.Namespace = source.Spec.Namespace
		spec.Source = source.Spec.ID
		return statestore.TakeSnapshot{Spec: spec}, err
	})
}

func (s *server) labelSnapshot(r *request) (statestore.Result, error) {
	return s.commitRevision(r.Context(), func() (statestore.Command, error) {
		var edit mapEdit
		snapshot, err := readSnapshot(r, s.fsm.store.View(), edit.parameters())
		if err != nil {
			return nil, err
		}
		labels, err := edit.apply(snapshot.Spec.Labels)
		return statestore.UpdateSnapshot{Snapshot: snapshot.Spec.Key(), Incarnation: snapshot.Status.Incarnation, Labels: labels}, err
	})
}

func (s *server) retrySnapshot(r *request) (statestore.Result, error) {
	view := s.fsm.store.View()
	snapshot, err := readSnapshot(r, view, nil)
	if err != nil {
		return statestore.Result{}, err
	}
	step, _ := stepOfSnapshot(view, snapshot)
	if !hasFailed(step) {
		return statestore.Result{}, &volume.Refusal{Reason: volume.NotFound, Detail: "the snapshot has no step that has failed"}
	}
	return s.commit(r.Context(), statestore.RetryStep{Token: step.Token})
}

func (s *server) deleteSnapshot(r *request) (statestore.Result, error) {
	var deregister, abandon bool
	snapshot, err := readSnapshot(r, s.fsm.store.View(), setters{"deregister": boolean(&deregister), "abandon": boolean(&abandon)})
	if err != nil {
		return statestore.Result{}, err
	}
	key := snapshot.Spec.Key()
	incarnation := snapshot.Status.Incarnation
	if deregister {
		return s.commit(r.Context(), statestore.DeregisterSnapshot{Snapshot: key, Incarnation: incarnation, Abandon: abandon})
	}
	if abandon {
		return statestore.Result{}, invalid("abandon", "needs deregister")
	}
	return s.commit(r.Context(), statestore.DeleteSnapshot{Snapshot: key, Incarnation: incarnation})
}
