//go:build linux

package loopcsi

import (
	"cmp"
	"context"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ControllerPublishVolume implements [csi.ControllerServer]. It gives the volume a loop device, which a reboot takes away.
func (d *Driver) ControllerPublishVolume(_ context.Context, request *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	err := cmp.Or(require(fields{"volume_id": request.VolumeId, "node_id": request.NodeId}), d.requireSupported(request.VolumeCapability))
	if err != nil {
		return nil, err
	}
	if request.NodeId != d.config.Node {
		return nil, status.Errorf(codes.NotFound, "this controller knows only node %s, not %q", d.config.Node, request.NodeId)
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err == nil && volume.device() == "" {
		err = run("losetup", "--find", volume.Path)
	}
	return &csi.ControllerPublishVolumeResponse{}, err
}

// ControllerUnpublishVolume implements [csi.ControllerServer]. It refuses while the volume is mounted.
func (d *Driver) ControllerUnpublishVolume(ctx context.Context, request *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	err := require(fields{"volume_id": request.VolumeId})
	if err != nil {
		return nil, err
	}
	volume, err := d.volumes.find(request.VolumeId)
	anotherNode := request.NodeId != "" && request.NodeId != d.config.Node
	if isMissing(err) || anotherNode {
		return &csi.ControllerUnpublishVolumeResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	return &csi.ControllerUnpublishVolumeResponse{}, detach(ctx, volume)
}

func detach(ctx context.Context, volume image) error {
	device := volume.device()
	if device == "" {
		return nil
	}
	if volume.isMounted() {
		return status.Error(codes.FailedPrecondition, "the volume is mounted")
	}
	err := run("losetup", "--detach", device)
	if err != nil {
		return err
	}
	// Linux puts the detach off while anything, such as udev, has the device open.
	for volume.device() != "" {
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
