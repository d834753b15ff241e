package server

import (
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (s *server) listNodes(r *request) ([]statestore.NodeInfo, error) {
	return slices.AppendSeq([]statestore.NodeInfo{}, s.fsm.store.View().Nodes()), r.parameters(nil)
}

// fenceNode takes the epoch from its caller, so that a request that was delayed cannot hit a node
// that has since been unfenced.
func (s *server) fenceNode(r *request) (statestore.Result, error) {
	fence := statestore.FenceNode{Node: volume.NodeID(r.PathValue("id"))}
	if err := r.parameters(setters{"epoch": number(&fence.Epoch)}); err != nil {
		return statestore.Result{}, err
	}
	if !r.URL.Query().Has("epoch") {
		return statestore.Result{}, invalid("epoch", "is required: GET /v1/nodes gives it")
	}
	return s.commitOnPeer(r, fence.Node, fence)
}

func (s *server) unfenceNode(r *request) (statestore.Result, error) {
	if err := r.parameters(nil); err != nil {
		return statestore.Result{}, err
	}
	id := volume.NodeID(r.PathValue("id"))
	return s.commitOnPeer(r, id, statestore.UnfenceNode{Node: id})
}

// commitOnPeer catches a misspelt ID, which the store would fence as a node that it has yet to meet.
func (s *server) commitOnPeer(r *request, id volume.NodeID, command statestore.Command) (statestore.Result, error) {
	if s.peer(id) < 0 {
		return statestore.Result{}, &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
	}
	return s.commit(r.Context(), command)
}
