package node

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// This file has the calls to a CSI controller that are not steps, and change nothing.

// ValidateVolume takes an encoded [statestore.RegisterVolume], and has its CSI plugin confirm it.
func (n *Node) ValidateVolume(ctx context.Context, body []byte) (none struct{}, err error) {
	register, err := decodeCommand[statestore.RegisterVolume](body)
	if err != nil {
		return none, err
	}
	client, err := n.csiController(register.Spec.Plugin)
	if err != nil {
		return none, err
	}
	return none, client.ValidateVolume(ctx, register.Spec)
}

// FindSnapshot takes an encoded [statestore.RegisterSnapshot], and returns what its CSI plugin says of it.
func (n *Node) FindSnapshot(ctx context.Context, body []byte) (csiplugin.Listed, error) {
	register, err := decodeCommand[statestore.RegisterSnapshot](body)
	if err != nil {
		return csiplugin.Listed{}, err
	}
	client, err := n.csiController(register.Spec.Plugin)
	if err != nil {
		return csiplugin.Listed{}, err
	}
	return client.FindSnapshot(ctx, register.Spec)
}

func decodeCommand[Wanted statestore.Command](body []byte) (wanted Wanted, err error) {
	commands, err := statestore.DecodeCommands(body)
	if err != nil {
		return wanted, err
	}
	for _, command := range commands {
		wanted, ok := command.(Wanted)
		if ok {
			return wanted, nil
		}
	}
	return wanted, errors.New("the body does not have the command that this call takes")
}

// ListVolumes takes a CSI plugin's ID, and returns the volumes that its controller lists.
func (n *Node) ListVolumes(ctx context.Context, body []byte) ([]csiplugin.Listed, error) {
	client, err := n.csiController(volume.PluginID(body))
	if err != nil {
		return nil, err
	}
	return client.ListVolumes(ctx)
}

// ListSnapshots takes a CSI plugin's ID, and returns the snapshots that its controller lists.
func (n *Node) ListSnapshots(ctx context.Context, body []byte) ([]csiplugin.Listed, error) {
	client, err := n.csiController(volume.PluginID(body))
	if err != nil {
		return nil, err
	}
	return client.ListSnapshots(ctx)
}

// Capacity takes an [api.PoolQuestion] as JSON, and returns how much room that pool has.
func (n *Node) Capacity(ctx context.Context, body []byte) (fingerprint.StoragePool, error) {
	var question api.PoolQuestion
	err := json.Unmarshal(body, &question)
	if err != nil {
		return fingerprint.StoragePool{}, err
	}
	if n.config.CSI[question.Plugin].NoCapacity {
		return fingerprint.StoragePool{}, &volume.Refusal{Reason: volume.Unsupported, Plugin: question.Plugin, Detail: "its node has -csi-no-capacity"}
	}
	client, err := n.csiController(question.Plugin)
	if err != nil {
		return fingerprint.StoragePool{}, err
	}
	return client.Capacity(ctx, question.Pool)
}
