package server

import (
	"bytes"
	"cmp"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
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
	submission, ignored, err := readSubmission(r, s.fsm.store.View(), action)
	if err != nil {
		return placement.Receipt{}, err
	}
	confirming := confirmingPolicy{server: s, asked: action}
	placer := placement.Placer{Store: s.fsm.store, Commit: s.commit, Policy: confirming.review}
	receipts, err := placer.Submit(r.Context(), submission)
	if err != nil {
		return placement.Receipt{}, cmp.Or(confirming.refusal, err)
	}
	receipt := receipts[0]
	for _, warning := range ignored {
		receipt.Warnings = append(receipt.Warnings, advice(warning.String()))
	}
	if receipt.Action == placement.Create {
		receipt.Warnings = append(receipt.Warnings, s.warnOfNamesakes(r.Context(), submission.Spec)...)
	}
	return receipt, nil
}

func advice(message string) placement.Finding {
	return placement.Finding{Level: placement.Advisory, Message: message}
}

// readSubmission takes the body as a specification file. What the file says beats the query.
func readSubmission(r *request, view *statestore.View, action placement.Action) (placement.Submission, []specfile.Warning, error) {
	submission := placement.Submission{Action: action}
	var t target
	name := bodyName
	known := t.parameters()
	known["file"] = text(&name)
	known["policy-override"] = boolean(&submission.Override)
	known["clear-secrets"] = boolean(&submission.ClearSecrets)
	known["clear-mount-flags"] = boolean(&submission.ClearMountFlags)
	known["clear-context"] = boolean(&submission.ClearContext)
	err := r.parameters(known)
	if err != nil {
		return submission, nil, err
	}
	file, err := specfile.Read(name, bytes.NewReader(r.body))
	if err != nil {
		return submission, nil, err
	}
	file.Spec.Namespace = cmp.Or(file.Spec.Namespace, t.key.Namespace)
	file.Spec.ID = cmp.Or(file.Spec.ID, t.key.ID, api.NewID())
	err = requireOneNamespace(file.Spec.Namespace)
	if err != nil {
		return submission, nil, err
	}
	file, err = fitFile(file, view, action)
	submission.Spec = file.Spec

	// An incarnation of zero says that the caller saw no such volume, so it is to update none.
	if t.incarnation == nil {
		submission.OrUpdate = true
	} else if *t.incarnation != 0 {
		submission.Action = placement.Update
		submission.Incarnation = *t.incarnation
	}
	return submission, file.Warnings, err
}

// fitFile takes a file for its action. The file that created a volume is taken in the same way when it
// comes again, and that of any other update as it is written.
func fitFile(file specfile.File, view *statestore.View, action placement.Action) (specfile.File, error) {
	existing, isUpdate := view.Volume(file.Spec.Key())
	hasPluginsOwnData := existing.Status.Origin == volume.Created && !existing.Status.Adopted
	switch {
	case action == placement.Create && (!isUpdate || hasPluginsOwnData):
		return file.For(volume.Created)
	case !isUpdate:
		return file.For(volume.Registered)
	}
	return file, nil
}

func requireOneNamespace(namespace string) error {
	if namespace == api.AllNamespaces {
		return invalid("namespace", "must name one namespace")
	}
	return nil
}
