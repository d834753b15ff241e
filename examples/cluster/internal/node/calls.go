package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// Perform takes a step's token as JSON, and performs the step if it is still due.
//
// The caller may be a leader that has been deposed and does not know it, whose detach or delete
// would now hit a volume in use. So the node waits for the volume's turn, and only then asks the
// present leader for the step. Whatever comes after that step waits here until it is over.
func (n *Node) Perform(ctx context.Context, body []byte) (claims.Outcome, error) {
	var token claims.Token
	if err := json.Unmarshal(body, &token); err != nil {
		return claims.Outcome{}, err
	}
	unlock, err := n.volumes.Lock(ctx, token.Volume)
	if err != nil {
		return claims.Outcome{}, err
	}
	defer unlock()
	encoded, err := api.Call[[]byte](ctx, n.cluster.Server, http.MethodPost, "/leader/step", body)
	if err != nil {
		return claims.Outcome{}, err
	}
	step, err := statestore.DecodeStep(encoded)
	if err != nil {
		return claims.Outcome{}, err
	}
	if step.Volume.Spec.Kind == volume.Host {
		return n.host.Perform(ctx, step)
	}
	client, err := n.plugin(step.Volume.Spec.Plugin)
	if err != nil {
		return claims.Outcome{}, err
	}
	return client.Perform(ctx, step)
}

// ValidateVolume takes an encoded [statestore.RegisterVolume], and has its CSI plugin confirm it.
func (n *Node) ValidateVolume(ctx context.Context, body []byte) (none struct{}, err error) {
	commands, err := statestore.DecodeCommands(body)
	if err != nil {
		return none, err
	}
	for _, command := range commands {
		if register, ok := command.(statestore.RegisterVolume); ok {
			client, err := n.plugin(register.Spec.Plugin)
			if err != nil {
				return none, err
			}
			return none, client.ValidateVolume(ctx, register.Spec)
		}
	}
	return none, errors.New("there is no volume to validate")
}

// Ping answers the leader's question whether the node is up.
func (*Node) Ping(context.Context, []byte) (none struct{}, err error) { return none, nil }

func (n *Node) plugin(id volume.PluginID) (*csiplugin.Client, error) {
	if client, ok := n.csi[id]; ok {
		return client, nil
	}
	return nil, fmt.Errorf("the node %s has no socket for the CSI plugin %s", n.config.ID, id)
}
