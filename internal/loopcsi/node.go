//go:build linux

package loopcsi

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// NodeGetInfo implements [csi.NodeServer].
func (d *Driver) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: d.config.Node, AccessibleTopology: d.topology()}, nil
}

// NodeGetCapabilities implements [csi.NodeServer].
func (d *Driver) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	kinds := []csi.NodeServiceCapability_RPC_Type{
		csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME,
		csi.NodeServiceCapability_RPC_GET_VOLUME_STATS,
	}
	if d.growsOnline {
		kinds = append(kinds, csi.NodeServiceCapability_RPC_EXPAND_VOLUME)
	}
	reply := &csi.NodeGetCapabilitiesResponse{}
	for _, kind := range kinds {
		offered := &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: kind}}
		reply.Capabilities = append(reply.Capabilities, &csi.NodeServiceCapability{Type: offered})
	}
	return reply, nil
}

// NodeStageVolume implements [csi.NodeServer].
func (d *Driver) NodeStageVolume(_ context.Context, request *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	path := request.StagingTargetPath
	err := cmp.Or(require(fields{"volume_id": request.VolumeId, "staging_target_path": path}), d.requireSupported(request.VolumeCapability))
	if err != nil {
		return nil, err
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err != nil {
		return nil, err
	}
	if !volume.isMountedAt(path) {
		err = d.mount(volume, path, request.VolumeCapability.GetMount().MountFlags)
	}
	isCopy := volume.Source != source{} // which may be larger than its source
	if err == nil && isCopy && d.growsOnline && !isReadOnly(path) {
		err = d.config.FileSystem.growMounted(volume.device(), path)
	}
	return &csi.NodeStageVolumeResponse{}, err
}

func (d *Driver) mount(volume image, path string, flags []string) error {
	device := volume.device()
	if device == "" {
		return status.Error(codes.FailedPrecondition, "the volume is not attached")
	}
	if isMountPoint(path) {
		return errOccupied
	}
	options := strings.Join(append(d.config.FileSystem.mountFlags(), flags...), ",")
	return run("mount", "--types", string(d.config.FileSystem), "--options", options, "--source", device, "--target", path)
}

var errOccupied = status.Error(codes.AlreadyExists, "the path has another mount")

// NodePublishVolume implements [csi.NodeServer].
func (d *Driver) NodePublishVolume(_ context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	staging := request.StagingTargetPath
	target := request.TargetPath
	err := cmp.Or(require(fields{"volume_id": request.VolumeId, "target_path": target}), d.requireSupported(request.VolumeCapability))
	if err != nil {
		return nil, err
	}
	volume, err := d.volumes.find(request.VolumeId)
	if err != nil {
		return nil, err
	}
	readerOnly := request.VolumeCapability.AccessMode.Mode == csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY
	readOnly := request.Readonly || readerOnly || isReadOnly(staging)
	switch {
	case !volume.isMountedAt(staging):
		return nil, status.Error(codes.FailedPrecondition, "the volume is not staged at staging_target_path")
	case volume.isMountedAt(target) && isReadOnly(target) == readOnly:
		return &csi.NodePublishVolumeResponse{}, nil
	case isMountPoint(target):
		return nil, errOccupied
	}
	return &csi.NodePublishVolumeResponse{}, bind(staging, target, readOnly)
}

// bind makes the target, but not its parent, which is the caller's to make.
func bind(staging, target string, readOnly bool) error {
	err := os.Mkdir(target, 0o750)
	if err != nil && !os.IsExist(err) {
		return err
	}
	options := "bind"
	if readOnly {
		options += ",ro"
	}
	return run("mount", "--options", options, "--source", staging, "--target", target)
}

func isReadOnly(path string) bool {
	var info unix.Statfs_t
	err := unix.Statfs(path, &info)
	return err == nil && info.Flags&unix.ST_RDONLY != 0
}

// NodeUnpublishVolume implements [csi.NodeServer].
func (d *Driver) NodeUnpublishVolume(_ context.Context, request *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	err := d.unmount(request.VolumeId, request.TargetPath)
	if err != nil {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, removeIfThere(request.TargetPath)
}

// NodeUnstageVolume implements [csi.NodeServer].
func (d *Driver) NodeUnstageVolume(_ context.Context, request *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, d.unmount(request.VolumeId, request.StagingTargetPath)
}

// unmount leaves alone a mount of anything but the volume.
func (d *Driver) unmount(id, path string) error {
	volume, err := d.findForPath(id, path)
	if err != nil || !volume.isMountedAt(path) {
		return err
	}
	return os.NewSyscallError("umount", unix.Unmount(path, unix.UMOUNT_NOFOLLOW))
}

// findForPath finds the volume of a request that must also name a path.
func (d *Driver) findForPath(id, path string) (image, error) {
	err := require(fields{"volume_id": id, "a path": path})
	if err != nil {
		return image{}, err
	}
	return d.volumes.find(id)
}

// findMounted fails with NOT_FOUND unless the volume is staged or published at the path.
func (d *Driver) findMounted(id, path string) (image, error) {
	volume, err := d.findForPath(id, path)
	if err == nil && !volume.isMountedAt(path) {
		return image{}, status.Errorf(codes.NotFound, "the volume is not mounted at %q", path)
	}
	return volume, err
}

// NodeExpandVolume implements [csi.NodeServer].
func (d *Driver) NodeExpandVolume(_ context.Context, request *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	volume, err := d.findMounted(request.VolumeId, request.VolumePath)
	if err != nil {
		return nil, err
	}
	if !isWithin(volume.Bytes, request.CapacityRange) {
		return nil, status.Errorf(codes.OutOfRange, "the controller has made the volume %d bytes", volume.Bytes)
	}
	err = d.config.FileSystem.growMounted(volume.device(), request.VolumePath)
	return &csi.NodeExpandVolumeResponse{CapacityBytes: volume.Bytes}, err
}

// NodeGetVolumeStats implements [csi.NodeServer].
func (d *Driver) NodeGetVolumeStats(_ context.Context, request *csi.NodeGetVolumeStatsRequest) (*csi.NodeGetVolumeStatsResponse, error) {
	_, err := d.findMounted(request.VolumeId, request.VolumePath)
	if err != nil {
		return nil, err
	}
	var info unix.Statfs_t
	err = unix.Statfs(request.VolumePath, &info)
	if err != nil {
		return nil, os.NewSyscallError("statfs", err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(info.Frsize)) }
	return &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{
		{Unit: csi.VolumeUsage_BYTES, Total: bytes(info.Blocks), Used: bytes(info.Blocks - info.Bfree), Available: bytes(info.Bavail)},
		{Unit: csi.VolumeUsage_INODES, Total: int64(info.Files), Used: int64(info.Files - info.Ffree), Available: int64(info.Ffree)},
	}}, nil
}
