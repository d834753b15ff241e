//go:build linux

package loopcsi

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// GetCapacity implements [csi.ControllerServer]. There is no room in another node's place, nor for an unsupported capability.
func (d *Driver) GetCapacity(_ context.Context, request *csi.GetCapacityRequest) (*csi.GetCapacityResponse, error) {
	elsewhere := request.AccessibleTopology != nil && !d.isHere(request.AccessibleTopology)
	unsupported := len(request.VolumeCapabilities) > 0 && d.requireSupported(request.VolumeCapabilities...) != nil
	if elsewhere || unsupported {
		return &csi.GetCapacityResponse{}, nil
	}
	free, err := d.freeBytes()
	return &csi.GetCapacityResponse{AvailableCapacity: free}, err
}

func (d *Driver) freeBytes() (int64, error) {
	free := d.config.LimitBytes
	for _, kind := range []shelf{d.volumes, d.snapshots} {
		images, err := kind.list()
		if err != nil {
			return 0, err
		}
		for _, held := range images {
			free -= held.Bytes
		}
	}
	return max(free, 0), nil
}

// requireRoom fails with RESOURCE_EXHAUSTED if the limit does not allow so many more bytes.
func (d *Driver) requireRoom(bytes int64) error {
	free, err := d.freeBytes()
	if err == nil && bytes > free {
		return status.Errorf(codes.ResourceExhausted, "node %s has %d bytes free, and %d are needed", d.config.Node, free, bytes)
	}
	return err
}
