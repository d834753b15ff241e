package strictcsi

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

var (
	errAnotherRequest = status.Error(codes.AlreadyExists, "it was made from another request")
	errNoSource       = status.Error(codes.NotFound, "there is no such source to copy")
)

func (c controllerService) CreateVolume(ctx context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	d := c.newDisk(r)
	reply := &csi.CreateVolumeResponse{Volume: proto.CloneOf(d.volume)}
	call := Call{Volume: d.volume.GetVolumeId(), Source: sourceOf(r)}
	return reply, c.handle(ctx, r, call, func() (effect, error) {
		if err := c.checkCreate(r); err != nil {
			return nil, err
		}
		if made := c.p.disks[call.Volume]; made != nil {
			reply.Volume = proto.CloneOf(made.volume)
			return func(bool) {}, cmp.Or(c.requireOwn(made.zone()), requireSameRequest(demandsOf(made.request), demandsOf(r)))
		}
		return func(bool) { c.p.disks[call.Volume] = d }, c.admitNew(d)
	})
}

// sourceOf returns the ID of the volume or snapshot that a request copies, if any.
func sourceOf(r *csi.CreateVolumeRequest) string {
	source := r.GetVolumeContentSource()
	return cmp.Or(source.GetVolume().GetVolumeId(), source.GetSnapshot().GetSnapshotId())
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
	mutable := map[string]string{}
	maps.Copy(mutable, r.GetMutableParameters())
	return &disk{request: r, volume: volume, usableBytes: volume.GetCapacityBytes(), mutable: mutable, sites: map[string]*site{}}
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
		requireName(r.GetName()),
		rule(size == nil || size.GetRequiredBytes() > 0 || size.GetLimitBytes() > 0, "the capacity range is empty"),
		rule(len(r.GetVolumeCapabilities()) > 0, "there are no capabilities"),
		rule(!slices.ContainsFunc(r.GetVolumeCapabilities(), unoffered), "not offered: that access mode"),
		rule(source == nil || sourceOf(r) != "", "the source has no ID"),
		rule(source.GetVolume() == nil || features.Clones, "not offered: clones"),
		rule(source.GetSnapshot() == nil || features.Snapshots, "not offered: snapshots"),
		rule(len(r.GetMutableParameters()) == 0 || features.Modifies, "not offered: mutable parameters"),
		rule(topology == nil || features.Zonal, "not offered: topology"),
		rule(!slices.ContainsFunc(topology.GetPreferred(), forbidden), "a preferred place is not a required one"),
		rule(!features.Local || !forbidden(placeOf(c.machine.zone)), "the wrong controller: its machine is not a required place"),
	)
}

func requireName(name string) error {
	return rule(name != "" && len(name) <= 128, "the name must have 1 to 128 bytes")
}

// demandsOf returns a request without its preferred places. The specification lets a repeat have others,
// since the disk that exists still meets it.
func demandsOf(r *csi.CreateVolumeRequest) *csi.CreateVolumeRequest {
	demands := proto.CloneOf(r)
	demands.AccessibilityRequirements = &csi.TopologyRequirement{Requisite: r.GetAccessibilityRequirements().GetRequisite()}
	return demands
}

// requireSameRequest checks a create of something that exists.
func requireSameRequest(first, repeat proto.Message) error {
	if !proto.Equal(first, repeat) {
		return errAnotherRequest
	}
	return nil
}

// admitNew checks a create of a disk that does not exist.
func (c controllerService) admitNew(d *disk) error {
	bytes := d.volume.GetCapacityBytes()
	if bytes > MaxBytes {
		return errTooLarge
	}
	return cmp.Or(c.admitSource(d), c.p.requireRoom(d.zone(), bytes))
}

func (c controllerService) admitSource(d *disk) error {
	source := d.request.GetVolumeContentSource()
	if source == nil {
		return nil
	}
	if original := c.p.disks[source.GetVolume().GetVolumeId()]; original != nil {
		return c.requireOwn(original.zone())
	}
	if s := c.p.snapshots[source.GetSnapshot().GetSnapshotId()]; s != nil {
		return c.admitRestore(d, s)
	}
	return errNoSource
}
