//go:build linux

package loopcsi

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// TierKey names the driver's one mutable parameter, whose value is a [Tier].
const TierKey = "tier"

// Tier is kept in a volume's record, and changes nothing else about it.
type Tier string

// The tiers. A volume is Slow unless it is asked to be Fast.
const (
	Slow Tier = "slow"
	Fast Tier = "fast"
)

// tierIn returns the tier that mutable parameters ask for, or Slow if there are none.
func tierIn(parameters map[string]string) (Tier, error) {
	for key, value := range parameters {
		if key != TierKey || Tier(value) != Slow && Tier(value) != Fast {
			return "", status.Errorf(codes.InvalidArgument, "the one mutable parameter is %s, which is %s or %s", TierKey, Slow, Fast)
		}
	}
	return cmp.Or(Tier(parameters[TierKey]), Slow), nil
}

// ControllerModifyVolume implements [csi.ControllerServer].
func (d *Driver) ControllerModifyVolume(_ context.Context, request *csi.ControllerModifyVolumeRequest) (*csi.ControllerModifyVolumeResponse, error) {
	err := require(fields{"volume_id": request.VolumeId})
	if err != nil {
		return nil, err
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err != nil {
		return nil, err
	}
	if len(request.MutableParameters) == 0 {
		return nil, status.Error(codes.InvalidArgument, "mutable_parameters is required")
	}
	volume.Tier, err = tierIn(request.MutableParameters)
	if err != nil {
		return nil, err
	}
	return &csi.ControllerModifyVolumeResponse{}, d.volumes.save(volume)
}

// TierOf reads a volume's tier from a driver's directory. CSI has no call that tells it.
func TierOf(dir, volumeID string) (Tier, error) {
	volume, err := shelf(filepath.Join(dir, volumesDir)).find(volumeID)
	return volume.Tier, err
}
