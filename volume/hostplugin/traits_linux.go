package hostplugin

import (
	"fmt"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

func traitsOf(path string, info fs.FileInfo) traits {
	found := traits{file: fileIDOf(info), mount: onAnotherDeviceThanParent(path, info)}
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &status) != nil {
		status = unix.Statx_t{}
	}
	if status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		found.mount = true // a bind mount keeps its device
	}
	var system syscall.Statfs_t
	if syscall.Statfs(path, &system) != nil {
		return found
	}
	format := uint32(system.Type)
	found.inMemory = format == unix.TMPFS_MAGIC || format == unix.RAMFS_MAGIC
	found.identity.Format = format

	// Other file systems, such as FUSE and FAT, may make up these facts anew at each mount.
	switch format {
	case unix.EXT4_SUPER_MAGIC:
		// Its ID comes from its UUID. That of most others comes from a device number, which does not last.
		found.identity.FileSystem = fmt.Sprint(system.Fsid.X__val)
		fallthrough
	case unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
		found.identity.Handle = handleOf(path)
		fallthrough
	case unix.OVERLAYFS_SUPER_MAGIC:
		if status.Mask&unix.STATX_BTIME != 0 {
			found.identity.Born = status.Btime.Sec*1e9 + int64(status.Btime.Nsec)
		}
	}
	return found
}

// handleOf returns a file's handle, which unlike its inode number is not given to a later file, or "".
func handleOf(path string) string {
	handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", handle.Bytes())
}

// blockBytes returns the unit of a file system's counts of blocks.
func blockBytes(system *syscall.Statfs_t) uint64 { return uint64(system.Frsize) }
