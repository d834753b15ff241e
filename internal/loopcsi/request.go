//go:build linux

package loopcsi

import (
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// fields holds a request's required fields, by name.
type fields map[string]string

// require fails with INVALID_ARGUMENT if a field is empty.
func require(required fields) error {
	for _, name := range slices.Sorted(maps.Keys(required)) {
		if required[name] == "" {
			return status.Errorf(codes.InvalidArgument, "%s is required", name)
		}
	}
	return nil
}

// requireSupported fails with INVALID_ARGUMENT unless there is a capability, and each is for a file system on one node.
func (d *Driver) requireSupported(capabilities ...*csi.VolumeCapability) error {
	if len(capabilities) == 0 || slices.Contains(capabilities, nil) {
		return status.Error(codes.InvalidArgument, "a volume capability is required")
	}
	for _, capability := range capabilities {
		mode := capability.GetAccessMode().GetMode()
		fileSystem := FileSystem(capability.GetMount().GetFsType())
		switch {
		case capability.GetMount() == nil:
			return status.Error(codes.InvalidArgument, "only mounted volumes are supported")
		case fileSystem != "" && fileSystem != d.config.FileSystem:
			return status.Errorf(codes.InvalidArgument, "volumes here are %s, not %q", d.config.FileSystem, fileSystem)
		case mode != csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER && mode != csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY:
			return status.Errorf(codes.InvalidArgument, "the access mode %s is not supported", mode)
		}
	}
	return nil
}

// sizeWithin returns the smallest size in a range that is no less than least.
func sizeWithin(wanted *csi.CapacityRange, least int64) (int64, error) {
	if wanted.GetRequiredBytes() < 0 || wanted.GetLimitBytes() < 0 {
		return 0, status.Error(codes.InvalidArgument, "capacity_range is negative")
	}
	bytes := max(wanted.GetRequiredBytes(), least)
	if !isWithin(bytes, wanted) {
		return 0, status.Errorf(codes.OutOfRange, "the volume needs %d bytes, which is above limit_bytes", bytes)
	}
	return bytes, nil
}

func isWithin(bytes int64, wanted *csi.CapacityRange) bool {
	return bytes >= wanted.GetRequiredBytes() && (wanted.GetLimitBytes() == 0 || bytes <= wanted.GetLimitBytes())
}
