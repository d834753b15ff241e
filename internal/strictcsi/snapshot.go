package strictcsi

import (
	"cmp"
	"context"
	"maps"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

var errHasSnapshots = status.Error(codes.FailedPrecondition, "the volume has snapshots")

// snapshot is a copy of a disk. It lies in that disk's zone, and takes room there.
type snapshot struct {
	request *csi.CreateSnapshotRequest
	zone    string
	bytes   int64
	cutAt   *timestamppb.Timestamp
	// answers counts the creates that have been answered. The snapshot is ready once that passes [Features.SnapshotPolls].
	answers int
}

func (p *Plugin) isReady(s *snapshot) bool { return s.answers > p.features.SnapshotPolls }

func (c controllerService) CreateSnapshot(ctx context.Context, r *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	call := Call{Snapshot: "snapshot-" + r.GetName(), Source: r.GetSourceVolumeId()}
	reply := &csi.CreateSnapshotResponse{}
	return reply, c.handle(ctx, r, call, func() (effect, error) {
		s, err := c.admitSnapshot(call.Snapshot, r)
		if err != nil {
			return nil, err
		}
		return func(answered bool) {
			c.p.snapshots[call.Snapshot] = s
			if answered {
				s.answers++
			}
			reply.Snapshot = &csi.Snapshot{
				SnapshotId: call.Snapshot, SourceVolumeId: call.Source,
				SizeBytes: s.bytes, CreationTime: s.cutAt, ReadyToUse: c.p.isReady(s),
			}
		}, nil
	})
}

// admitSnapshot returns the snapshot that a request has made before, or else the one that it would make.
func (c controllerService) admitSnapshot(id string, r *csi.CreateSnapshotRequest) (*snapshot, error) {
	err := cmp.Or(
		rule(c.p.features.Snapshots, "not offered: snapshots"),
		rule(r.GetAccessibilityRequirements() == nil, "not offered: a snapshot's topology"),
		requireName(r.GetName()),
		rule(r.GetSourceVolumeId() != "", "there is no source"),
	)
	if err != nil {
		return nil, err
	}
	if made := c.p.snapshots[id]; made != nil {
		return made, cmp.Or(c.requireOwn(made.zone), requireSameRequest(made.request, r))
	}
	source := c.p.disks[r.GetSourceVolumeId()]
	if source == nil {
		return nil, errNoSource
	}
	s := &snapshot{request: proto.CloneOf(r), zone: source.zone(), bytes: source.volume.GetCapacityBytes(), cutAt: timestamppb.Now()}
	return s, cmp.Or(c.requireOwn(s.zone), c.p.requireRoom(s.zone, s.bytes))
}

func (c controllerService) DeleteSnapshot(ctx context.Context, r *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	id := r.GetSnapshotId()
	return &csi.DeleteSnapshotResponse{}, c.handle(ctx, r, Call{Snapshot: id}, func() (effect, error) {
		remove := func(bool) { delete(c.p.snapshots, id) }
		err := cmp.Or(rule(c.p.features.Snapshots, "not offered: snapshots"), rule(id != "", "there is no snapshot ID"))
		s := c.p.snapshots[id]
		if err != nil || s == nil {
			return remove, err
		}
		return remove, cmp.Or(
			c.requireOwn(s.zone),
			rule(maps.Equal(r.GetSecrets(), s.request.GetSecrets()), "the secrets are not the snapshot's"),
		)
	})
}

// admitRestore checks the source of a new disk that starts from a snapshot.
func (c controllerService) admitRestore(d *disk, s *snapshot) error {
	return cmp.Or(
		c.requireOwn(s.zone),
		rule(c.p.isReady(s), "out of order: the snapshot is not ready"),
		rule(d.volume.GetCapacityBytes() >= s.bytes, "the volume is smaller than its snapshot"),
	)
}

// requireNoDependents refuses to delete a volume that snapshots depend on. A caller cannot know that they do.
func (p *Plugin) requireNoDependents(volumeID string) error {
	for _, s := range p.snapshots {
		if p.features.SnapshotsNeedSource && s.request.GetSourceVolumeId() == volumeID {
			return errHasSnapshots
		}
	}
	return nil
}
