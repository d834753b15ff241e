package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// dispatch is the runner's performer. It sends a node only the step's token: the node asks whoever
// leads by then for the step itself, which it gets only if that is still due.
func (s *server) dispatch(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	id := step.Node
	if step.OnController() {
		id = s.controller(step.Volume.Spec.Plugin)
		if id == "" {
			return claims.Outcome{}, fmt.Errorf("no node has a healthy controller of the plugin %s", step.Volume.Spec.Plugin)
		}
	}
	token, err := json.Marshal(step.Token)
	if err != nil {
		return claims.Outcome{}, err
	}
	return callNode[claims.Outcome](ctx, s, id, "/node/perform", token)
}

// controller returns the first node with a healthy controller of a plugin, or "". Every leader picks
// alike, so that its calls and its predecessor's meet at one node, and take turns there.
func (s *server) controller(plugin volume.PluginID) volume.NodeID {
	for n := range s.fsm.store.View().Nodes() {
		if n.Fingerprint.CSIControllers[plugin].Healthy && n.Status != fingerprint.Down && !n.Fenced {
			return n.ID
		}
	}
	return ""
}

func callNode[Reply any](ctx context.Context, s *server, id volume.NodeID, path string, body []byte) (reply Reply, err error) {
	client, ok := s.clients[id]
	if !ok {
		return reply, fmt.Errorf("the node %s is not among -peers", id)
	}
	return api.Call[Reply](ctx, client, http.MethodPost, path, body)
}

// dueStep is the leader's answer to that question. JSON would redact the step's secrets.
func (s *server) dueStep(r *request) ([]byte, error) {
	var token claims.Token
	err := r.decode(&token)
	if err != nil {
		return nil, err
	}
	step, due := s.fsm.store.View().Step(token)
	if !due {
		return nil, &volume.Refusal{Reason: volume.Stale, Detail: "the step is no longer due"}
	}
	return statestore.EncodeStep(step), nil
}

// onNode makes a handler of a call to this server's own node.
func onNode[Reply any](s *server, call func(*node.Node, context.Context, []byte) (Reply, error)) handler[Reply] {
	return func(r *request) (reply Reply, err error) {
		n := s.node.Load()
		if n == nil {
			return reply, api.Errorf(api.NotDone, "the node %s is starting", s.ID)
		}
		return call(n, r.Context(), r.body)
	}
}
