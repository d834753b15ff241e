package server

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// remoteController is a CSI plugin's controller on one node, for the calls that are not steps.
type remoteController struct {
	server *server
	node   volume.NodeID
	plugin volume.PluginID
}

// ListVolumes implements [csiplugin.Controller].
func (c remoteController) ListVolumes(ctx context.Context) ([]csiplugin.Listed, error) {
	return callNode[[]csiplugin.Listed](ctx, c.server, c.node, "/node/list", []byte(c.plugin))
}

// ValidateVolume implements [csiplugin.Controller]. It sends a command, since JSON would redact the secrets.
func (c remoteController) ValidateVolume(ctx context.Context, spec volume.Spec) error {
	body, err := statestore.EncodeCommands(statestore.RegisterVolume{Spec: spec})
	if err != nil {
		return err
	}
	_, err = callNode[struct{}](ctx, c.server, c.node, "/node/validate", body)
	return err
}

// ListSnapshots implements [csiplugin.SnapshotController].
func (c remoteController) ListSnapshots(ctx context.Context) ([]csiplugin.Listed, error) {
	return callNode[[]csiplugin.Listed](ctx, c.server, c.node, "/node/list-snapshots", []byte(c.plugin))
}

// FindSnapshot implements [csiplugin.SnapshotController]. It too sends a command.
func (c remoteController) FindSnapshot(ctx context.Context, spec volume.SnapshotSpec) (csiplugin.Listed, error) {
	body, err := statestore.EncodeCommands(statestore.RegisterSnapshot{Spec: spec})
	if err != nil {
		return csiplugin.Listed{}, err
	}
	return callNode[csiplugin.Listed](ctx, c.server, c.node, "/node/find-snapshot", body)
}

// Capacity is [csiplugin.Client.Capacity] on the controller's node.
func (c remoteController) Capacity(ctx context.Context, pool csiplugin.Pool) (fingerprint.StoragePool, error) {
	body, err := json.Marshal(api.PoolQuestion{Plugin: c.plugin, Pool: pool})
	if err != nil {
		return fingerprint.StoragePool{}, err
	}
	return callNode[fingerprint.StoragePool](ctx, c.server, c.node, "/node/capacity", body)
}

// reconcile compares the store with what a CSI plugin's controllers list, and changes nothing.
func (s *server) reconcile(r *request) (csiplugin.Differences, error) {
	err := r.parameters(nil)
	if err != nil {
		return csiplugin.Differences{}, err
	}
	return s.compare(r.Context(), volume.PluginID(r.PathValue("id")))
}

func (s *server) compare(ctx context.Context, plugin volume.PluginID) (csiplugin.Differences, error) {
	return csiplugin.Reconcile(ctx, csiplugin.Comparison{
		Store:   s.fsm.store,
		Plugin:  plugin,
		Cluster: s.clusterID(),
		Reach: func(node volume.NodeID) (csiplugin.Controller, error) {
			return remoteController{server: s, node: node, plugin: plugin}, nil
		},
	})
}
