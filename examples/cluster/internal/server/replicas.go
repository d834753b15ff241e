package server

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file has the calls on what ties a replica to its data: its pins, and the volumes that it owns.

func (s *server) listPins(r *request) ([]claims.Pin, error) {
	var namespace, job string
	err := r.parameters(setters{"namespace": text(&namespace), "job": text(&job)})
	if err != nil {
		return nil, err
	}
	pins := []claims.Pin{}
	for pin := range s.fsm.store.View().Pins() {
		if selectsNamespace(namespace, pin.Replica.Namespace) && (job == "" || job == pin.Replica.Job) {
			pins = append(pins, pin)
		}
	}
	return pins, nil
}

func (s *server) pin(r *request) (statestore.Result, error) {
	var pin claims.Pin
	var name volumeName
	known := name.parameters()
	known["replica"] = replicaName(&pin.Replica)
	known["request"] = text(&pin.Request)
	err := r.parameters(known)
	if err != nil {
		return statestore.Result{}, err
	}
	pin.Replica.Namespace = name.key.Namespace
	var incarnation uint64
	pin.Volume, incarnation, err = name.resolveRef(s.fsm.store.View())
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.Pin{Pin: pin, Incarnation: incarnation})
}

// unpin drops the pins of one replica, or of a whole job.
func (s *server) unpin(r *request) (statestore.Result, error) {
	var namespace, job string
	var replica claims.Replica
	err := r.parameters(setters{"namespace": text(&namespace), "job": text(&job), "replica": replicaName(&replica)})
	err = cmp.Or(err, requireOneNamespace(namespace))
	switch {
	case err != nil:
		return statestore.Result{}, err
	case (job == "") == (replica.Job == ""):
		return statestore.Result{}, invalid("job", "or replica is required, and not both")
	case job != "":
		return s.commit(r.Context(), statestore.UnpinJob{Namespace: namespace, Job: job})
	}
	replica.Namespace = namespace
	return s.commit(r.Context(), statestore.Unpin{Replica: replica})
}

func (s *server) disownVolume(r *request) (statestore.Result, error) {
	var name volumeName
	err := r.parameters(name.parameters())
	if err != nil {
		return statestore.Result{}, err
	}
	ref, incarnation, err := name.resolveRef(s.fsm.store.View())
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.Disown{Volume: ref, Incarnation: incarnation})
}

func (s *server) disownJob(r *request) (statestore.Result, error) {
	var disown statestore.DisownJob
	err := r.parameters(setters{"namespace": text(&disown.Namespace), "job": text(&disown.Job)})
	err = cmp.Or(err, requireOneNamespace(disown.Namespace))
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), disown)
}

func replicaName(into *claims.Replica) func(string) error {
	return func(value string) (err error) {
		*into, err = claims.ParseReplica(value)
		return err
	}
}

// selectsNamespace reports whether a listing's "namespace" parameter selects a namespace.
func selectsNamespace(parameter, namespace string) bool {
	return parameter == api.AllNamespaces || cmp.Or(parameter, volume.DefaultNamespace) == namespace
}
