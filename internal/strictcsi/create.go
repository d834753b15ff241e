package strictcsi

import (
	"cmp"
	"context"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

var (
	errAnotherRequest = status.Error(codes.AlreadyExists, "the volume was made from another request")
	errNoRoom         = status.Error(codes.ResourceExhausted, "the pool is full")
	errNoSource       = status.Error(codes.NotFound, "there is no such volume to copy")
)

func (c controllerService) CreateVolume(ctx context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	d := c.newDisk(r)
	reply := &csi.CreateVolumeResponse{Volume: proto.CloneOf(d.volume)}
	call := Call{Volume: d.volume.GetVolumeId(), Source: r.GetVolumeContentSource().GetVolume().GetVolumeId()}
	return reply, c.handle(ctx, r, call, func() (effect, error) {
		if err := c.checkCreate(r); err != nil {
			return nil, err
		}
		if made := c.p.disks[call.Volume]; made != nil {
			return func(bool) {}, c.admitRepeat(made, r)
		}
		return func(bool) { c.p.disks[call.Volume] = d }, c.admitNew(d, call.Source)
	})
}

// newDisk returns what a request would make.
func (c controllerService) newDisk(r *csi.CreateVolumeRequest) *disk {
	topology := r.GetAccessibilityRequirements()
	places := slices.Concat(topology.GetPreferred(), topology.GetRequisite())
	if c.p.features.Local {
		places = []*csi.Topology{placeOf(c.machine.zone)}
	}
	volume := &csi.Volume{
		VolumeId:           "disk-" + r.GetName(),
		CapacityBytes:      max(r.GetCapacityRange().GetRequiredBytes(), 1),
		VolumeContext:      map[string]string{"name": r.GetName()},
		ContentSource:      r.GetVolumeContentSource(),
		AccessibleTopology: places[:min(len(places), 1)],
	}
	return &disk{request: r, volume: volume, usableBytes: volume.GetCapacityBytes(), sites: map[string]*site{}}
}

func placeOf(zone string) *csi.Topology {
	return &csi.Topology{Segments: map[string]string{ZoneKey: zone}}
}

func (c controllerService) checkCreate(r *csi.CreateVolumeRequest) error {
	features := c.p.features
	size := r.GetCapacityRange()
	source := r.GetVolumeContentSource()
	topology := r.GetAccessibilityRequirements()
	unoffered := func(capability *csi.VolumeCapability) bool {
		return !features.SingleNodeModes && capability.GetAccessMode().GetMode() >= csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER
	}
	forbidden := func(place *csi.Topology) bool {
		required := topology.GetRequisite()
		return len(required) > 0 && !slices.ContainsFunc(required, func(other *csi.Topology) bool { return proto.Equal(place, other) })
	}
	return cmp.Or(
		rule(r.GetName() != "" && len(r.GetName()) <= 128, "the name must have 1 to 128 bytes"),
		rule(size == nil || size.GetRequiredBytes() > 0 || size.GetLimitBytes() > 0, "the capacity range is empty"),
		rule(len(r.GetVolumeCapabilities()) > 0, "there are no capabilities"),
		rule(!slices.ContainsFunc(r.GetVolumeCapabilities(), unoffered), "not offered: that access mode"),
		rule(source == nil || features.Clones && source.GetVolume() != nil, "not offered: that source"),
		rule(topology == nil || features.Zonal, "not offered: topology"),
		rule(!slices.ContainsFunc(topology.GetPreferred(), forbidden), "a preferred place is not a required one"),
		rule(!features.Local || !forbidden(placeOf(c.machine.zone)), "the wrong controller: its machine is not a required place"),
	)
}

// admitRepeat checks a create of a disk that exists.
func (c controllerService) admitRepeat(made *disk, r *csi.CreateVolumeRequest) error {
	if err := c.requireOwn(made); err != nil {
		return err
	}
	if !proto.Equal(made.request, r) {
		return errAnotherRequest
	}
	return nil
}

// admitNew checks a create of a disk that does not exist. The source may be empty.
func (c controllerService) admitNew(d *disk, sourceID string) error {
	bytes := d.volume.GetCapacityBytes()
	source := c.p.disks[sourceID]
	switch {
	case bytes > MaxBytes:
		return errTooLarge
	case sourceID != "" && source == nil:
		return errNoSource
	case c.p.features.PoolBytes > 0 && c.p.bytesIn(d.zone())+bytes > c.p.features.PoolBytes:
		return errNoRoom
	case source != nil:
		return c.requireOwn(source)
	}
	return nil
}

func (p *Plugin) bytesIn(zone string) (bytes int64) {
	for _, d := range p.disks {
		if d.zone() == zone {
			bytes += d.volume.GetCapacityBytes()
		}
	}
	return bytes
}
