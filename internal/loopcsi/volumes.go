//go:build linux

package loopcsi

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ControllerGetCapabilities implements [csi.ControllerServer].
func (d *Driver) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	reply := &csi.ControllerGetCapabilitiesResponse{}
	for _, kind := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES,
		csi.ControllerServiceCapability_RPC_GET_CAPACITY,
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT,
		csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS,
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME,
		csi.ControllerServiceCapability_RPC_MODIFY_VOLUME,
	} {
		offered := &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: kind}}
		reply.Capabilities = append(reply.Capabilities, &csi.ControllerServiceCapability{Type: offered})
	}
	return reply, nil
}

// CreateVolume implements [csi.ControllerServer].
func (d *Driver) CreateVolume(_ context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	err := cmp.Or(require(fields{"name": request.Name}), d.requireSupported(request.VolumeCapabilities...))
	if err != nil {
		return nil, err
	}
	tier, err := tierIn(request.MutableParameters)
	if err != nil {
		return nil, err
	}
	places := request.AccessibilityRequirements.GetRequisite()
	if len(places) > 0 && !slices.ContainsFunc(places, d.isHere) {
		return nil, status.Errorf(codes.ResourceExhausted, "this controller makes volumes only on node %s", d.config.Node)
	}
	from := source{
		Volume:   request.VolumeContentSource.GetVolume().GetVolumeId(),
		Snapshot: request.VolumeContentSource.GetSnapshot().GetSnapshotId(),
	}
	id := d.idOf(request.Name)
	volume, err := d.volumes.find(id)
	if isMissing(err) {
		volume, err = d.makeVolume(id, request.CapacityRange, from, tier)
	}
	if err != nil {
		return nil, err
	}
	if volume.Source != from || volume.Tier != tier || !isWithin(volume.Bytes, request.CapacityRange) {
		return nil, status.Errorf(codes.AlreadyExists, "%q exists with another size, source or tier", request.Name)
	}
	return &csi.CreateVolumeResponse{Volume: d.describeVolume(volume)}, nil
}

func (d *Driver) makeVolume(id string, wanted *csi.CapacityRange, from source, tier Tier) (image, error) {
	original, err := d.findSource(from)
	if err != nil {
		return image{}, err
	}
	bytes, err := sizeWithin(wanted, max(original.Bytes, d.config.FileSystem.MinBytes()))
	if err != nil {
		return image{}, err
	}
	err = d.requireRoom(bytes)
	if err != nil {
		return image{}, err
	}
	return d.volumes.add(image{ID: id, Bytes: bytes, Source: from, Tier: tier}, func(path string) error {
		if from == (source{}) {
			return d.config.FileSystem.format(path, bytes)
		}
		err := original.copyTo(path)
		if err != nil {
			return err
		}
		return d.growImage(path, bytes)
	})
}

// findSource returns the zero image for an empty volume.
func (d *Driver) findSource(from source) (image, error) {
	switch {
	case from.Volume != "":
		return d.volumes.find(from.Volume)
	case from.Snapshot != "":
		return d.snapshots.find(from.Snapshot)
	}
	return image{}, nil
}

// growImage lengthens an image's file. If the driver grows online, the file system follows once it is mounted.
func (d *Driver) growImage(path string, bytes int64) error {
	err := os.Truncate(path, bytes)
	if err != nil || d.growsOnline {
		return err
	}
	return growUnmountedExt4(path)
}

func (d *Driver) describeVolume(volume image) *csi.Volume {
	described := &csi.Volume{VolumeId: volume.ID, CapacityBytes: volume.Bytes, AccessibleTopology: []*csi.Topology{d.topology()}}
	switch {
	case volume.Source.Volume != "":
		original := &csi.VolumeContentSource_VolumeSource{VolumeId: volume.Source.Volume}
		described.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{Volume: original}}
	case volume.Source.Snapshot != "":
		original := &csi.VolumeContentSource_SnapshotSource{SnapshotId: volume.Source.Snapshot}
		described.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: original}}
	}
	return described
}

// DeleteVolume implements [csi.ControllerServer]. As the specification demands, it succeeds for a volume
// that this controller does not have, so a delete that goes to the wrong node leaves the data.
func (d *Driver) DeleteVolume(_ context.Context, request *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	err := require(fields{"volume_id": request.VolumeId})
	if err != nil {
		return nil, err
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err == nil && volume.device() != "" {
		return nil, status.Error(codes.FailedPrecondition, "the volume is attached")
	}
	return &csi.DeleteVolumeResponse{}, d.volumes.remove(request.VolumeId)
}

// ControllerExpandVolume implements [csi.ControllerServer].
func (d *Driver) ControllerExpandVolume(_ context.Context, request *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	err := require(fields{"volume_id": request.VolumeId})
	if err != nil {
		return nil, err
	}
	if request.CapacityRange == nil {
		return nil, status.Error(codes.InvalidArgument, "capacity_range is required")
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err != nil {
		return nil, err
	}
	bytes, err := sizeWithin(request.CapacityRange, volume.Bytes)
	if err == nil && bytes > volume.Bytes {
		err = d.growVolume(volume, bytes)
	}
	return &csi.ControllerExpandVolumeResponse{CapacityBytes: bytes, NodeExpansionRequired: d.growsOnline}, err
}

func (d *Driver) growVolume(volume image, bytes int64) error {
	if !d.growsOnline && volume.device() != "" {
		return status.Error(codes.FailedPrecondition, "the volume is attached, and can only grow offline")
	}
	err := d.requireRoom(bytes - volume.Bytes)
	if err != nil {
		return err
	}
	err = d.growImage(volume.Path, bytes)
	if err != nil {
		return err
	}
	volume.Bytes = bytes
	return d.volumes.save(volume)
}

// ValidateVolumeCapabilities implements [csi.ControllerServer].
func (d *Driver) ValidateVolumeCapabilities(_ context.Context, request *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	if request.VolumeId == "" || len(request.VolumeCapabilities) == 0 {
		return nil, status.Error(codes.InvalidArgument, "volume_id and volume_capabilities are required")
	}
	_, err := d.volumes.find(request.VolumeId)
	if err != nil {
		return nil, err
	}
	_, refusal := tierIn(request.MutableParameters)
	refusal = cmp.Or(refusal, d.requireSupported(request.VolumeCapabilities...))
	if refusal != nil {
		return &csi.ValidateVolumeCapabilitiesResponse{Message: status.Convert(refusal).Message()}, nil
	}
	confirmed := &csi.ValidateVolumeCapabilitiesResponse_Confirmed{
		VolumeCapabilities: request.VolumeCapabilities,
		MutableParameters:  request.MutableParameters,
	}
	return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: confirmed}, nil
}

// ListVolumes implements [csi.ControllerServer].
func (d *Driver) ListVolumes(_ context.Context, request *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	volumes, err := d.volumes.list()
	if err != nil {
		return nil, err
	}
	volumes, next, err := page(volumes, request.StartingToken, request.MaxEntries)
	if err != nil {
		return nil, err
	}
	reply := &csi.ListVolumesResponse{NextToken: next}
	for _, volume := range volumes {
		entry := &csi.ListVolumesResponse_Entry{Volume: d.describeVolume(volume), Status: &csi.ListVolumesResponse_VolumeStatus{}}
		if volume.device() != "" {
			entry.Status.PublishedNodeIds = []string{d.config.Node}
		}
		reply.Entries = append(reply.Entries, entry)
	}
	return reply, nil
}
