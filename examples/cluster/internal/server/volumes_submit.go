package server

import (
	"cmp"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/volume/specfile"
)

func (s *server) createVolume(r *request) (placement.Receipt, error) {
	return s.submit(r, placement.Create)
}

func (s *server) registerVolume(r *request) (placement.Receipt, error) {
	return s.submit(r, placement.Register)
}

// submit creates or registers a volume, or updates the one that has its ID.
func (s *server) submit(r *request, action placement.Action) (placement.Receipt, error) {
	submission, err := readSubmission(r, action)
	if err != nil {
		return placement.Receipt{}, err
	}
	confirming := confirmingPolicy{server: s, asked: action}
	placer := placement.Placer{Store: s.fsm.store, Commit: s.commit, Policy: confirming.review}
	receipts, err := placer.Submit(r.Context(), submission)
	if err != nil {
		return placement.Receipt{}, cmp.Or(confirming.refusal, err)
	}
	return receipts[0], nil
}

// readSubmission takes the body as a specification file. What the file says beats the query.
func readSubmission(r *request, action placement.Action) (placement.Submission, error) {
	submission := placement.Submission{Action: action}
	var t target
	known := t.parameters()
	known["policy-override"] = boolean(&submission.Override)
	known["clear-secrets"] = boolean(&submission.ClearSecrets)
	known["clear-mount-flags"] = boolean(&submission.ClearMountFlags)
	known["clear-context"] = boolean(&submission.ClearContext)
	err := r.parameters(known)
	if err != nil {
		return submission, err
	}
	spec, err := specfile.Parse("body", r.body)
	if err != nil {
		return submission, err
	}
	spec.Namespace = cmp.Or(spec.Namespace, t.key.Namespace)
	spec.ID = cmp.Or(spec.ID, t.key.ID, api.NewID())
	submission.Spec = spec

	// An incarnation of zero says that the caller saw no such volume, so it is to update none.
	if t.incarnation == nil {
		submission.OrUpdate = true
	} else if *t.incarnation != 0 {
		submission.Action = placement.Update
		submission.Incarnation = *t.incarnation
	}
	return submission, requireOneNamespace(spec.Namespace)
}

func requireOneNamespace(namespace string) error {
	if namespace == api.AllNamespaces {
		return invalid("namespace", "must name one namespace")
	}
	return nil
}
