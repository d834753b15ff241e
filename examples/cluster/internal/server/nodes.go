package server

import (
	"cmp"
	"context"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (s *server) listNodes(r *request) ([]api.Node, error) {
	nodes := []api.Node{}
	for info := range s.fsm.store.View().Nodes() {
		nodes = append(nodes, api.Node{NodeInfo: info, Drained: s.fsm.drains.contains(info.ID)})
	}
	return nodes, r.parameters(nil)
}

// getNode answers for a server that the store does not list too, since that still has an epoch.
func (s *server) getNode(r *request) (api.Node, error) {
	id, err := s.readPeer(r, nil)
	if err != nil {
		return api.Node{}, err
	}
	return api.Node{NodeInfo: s.fsm.store.View().Node(id), Drained: s.fsm.drains.contains(id)}, nil
}

// readPeer reads the node in a request's path, and its parameters. It catches a misspelt ID, which
// the store would fence as a node that it has yet to meet.
func (s *server) readPeer(r *request, known setters) (volume.NodeID, error) {
	id := volume.NodeID(r.PathValue("id"))
	err := r.parameters(known)
	if err != nil {
		return "", err
	}
	return id, s.requirePeer(id)
}

func (s *server) requirePeer(id volume.NodeID) error {
	if s.peer(id) < 0 {
		return &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
	}
	return nil
}

// fenceNode takes the epoch from its caller, so that a request that was delayed cannot hit a node
// that has since been unfenced.
func (s *server) fenceNode(r *request) (statestore.Result, error) {
	var epoch *uint64
	var off bool
	id, err := s.readPeer(r, setters{"epoch": optionalNumber(&epoch), "off": boolean(&off)})
	if err != nil {
		return statestore.Result{}, err
	}
	if epoch == nil {
		return statestore.Result{}, invalid("epoch", "is required: GET /v1/node/ID gives it")
	}
	return s.commit(r.Context(), statestore.FenceNode{Node: id, Epoch: *epoch, Off: off})
}

// unfenceNode lifts the fence of the caller's epoch, or else of the one that it reads itself.
func (s *server) unfenceNode(r *request) (statestore.Result, error) {
	var epoch *uint64
	id, err := s.readPeer(r, setters{"epoch": optionalNumber(&epoch)})
	if err != nil {
		return statestore.Result{}, err
	}
	present := s.fsm.store.View().Node(id).Epoch
	return s.commit(r.Context(), statestore.UnfenceNode{Node: id, Epoch: cmp.Or(epoch, &present)})
}

// remountNode has a CSI plugin's volumes on a node staged and published again.
func (s *server) remountNode(r *request) (statestore.Result, error) {
	var plugin volume.PluginID
	id, err := s.readPeer(r, setters{"plugin": text(&plugin)})
	if err != nil {
		return statestore.Result{}, err
	}
	if plugin == "" {
		return statestore.Result{}, invalid("plugin", "is required")
	}
	// A misspelt plugin has no mounts, so the store would accept it and do nothing.
	_, reported := s.fsm.store.View().Node(id).Fingerprint.CSINodes[plugin]
	if !reported {
		return statestore.Result{}, &volume.Refusal{Reason: volume.NotFound, Node: id, Plugin: plugin, Detail: "the node does not report that CSI plugin"}
	}
	return s.commit(r.Context(), statestore.Remount{Node: id, Plugin: plugin})
}

func (s *server) drainNode(r *request) (struct{}, error) {
	return struct{}{}, s.setDrained(r, true)
}

func (s *server) undrainNode(r *request) (struct{}, error) {
	return struct{}{}, s.setDrained(r, false)
}

// setDrained records the operator's wish, and then gives the node the status that follows from it.
func (s *server) setDrained(r *request, drained bool) error {
	id, err := s.readPeer(r, nil)
	if err != nil {
		return err
	}
	entry, err := encodeDrain(drainChange{Node: id, Drained: drained})
	if err != nil {
		return err
	}
	err = s.writeOwn(r.Context(), entry)
	if err != nil {
		return err
	}
	err = s.settleStatus(r.Context(), id, unsure)
	if err != nil {
		return api.Errorf(api.InDoubt, "the request is recorded, and the node's status has yet to follow: %v", err)
	}
	return nil
}

// removeNode drops the report and status of a node. One that is running adds itself again, which is
// the way out for a node whose reports are taken to be from before a reboot.
func (s *server) removeNode(r *request) (statestore.Result, error) {
	id, err := s.readPeer(r, nil)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.RemoveNode{Node: id})
}

// refreshNode has a node look at its host volumes and plugins now, and not in its next round.
func (s *server) refreshNode(r *request) (struct{}, error) {
	id, err := s.readPeer(r, nil)
	if err != nil {
		return struct{}{}, err
	}
	return callNode[struct{}](r.Context(), s, id, "/node/refresh", nil)
}

// putNode takes a node's report. The store adds a node as ready, so one that is drained gets its
// status in the same batch.
func (s *server) putNode(r *request) (statestore.Result, error) {
	var report fingerprint.Node
	err := r.decode(&report)
	if err != nil {
		return statestore.Result{}, err
	}
	batch := []statestore.Command{statestore.PutNode{Node: report}}
	if s.fsm.drains.contains(report.ID) && !s.fsm.store.View().Node(report.ID).Known {
		batch = append(batch, statestore.SetNodeStatus{Node: report.ID, Status: fingerprint.Draining})
	}
	return s.commit(r.Context(), batch...)
}

// settleStatus gives a known node the status that its health and its drain call for.
func (s *server) settleStatus(ctx context.Context, id volume.NodeID, seen health) error {
	unlock, err := s.statuses.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	node := s.fsm.store.View().Node(id)
	status := statusOf(node.Status, seen, s.fsm.drains.contains(id))
	if !node.Known || status == node.Status {
		return nil
	}
	_, err = s.commit(ctx, statestore.SetNodeStatus{Node: id, Status: status})
	if err == nil {
		s.Log.Info("node status", "node", id, "status", status)
	}
	return err
}

func statusOf(present fingerprint.Status, seen health, drained bool) fingerprint.Status {
	switch {
	case seen == silent, seen == unsure && present == fingerprint.Down:
		return fingerprint.Down
	case drained:
		return fingerprint.Draining
	}
	return fingerprint.Ready
}
