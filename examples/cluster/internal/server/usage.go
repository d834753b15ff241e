package server

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// volumeUsage has a volume measured by a node that has it.
func (s *server) volumeUsage(r *request) (volume.Usage, error) {
	var name volumeName
	err := r.parameters(name.parameters())
	if err != nil {
		return volume.Usage{}, err
	}
	view := s.fsm.store.View()
	ref, _, err := name.resolveRef(view)
	if err != nil {
		return volume.Usage{}, err
	}
	info, isDynamic := view.Volume(ref.Key)
	switch {
	case !isDynamic:
		return s.measureHost(r.Context(), ref.Node, ref)
	case info.Spec.Kind == volume.Host:
		return s.measureHost(r.Context(), info.Spec.Node, ref)
	}
	return s.measureCSI(r.Context(), view, ref.Key)
}

func (s *server) measureHost(ctx context.Context, node volume.NodeID, ref volume.Ref) (volume.Usage, error) {
	err := s.requirePeer(node)
	if err != nil {
		return volume.Usage{}, err
	}
	body, err := json.Marshal(ref)
	if err != nil {
		return volume.Usage{}, err
	}
	return callNode[volume.Usage](ctx, s, node, "/node/measure-host", body)
}

func (s *server) measureCSI(ctx context.Context, view *statestore.View, key volume.Key) (volume.Usage, error) {
	mount, err := csiplugin.FindMount(view, key)
	if err != nil {
		return volume.Usage{}, err
	}
	body, err := mount.MarshalBinary()
	if err != nil {
		return volume.Usage{}, err
	}
	return callNode[volume.Usage](ctx, s, mount.Node, "/node/measure-csi", body)
}
