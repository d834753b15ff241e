//go:build linux

package loopcsi

import (
	"errors"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// FileSystem is a kind of file system, as mount names it.
type FileSystem string

const (
	// Ext4 needs e2fsprogs. Linux grows a mounted one only for a process with CAP_SYS_RESOURCE, so a
	// driver without that declares offline expansion.
	Ext4 FileSystem = "ext4"
	// XFS needs xfsprogs, and always grows online.
	XFS FileSystem = "xfs"
)

const mebibyte = 1 << 20

// MinBytes returns the size of the smallest volume.
func (f FileSystem) MinBytes() int64 {
	if f == XFS {
		return 300 * mebibyte // mkfs.xfs refuses less
	}
	return 16 * mebibyte
}

func (f FileSystem) growsOnline() bool {
	if f == XFS {
		return true
	}
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}

func (f FileSystem) format(path string, bytes int64) error {
	err := os.Truncate(path, bytes)
	if err != nil {
		return err
	}
	return run("mkfs."+string(f), "-q", path)
}

func (f FileSystem) mountFlags() []string {
	if f == XFS {
		return []string{"rw", "nouuid"} // a copy has the UUID of its source
	}
	return []string{"rw"}
}

// growMounted makes a mounted file system fill its device's image.
func (f FileSystem) growMounted(device, mountPoint string) error {
	err := run("losetup", "--set-capacity", device)
	if err != nil {
		return err
	}
	if f == XFS {
		return run("xfs_growfs", "-d", mountPoint)
	}
	return run("resize2fs", device)
}

// growUnmountedExt4 makes a file system that nothing uses fill its image.
func growUnmountedExt4(path string) error {
	const repaired = 1 // an exit code of e2fsck
	err := run("e2fsck", "-f", "-p", path)
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() == repaired {
		err = nil
	}
	if err != nil {
		return err
	}
	return run("resize2fs", path)
}
