package server

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const maxPage = 1000

func filterParameters(filter *statestore.Filter) setters {
	return setters{
		"type": word(&filter.Kind), "state": word(&filter.State), "prefix": text(&filter.Prefix),
		"node": text(&filter.Node), "pool": text(&filter.Pool), "plugin": text(&filter.Plugin),
		"label": label(&filter.Label), "job": text(&filter.OwnerJob), "unused-for": ago(&filter.UnusedSince),
		"namespace": func(name string) error {
			filter.Namespace = name
			filter.AllNamespaces = name == api.AllNamespaces
			return nil
		},
	}
}

func (s *server) listVolumes(r *request) (api.Page, error) {
	var filter statestore.Filter
	var after volume.Key
	var limit uint64
	known := filterParameters(&filter)
	known["limit"] = number(&limit)
	known["after"] = func(cursor string) (err error) {
		after, err = keyOfCursor(cursor)
		return err
	}
	err := r.parameters(known)
	if err != nil {
		return api.Page{}, err
	}
	page := s.fsm.store.View().List(filter, after, int(min(limit, maxPage)))
	reply := api.Page{Volumes: []statestore.VolumeInfo{}, Next: cursorOf(page.Next)}
	for _, info := range page.Volumes {
		info.Spec = info.Spec.WithoutSecrets()
		reply.Volumes = append(reply.Volumes, info)
	}
	return reply, nil
}

func cursorOf(key volume.Key) string {
	if key == (volume.Key{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(key.Namespace + "\x00" + key.ID))
}

func keyOfCursor(cursor string) (volume.Key, error) {
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	namespace, id, found := strings.Cut(string(data), "\x00")
	if cursor != "" && (err != nil || !found) {
		return volume.Key{}, errors.New("must be the Next of an earlier page")
	}
	return volume.Key{Namespace: namespace, ID: id}, nil
}

func (s *server) searchVolumes(r *request) (api.Volume, error) {
	var filter statestore.Filter
	err := r.parameters(filterParameters(&filter))
	if err != nil {
		return api.Volume{}, err
	}
	view := s.fsm.store.View()
	info, err := view.Search(filter)
	if err != nil {
		return api.Volume{}, err
	}
	return describeVolume(view, info), nil
}

func (s *server) getVolume(r *request) (api.Volume, error) {
	key := volume.Key{ID: r.PathValue("id")}
	err := r.parameters(setters{"namespace": text(&key.Namespace)})
	if err != nil {
		return api.Volume{}, err
	}
	view := s.fsm.store.View()
	info, found := view.Volume(key)
	if !found {
		return api.Volume{}, &volume.Refusal{Reason: volume.NotFound, Volume: volume.Ref{Key: key.Normalized()}}
	}
	return describeVolume(view, info), nil
}

func describeVolume(view *statestore.View, info statestore.VolumeInfo) api.Volume {
	key := info.Spec.Key()
	info.Spec = info.Spec.WithoutSecrets()
	reply := api.Volume{VolumeInfo: info, Claims: describeClaims(view, view.ClaimsOnVolume(key)), Steps: []api.Step{}}
	for step := range view.StepsOnVolume(key) {
		reply.Steps = append(reply.Steps, describeStep(step))
	}
	return reply
}

func describeStep(step claims.Step) api.Step {
	return api.Step{
		Kind: step.Token.Kind, Subject: step.Token.Volume, OfSnapshot: step.Snapshot != nil,
		DueSince: step.DueSince, Node: step.Node, Failure: step.Failure,
	}
}
