package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

// journeyMargin is how long a call may take to arrive at its node, and still be over there by its deadline.
const journeyMargin = 5 * time.Second

// reach is the router's way to a node. It sends only the step's token: the node asks whoever leads by
// then for the step itself, which it gets only if that is still due.
func (s *server) reach(ctx context.Context, id volume.NodeID, step claims.Step) (claims.Outcome, error) {
	deadline, _ := ctx.Deadline() // the router always sets one
	left := time.Until(deadline)
	body, err := json.Marshal(api.Order{Token: step.Token, Within: max(left-journeyMargin, left/2)})
	if err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := callNode[claims.Outcome](ctx, s, id, "/node/perform", body)
	return outcome, forRouter(err)
}

// forRouter returns the error of a call to a node in the form that says what became of the call.
func forRouter(err error) error {
	switch {
	case api.HasStatus(err, api.NotDone):
		return fmt.Errorf("%w: %w", runner.ErrNotReached, err)
	case err == nil || api.HasStatus(err, api.InDoubt):
		return err
	}
	answer := claims.FailureOf(err)
	return &answer
}

func callNode[Reply any](ctx context.Context, s *server, id volume.NodeID, path string, body []byte) (reply Reply, err error) {
	client, ok := s.clients[id]
	if !ok {
		return reply, api.Errorf(api.NotDone, "the node %s is not among -peers", id)
	}
	return api.Call[Reply](ctx, client, http.MethodPost, path, body)
}

// dueStep is the leader's answer to a node that asks for a step. JSON would redact the step's secrets.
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
