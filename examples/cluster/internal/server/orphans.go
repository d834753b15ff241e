package server

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (s *server) listOrphans(r *request) ([]statestore.Orphan, error) {
	orphans := slices.AppendSeq([]statestore.Orphan{}, s.fsm.store.View().Orphans())
	return orphans, r.parameters(nil)
}

// readOrphan finds the orphan that a request names by its node and name, and perhaps by its ID.
func (s *server) readOrphan(r *request) (statestore.Orphan, error) {
	var node volume.NodeID
	var name, id string
	err := r.parameters(setters{"node": text(&node), "name": text(&name), "id": text(&id)})
	if err != nil {
		return statestore.Orphan{}, err
	}
	refusal := &volume.Refusal{Reason: volume.NotFound, Node: node, Detail: fmt.Sprintf("it reports no orphan named %q", name)}
	for orphan := range s.fsm.store.View().Orphans() {
		if orphan.Node != node || orphan.Name != name {
			continue
		}
		if id == "" || id == orphan.ID {
			return orphan, nil
		}
		refusal.Reason = volume.Stale
		refusal.Detail = fmt.Sprintf("the orphan named %q has another ID", name)
	}
	return statestore.Orphan{}, refusal
}

func (s *server) dismissOrphan(r *request) (statestore.Result, error) {
	orphan, err := s.readOrphan(r)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.DismissOrphan{Node: orphan.Node, Name: orphan.Name, ID: orphan.ID})
}

// forgetOrphan has the orphan's node drop its record, which frees the name and ID there.
func (s *server) forgetOrphan(r *request) (struct{}, error) {
	orphan, err := s.readOrphan(r)
	if err != nil {
		return struct{}{}, err
	}
	body, err := json.Marshal(orphan)
	if err != nil {
		return struct{}{}, err
	}
	return callNode[struct{}](r.Context(), s, orphan.Node, "/node/forget", body)
}
