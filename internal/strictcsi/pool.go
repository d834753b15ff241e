package strictcsi

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errNoRoom = status.Error(codes.ResourceExhausted, "the pool is full")

// GetCapacity answers for one zone. A local controller has no room in any but its own.
func (c controllerService) GetCapacity(_ context.Context, r *csi.GetCapacityRequest) (*csi.GetCapacityResponse, error) {
	c.p.mu.Lock()
	defer c.p.mu.Unlock()
	features := c.p.features
	if !features.reportsCapacity() || r.GetAccessibleTopology() != nil && !features.Zonal {
		c.p.t.Errorf("strictcsi: GetCapacity: not offered: %s", r)
		return nil, status.Error(codes.Unimplemented, "not offered")
	}
	zone := r.GetAccessibleTopology().GetSegments()[ZoneKey]
	if features.Local && r.GetAccessibleTopology() == nil {
		zone = c.machine.zone
	}
	if c.requireOwn(zone) != nil {
		return &csi.GetCapacityResponse{}, nil
	}
	return &csi.GetCapacityResponse{AvailableCapacity: c.p.freeIn(zone)}, nil
}

func (f Features) reportsCapacity() bool { return f.ReportsCapacity && f.PoolBytes > 0 }

func (p *Plugin) requireRoom(zone string, bytes int64) error {
	if p.features.PoolBytes > 0 && bytes > p.freeIn(zone) {
		return errNoRoom
	}
	return nil
}

func (p *Plugin) freeIn(zone string) int64 {
	free := p.features.PoolBytes
	for _, d := range p.disks {
		if d.zone() == zone {
			free -= d.volume.GetCapacityBytes()
		}
	}
	for _, s := range p.snapshots {
		if s.zone == zone {
			free -= s.bytes
		}
	}
	return max(free, 0) // growth is never refused
}
