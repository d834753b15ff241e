package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

type job struct{ namespace, name string }

func (j *job) parameters() setters {
	return setters{"namespace": text(&j.namespace), "job": text(&j.name)}
}

func (j job) validate() error {
	if j.name == "" {
		return invalid("job", "is required")
	}
	return requireOneNamespace(j.namespace)
}

// allocs returns those of one group, or of all if that is empty.
func (j job) allocs(view *statestore.View, group string) []claims.Alloc {
	all := selector{namespace: j.namespace, job: j.name}.allocs(view)
	return slices.DeleteFunc(all, func(a claims.Alloc) bool { return !isInGroup(a.Replica(), group) })
}

func isInGroup(replica claims.Replica, group string) bool {
	return group == "" || replica.Group == group
}

// retireJob stops some of a job's replicas, and says that they are gone for good.
func (s *server) retireJob(r *request) (api.Effects, error) {
	var j job
	var retire statestore.Retire
	known := j.parameters()
	known["group"] = text(&retire.Group)
	known["from"] = count(&retire.FirstIndex)
	err := r.parameters(known)
	err = cmp.Or(err, j.validate())
	if err != nil {
		return api.Effects{}, err
	}
	retire.Namespace = j.namespace
	retire.Job = j.name
	view := s.fsm.store.View()
	allocs := j.allocs(view, retire.Group)
	if len(allocs) == 0 && !j.hasVolumes(view, retire.Group) {
		return api.Effects{}, &volume.Refusal{Reason: volume.NotFound, Detail: "the namespace has no alloc, pin or volume of that job and group"}
	}
	batch := []statestore.Command{retire}
	for _, alloc := range allocs {
		if alloc.Index >= retire.FirstIndex {
			batch = append(batch, statestore.Stop{Alloc: alloc.ID})
		}
	}
	return s.commitForJob(r.Context(), j, batch, false)
}

// hasVolumes reports whether a replica of a group, or of any if that is empty, has a pin or owns a volume.
func (j job) hasVolumes(view *statestore.View, group string) bool {
	for pin := range view.PinsOfJob(j.namespace, j.name) {
		if isInGroup(pin.Replica, group) {
			return true
		}
	}
	for ref := range view.OwnedByJob(j.namespace, j.name) {
		owner, _ := view.Owner(ref)
		if isInGroup(owner, group) {
			return true
		}
	}
	return false
}

// growJob grows all the volumes that a job's replicas own for one request, or none.
func (s *server) growJob(r *request) (api.Effects, error) {
	var j job
	var grow statestore.GrowJob
	var override bool
	known := j.parameters()
	known["group"] = text(&grow.Group)
	known["request"] = text(&grow.Request)
	known["min"] = size(&grow.MinBytes)
	known["max"] = size(&grow.MaxBytes)
	known["policy-override"] = boolean(&override)
	err := r.parameters(known)
	err = cmp.Or(err, j.validate())
	if err != nil {
		return api.Effects{}, err
	}
	grow.Namespace = j.namespace
	grow.Job = j.name
	// A misspelt name has no volumes, so the store would accept it and do nothing.
	for info := range s.fsm.store.View().Volumes(statestore.Filter{Namespace: j.namespace, OwnerJob: j.name}) {
		if info.Status.OwnerRequest == grow.Request && isInGroup(info.Status.Owner, grow.Group) {
			return s.commitForJob(r.Context(), j, []statestore.Command{grow}, override)
		}
	}
	detail := fmt.Sprintf("no replica of that job and group owns a volume for the request %q", grow.Request)
	return api.Effects{}, &volume.Refusal{Reason: volume.NotFound, Detail: detail}
}

func (s *server) commitForJob(ctx context.Context, j job, batch []statestore.Command, override bool) (api.Effects, error) {
	changes, err := j.foresee(s.fsm.store, batch)
	if err != nil {
		return api.Effects{}, err
	}
	return s.commitJudged(ctx, batch, changes, override)
}
