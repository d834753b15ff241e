package node

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// MeasureHost takes a host volume's [volume.Ref] as JSON, and returns how full that volume is.
func (n *Node) MeasureHost(ctx context.Context, body []byte) (volume.Usage, error) {
	var ref volume.Ref
	err := json.Unmarshal(body, &ref)
	if err != nil {
		return volume.Usage{}, err
	}
	return n.host.Usage(ctx, ref)
}

// MeasureCSI takes an encoded [csiplugin.Mount], and asks its plugin how full that volume is.
func (n *Node) MeasureCSI(ctx context.Context, body []byte) (volume.Usage, error) {
	var mount csiplugin.Mount
	err := mount.UnmarshalBinary(body)
	if err != nil {
		return volume.Usage{}, err
	}
	client, err := n.csiNode(mount.Volume.Spec.Plugin)
	if err != nil {
		return volume.Usage{}, err
	}
	return client.Usage(ctx, mount)
}
