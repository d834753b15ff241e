package csiplugin

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Mount is a place where a CSI volume is published. JSON redacts the volume's secrets, which the client
// needs in order to keep them out of its errors, so send one to its node with [Mount.MarshalBinary].
type Mount struct {
	Volume volume.Volume
	Node   volume.NodeID
	// StagingPath is empty if the plugin does not stage.
	StagingPath, TargetPath string
}

// FindMount returns the mount of a CSI volume's oldest claim that is published on a node that is up. It is
// [volume.NotFound] if there is no such volume, and [volume.VolumeNotReady] if there is no such claim.
func FindMount(view *statestore.View, key volume.Key) (Mount, error) {
	info, found := view.Volume(key)
	if !found || info.Spec.Kind != volume.CSI {
		return Mount{}, &volume.Refusal{Reason: volume.NotFound, Volume: volume.Ref{Key: key}, Detail: "there is no such CSI volume"}
	}
	all := view.ClaimsOnVolume(key)
	at := slices.IndexFunc(all, func(c claims.Claim) bool { return c.Mount == claims.Published && !isDown(view.Node(c.Node)) })
	if at < 0 {
		return Mount{}, refuseVolume(info.Spec, volume.VolumeNotReady, "only a node can measure it, and it is published on none that is up")
	}
	claim := all[at]
	attachment := (*state.State)(view).VolumeOnNode(info.Spec.Key(), claim.Node).Attachment
	return Mount{Volume: info.Volume, Node: claim.Node, StagingPath: attachment.StagingPath, TargetPath: claim.Path}, nil
}

// MarshalBinary encodes the mount, secrets included.
func (m Mount) MarshalBinary() ([]byte, error) {
	token := claims.Token{Kind: claims.Publish, Volume: m.Volume.Spec.Key()}
	publish := claims.Step{Token: token, Volume: m.Volume, Node: m.Node, StagingPath: m.StagingPath, TargetPath: m.TargetPath}
	return statestore.EncodeStep(publish), nil
}

// UnmarshalBinary undoes [Mount.MarshalBinary].
func (m *Mount) UnmarshalBinary(data []byte) error {
	publish, err := statestore.DecodeStep(data)
	if err != nil {
		return err
	}
	*m = Mount{Volume: publish.Volume, Node: publish.Node, StagingPath: publish.StagingPath, TargetPath: publish.TargetPath}
	return nil
}

func (m Mount) validate() error {
	const relative = "must be an absolute path"
	var bad volume.FieldErrors
	bad.Add("Volume.Status.ExternalID", check.If(m.Volume.Status.ExternalID == "", "is required"))
	bad.Add("StagingPath", check.If(m.StagingPath != "" && !filepath.IsAbs(m.StagingPath), relative))
	bad.Add("TargetPath", check.If(!filepath.IsAbs(m.TargetPath), relative))
	return bad.Err()
}

// Usage asks the plugin on a mount's node how full the volume is. It takes turns with this client's other
// calls for the volume, and gives up after 10 seconds so that it holds up no step for long.
//
// It is [volume.Unsupported] if the plugin cannot say, and [volume.NotFound] if the volume is not at the path.
func (c *Client) Usage(ctx context.Context, mount Mount) (none volume.Usage, err error) {
	spec := mount.Volume.Spec
	if err := c.requireOwn(spec); err != nil {
		return none, err
	}
	if err := mount.validate(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(concealing(ctx, spec), min(c.config.Timeout, briefTimeout))
	defer cancel()
	offers, err := c.nodeOffers(ctx)
	if err != nil {
		return none, err
	}
	if !offers.measures {
		return none, c.unsupported("measure volumes")
	}
	request := &csi.NodeGetVolumeStatsRequest{VolumeId: mount.Volume.Status.ExternalID, VolumePath: mount.TargetPath}
	if offers.Stages {
		request.StagingTargetPath = mount.StagingPath
	}
	reply, err := c.node.NodeGetVolumeStats(ctx, request)
	switch {
	case status.Code(err) == codes.NotFound:
		return none, refuseVolume(spec, volume.NotFound, err.Error())
	case err != nil:
		return none, err
	}
	return usageOf(ctx, reply)
}

func usageOf(ctx context.Context, reply *csi.NodeGetVolumeStatsResponse) (usage volume.Usage, err error) {
	for _, entry := range reply.GetUsage() {
		gauge := volume.Gauge{Total: entry.GetTotal(), Used: entry.GetUsed(), Free: entry.GetAvailable()}
		if min(gauge.Total, gauge.Used, gauge.Free) < 0 {
			return volume.Usage{}, badReply(ctx, errors.New("it has a negative figure"))
		}
		switch entry.GetUnit() {
		case csi.VolumeUsage_BYTES:
			usage.Bytes = gauge
		case csi.VolumeUsage_INODES:
			usage.Inodes = gauge
		}
	}
	return usage, nil
}
