package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
	"github.com/berth/berth/volume/specfile"
)

// registerSnapshot adds a snapshot that exists. If the store has that one, it takes the file's labels and secrets.
func (s *server) registerSnapshot(r *request) (api.Registered, error) {
	var namespace string
	name := bodyName
	err := r.parameters(setters{"file": text(&name), "namespace": text(&namespace)})
	if err != nil {
		return api.Registered{}, err
	}
	spec, err := specfile.ReadSnapshot(name, bytes.NewReader(r.body))
	if err != nil {
		return api.Registered{}, err
	}
	spec.Namespace = cmp.Or(spec.Namespace, namespace)
	err = requireOneNamespace(spec.Namespace)
	if err != nil {
		return api.Registered{}, err
	}
	reply := api.Registered{Snapshot: spec.Key()}
	old, _ := s.fsm.store.View().Snapshot(spec.Key())
	reply.Updated = old.Spec.Plugin == spec.Plugin && old.Status.ExternalID == spec.ExternalID
	if reply.Updated {
		update := statestore.UpdateSnapshot{Snapshot: spec.Key(), Incarnation: old.Status.Incarnation, Labels: spec.Labels, Secrets: spec.Secrets}
		_, err = s.commit(r.Context(), update)
		return reply, err
	}
	reply.Warnings, err = s.confirmSnapshot(r.Context(), &spec)
	if err != nil {
		return api.Registered{}, err
	}
	_, err = s.commit(r.Context(), statestore.RegisterSnapshot{Spec: spec})
	return reply, err
}

// confirmSnapshot has the plugin find a snapshot, and adds what it says of its size and topology.
func (s *server) confirmSnapshot(ctx context.Context, spec *volume.SnapshotSpec) ([]placement.Finding, error) {
	subject := volume.Volume{Spec: volume.Spec{Kind: volume.CSI, Plugin: spec.Plugin}, Status: volume.Status{Topology: spec.Topology}}
	var found csiplugin.Listed
	err := s.askController(subject, func(controller remoteController) (err error) {
		found, err = controller.FindSnapshot(ctx, *spec)
		return err
	})
	switch {
	case errors.Is(err, volume.Unsupported):
		return []placement.Finding{unconfirmed("the snapshot exists", err)}, nil
	case err != nil:
		return nil, err
	case !found.Usable:
		return nil, &volume.Refusal{Reason: volume.VolumeNotReady, Plugin: spec.Plugin, Detail: "the plugin is still processing the snapshot"}
	}
	spec.Bytes = max(spec.Bytes, found.Bytes)
	if len(spec.Topology) == 0 {
		spec.Topology = found.Topology
	}
	return nil, nil
}
