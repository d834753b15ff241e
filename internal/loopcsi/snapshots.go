//go:build linux

package loopcsi

import (
	"context"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// CreateSnapshot implements [csi.ControllerServer]. A snapshot is a whole copy, and is ready at once.
func (d *Driver) CreateSnapshot(_ context.Context, request *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	err := require(fields{"name": request.Name, "source_volume_id": request.SourceVolumeId})
	if err != nil {
		return nil, err
	}
	id := d.idOf(request.Name)
	snapshot, err := d.snapshots.find(id)
	if isMissing(err) {
		snapshot, err = d.makeSnapshot(id, request.SourceVolumeId)
	}
	if err != nil {
		return nil, err
	}
	if snapshot.Source.Volume != request.SourceVolumeId {
		return nil, status.Errorf(codes.AlreadyExists, "%q is a snapshot of another volume", request.Name)
	}
	return &csi.CreateSnapshotResponse{Snapshot: describeSnapshot(snapshot)}, nil
}

func (d *Driver) makeSnapshot(id, volumeID string) (image, error) {
	volume, err := d.volumes.find(volumeID)
	if err != nil {
		return image{}, err
	}
	err = d.requireRoom(volume.Bytes)
	if err != nil {
		return image{}, err
	}
	return d.snapshots.add(image{ID: id, Bytes: volume.Bytes, Source: source{Volume: volume.ID}}, volume.copyTo)
}

func describeSnapshot(snapshot image) *csi.Snapshot {
	return &csi.Snapshot{
		SnapshotId:     snapshot.ID,
		SourceVolumeId: snapshot.Source.Volume,
		SizeBytes:      snapshot.Bytes,
		CreationTime:   timestamppb.New(snapshot.Created),
		ReadyToUse:     true,
	}
}

// DeleteSnapshot implements [csi.ControllerServer].
func (d *Driver) DeleteSnapshot(_ context.Context, request *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	err := require(fields{"snapshot_id": request.SnapshotId})
	if err != nil {
		return nil, err
	}
	return &csi.DeleteSnapshotResponse{}, d.snapshots.remove(request.SnapshotId)
}

// ListSnapshots implements [csi.ControllerServer].
func (d *Driver) ListSnapshots(_ context.Context, request *csi.ListSnapshotsRequest) (*csi.ListSnapshotsResponse, error) {
	snapshots, err := d.snapshots.list()
	if err != nil {
		return nil, err
	}
	snapshots = slices.DeleteFunc(snapshots, func(snapshot image) bool {
		anotherID := request.SnapshotId != "" && request.SnapshotId != snapshot.ID
		anotherSource := request.SourceVolumeId != "" && request.SourceVolumeId != snapshot.Source.Volume
		return anotherID || anotherSource
	})
	snapshots, next, err := page(snapshots, request.StartingToken, request.MaxEntries)
	if err != nil {
		return nil, err
	}
	reply := &csi.ListSnapshotsResponse{NextToken: next}
	for _, snapshot := range snapshots {
		reply.Entries = append(reply.Entries, &csi.ListSnapshotsResponse_Entry{Snapshot: describeSnapshot(snapshot)})
	}
	return reply, nil
}
