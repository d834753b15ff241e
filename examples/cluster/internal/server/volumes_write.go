package server

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

func (s *server) createVolume(r *request) (placement.Receipt, error) {
	submission, err := readSubmission(r, placement.Create)
	if err != nil {
		return placement.Receipt{}, err
	}
	return s.submit(r.Context(), submission)
}

func (s *server) registerVolume(r *request) (placement.Receipt, error) {
	submission, err := readSubmission(r, placement.Register)
	if err != nil {
		return placement.Receipt{}, err
	}
	warnings, err := s.askController(r.Context(), submission.Spec)
	if err != nil {
		return placement.Receipt{}, err
	}
	receipt, err := s.submit(r.Context(), submission)
	receipt.Warnings = append(receipt.Warnings, warnings...)
	return receipt, err
}

// readSubmission takes the body as a specification file. What the file says beats the query.
func readSubmission(r *request, action placement.Action) (placement.Submission, error) {
	submission := placement.Submission{Action: action, OrUpdate: true}
	var namespace, id string
	err := r.parameters(setters{"namespace": text(&namespace), "id": text(&id), "policy-override": boolean(&submission.Override)})
	if err != nil {
		return submission, err
	}
	spec, err := specfile.Parse("body", r.body)
	spec.Namespace, spec.ID = cmp.Or(spec.Namespace, namespace), cmp.Or(spec.ID, id, api.NewID())
	submission.Spec = spec
	return submission, cmp.Or(err, requireOneNamespace(spec.Namespace))
}

func requireOneNamespace(namespace string) error {
	if namespace == api.AllNamespaces {
		return invalid("namespace", "must name one namespace")
	}
	return nil
}

func (s *server) submit(ctx context.Context, submission placement.Submission) (placement.Receipt, error) {
	placer := placement.Placer{Store: s.fsm.store, Commit: s.commit, Policy: policy}
	receipts, err := placer.Submit(ctx, submission)
	if err != nil {
		return placement.Receipt{}, err
	}
	return receipts[0], nil
}

// askController has a CSI plugin confirm a volume that is to be registered. It warns if none can say.
func (s *server) askController(ctx context.Context, spec volume.Spec) ([]placement.Finding, error) {
	if spec.Kind != volume.CSI || spec.ExternalID == "" {
		return nil, nil
	}
	if id := s.controller(spec.Plugin); id != "" {
		body, err := statestore.EncodeCommands(statestore.RegisterVolume{Spec: spec})
		if err == nil {
			_, err = callNode[struct{}](ctx, s, id, "/node/validate", body)
		}
		if !errors.Is(err, volume.Unsupported) {
			return nil, err
		}
	}
	return []placement.Finding{{Level: placement.Advisory, Message: "no controller of the plugin could confirm that the volume exists"}}, nil
}

func (s *server) deleteVolume(r *request) (statestore.Result, error) {
	key := volume.Key{ID: r.PathValue("id")}
	var force, deregister bool
	err := r.parameters(setters{"namespace": text(&key.Namespace), "force": boolean(&force), "deregister": boolean(&deregister)})
	if err != nil {
		return statestore.Result{}, err
	}
	if deregister {
		return s.commit(r.Context(), statestore.DeregisterVolume{Volume: key, Force: force})
	}
	return s.commit(r.Context(), statestore.DeleteVolume{Volume: key, Force: force})
}
