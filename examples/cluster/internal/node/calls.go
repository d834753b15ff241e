package node

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Perform takes an [api.Order] as JSON, and performs its step if that is still due.
//
// The caller may be a leader that has been deposed and does not know it, whose detach or delete
// would now hit a volume in use. So the node waits for the volume's turn, and only then asks the
// present leader for the step. Whatever comes after that step waits here until it is over.
func (n *Node) Perform(ctx context.Context, body []byte) (claims.Outcome, error) {
	var order api.Order
	err := json.Unmarshal(body, &order)
	if err != nil {
		return claims.Outcome{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, order.Within)
	defer cancel()
	unlock, err := n.volumes.Lock(ctx, order.Volume)
	if err != nil {
		return claims.Outcome{}, err
	}
	defer unlock()
	step, err := n.fetchStep(ctx, order.Token)
	if err != nil {
		return claims.Outcome{}, err
	}
	if step.Volume.Spec.Kind == volume.Host {
		return n.host.Perform(ctx, step)
	}
	service := n.csiNode
	if step.OnController() {
		service = n.csiController
	}
	client, err := service(step.Volume.Spec.Plugin)
	if err != nil {
		return claims.Outcome{}, err
	}
	return client.Perform(ctx, step)
}

// fetchStep asks the present leader for a step. It is [volume.Stale] if that is no longer due.
func (n *Node) fetchStep(ctx context.Context, token claims.Token) (claims.Step, error) {
	body, err := json.Marshal(token)
	if err != nil {
		return claims.Step{}, err
	}
	encoded, err := api.Call[[]byte](ctx, n.cluster.Server, http.MethodPost, "/leader/step", body)
	if api.HasStatus(err, api.InDoubt) {
		return claims.Step{}, api.Errorf(api.NotDone, "the node %s could not fetch the step: %v", n.config.ID, err)
	}
	if err != nil {
		return claims.Step{}, err
	}
	return statestore.DecodeStep(encoded)
}

// ForgetOrphan takes a [statestore.Orphan] as JSON, and drops the node's record of it. Its data stays.
func (n *Node) ForgetOrphan(ctx context.Context, body []byte) (none struct{}, err error) {
	var orphan statestore.Orphan
	err = json.Unmarshal(body, &orphan)
	if err != nil {
		return none, err
	}
	// A step that registers the orphan again takes this turn too, and gives it another incarnation.
	unlock, err := n.volumes.Lock(ctx, volume.Key{Namespace: orphan.Namespace, ID: orphan.ID}.Normalized())
	if err != nil {
		return none, err
	}
	defer unlock()
	present := n.host.Report().HostVolumes[orphan.Name]
	if present.ID != orphan.ID || present.Incarnation != orphan.Incarnation {
		return none, &volume.Refusal{Reason: volume.Stale, Node: n.config.ID, Detail: "it no longer has that orphan"}
	}
	return none, n.host.Forget(ctx, orphan.ID)
}

// Refresh looks at the node's host volumes and plugins again, and reports what has changed.
func (n *Node) Refresh(ctx context.Context, _ []byte) (none struct{}, err error) {
	return none, n.host.Refresh(ctx)
}

// Ping answers the leader's question whether the node is up.
func (*Node) Ping(context.Context, []byte) (none struct{}, err error) { return none, nil }
