package strictcsi

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

type nodeService struct {
	csi.UnimplementedNodeServer
	instance
	id string
}

func (n nodeService) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return NodeCapabilities(offered(map[csi.NodeServiceCapability_RPC_Type]bool{
		csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME:     n.p.features.Stages,
		csi.NodeServiceCapability_RPC_EXPAND_VOLUME:            n.p.features.ExpandsOnNodes,
		csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER: n.p.features.SingleNodeModes,
	})...), nil
}

func (n nodeService) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	info := &csi.NodeGetInfoResponse{NodeId: n.id, MaxVolumesPerNode: int64(n.p.features.AttachLimit)}
	if n.p.features.Zonal {
		info.AccessibleTopology = placeOf(n.machine.zone)
	}
	return info, nil
}

// mountRequest is a request to stage or publish.
type mountRequest interface {
	use
	GetPublishContext() map[string]string
}

func (n nodeService) admit(r mountRequest) (*disk, *site, error) {
	d, s, err := n.p.admit(r, n.id)
	if err != nil {
		return nil, nil, err
	}
	return d, s, cmp.Or(
		n.p.requireDevice(s),
		rule(maps.Equal(r.GetPublishContext(), n.p.publishContext(r.GetVolumeId(), n.id)), "the publish context was changed"),
	)
}

// attachedSite returns the site for a call that is only for a volume that was put on this machine, or on
// one that it replaces.
func (n nodeService) attachedSite(volumeID string) (*disk, *site, error) {
	d := n.p.disks[volumeID]
	if d == nil {
		return nil, nil, errNoVolume
	}
	s := d.siteOn(n.id)
	return d, s, rule(!n.p.features.Attaches || s.attached == done || n.machine.replacesAnother, "out of order: the volume is not attached")
}

func (s *site) requireStagingPath(path string) error {
	return rule(s.staged == absent || path == s.stagingPath, "the volume was staged at another path")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return filepath.IsAbs(path) && err == nil && info.IsDir()
}

func (n nodeService) NodeStageVolume(ctx context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	return &csi.NodeStageVolumeResponse{}, n.handle(ctx, r, Call{Volume: r.GetVolumeId(), Machine: n.id}, func() (effect, error) {
		d, s, err := n.admit(r)
		if err != nil {
			return nil, err
		}
		path := r.GetStagingTargetPath()
		err = cmp.Or(
			rule(n.p.features.Stages, "not offered: stage"),
			rule(isDir(path), "the staging path is not a directory"),
			s.requireStagingPath(path),
		)
		if err != nil {
			return nil, err
		}
		d.sites[n.id] = s
		s.stagingPath = path
		s.staged.attempt()
		return reached(&s.staged), nil
	})
}

func (n nodeService) NodeUnstageVolume(ctx context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, n.handle(ctx, r, Call{Volume: r.GetVolumeId(), Machine: n.id}, func() (effect, error) {
		d, s, err := n.attachedSite(r.GetVolumeId())
		if err != nil {
			return nil, err
		}
		err = cmp.Or(
			rule(n.p.features.Stages, "not offered: unstage"),
			n.p.requireUnheld(r.GetVolumeId(), onMachine(n.id)),
			rule(len(s.targets) == 0, "out of order: the volume is still published"),
			s.requireStagingPath(r.GetStagingTargetPath()),
		)
		if err != nil {
			return nil, err
		}
		s.staged.doubt()
		return d.undone(n.id, func() { s.staged = absent }), nil
	})
}

func (n nodeService) NodePublishVolume(ctx context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	return &csi.NodePublishVolumeResponse{}, n.handle(ctx, r, Call{Volume: r.GetVolumeId(), Machine: n.id}, func() (effect, error) {
		d, s, err := n.admit(r)
		if err != nil {
			return nil, err
		}
		path := r.GetTargetPath()
		t := cmp.Or(s.targets[path], &target{readOnly: r.GetReadonly()})
		err = cmp.Or(
			rule(!n.p.features.Stages || s.staged == done, "out of order: the volume is not staged"),
			rule(r.GetStagingTargetPath() == s.stagingPath, "the staging path is not where the volume was staged"),
			rule(isDir(filepath.Dir(path)), "the target's parent is not a directory"),
			rule(t.readOnly == r.GetReadonly(), "readonly differs from that of an earlier publish"),
		)
		if err != nil {
			return nil, err
		}
		if t.published == absent {
			if err := admitTarget(d, s, r); err != nil {
				return nil, err
			}
		}
		d.sites[n.id] = s
		s.targets[path] = t
		t.published.attempt()
		return reached(&t.published), nil
	})
}

// admitTarget checks the first publish at a path.
func admitTarget(d *disk, s *site, r *csi.NodePublishVolumeRequest) error {
	mode := s.capability.GetAccessMode().GetMode()
	writes := !r.GetReadonly()
	shared := multiNode(s.capability) || mode == csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER
	readerOnly := mode == csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY || mode == csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
	return cmp.Or(
		rule(!isDir(r.GetTargetPath()), "the target exists, and is the plugin's to make"),
		rule(shared || len(s.targets) == 0, "an exclusive volume published twice"),
		rule(!writes || !readerOnly && !s.readOnly, "a writer on a read-only volume"),
		rule(!writes || mode != csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER || d.writers() == 0, "two writers on a single-writer volume"),
	)
}

func (n nodeService) NodeUnpublishVolume(ctx context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, n.handle(ctx, r, Call{Volume: r.GetVolumeId(), Machine: n.id}, func() (effect, error) {
		d, s, err := n.attachedSite(r.GetVolumeId())
		if err != nil {
			return nil, err
		}
		path := r.GetTargetPath()
		if t := s.targets[path]; t != nil {
			t.published.doubt()
		}
		return d.undone(n.id, func() { delete(s.targets, path) }), cmp.Or(
			n.p.requireUnheld(r.GetVolumeId(), func(h Holder) bool { return h.Machine == n.id && h.Path == path }),
			rule(!n.p.features.Stages || s.staged != absent || n.machine.replacesAnother, "out of order: the volume was never staged, or has been unstaged"),
		)
	})
}

func (n nodeService) NodeExpandVolume(ctx context.Context, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	return &csi.NodeExpandVolumeResponse{}, n.handle(ctx, r, Call{Volume: r.GetVolumeId(), Machine: n.id}, func() (effect, error) {
		d, s, err := n.attachedSite(r.GetVolumeId())
		if err != nil {
			return nil, err
		}
		t := s.targets[r.GetVolumePath()]
		bytes := r.GetCapacityRange().GetRequiredBytes()
		return func(bool) { d.usableBytes = max(d.usableBytes, bytes) }, cmp.Or(
			rule(n.p.features.ExpandsOnNodes, "not offered: expanding on a node"),
			n.p.requireDevice(s),
			rule(t != nil && t.published == done, "out of order: the volume is not published at that path"),
			rule(bytes <= d.volume.GetCapacityBytes(), "out of order: the controller has not expanded the volume that far"),
			s.requireStagingPath(r.GetStagingTargetPath()),
			d.requireSecrets(r.GetSecrets()),
		)
	})
}
