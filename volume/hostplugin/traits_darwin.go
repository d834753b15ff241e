package hostplugin

import (
	"io/fs"
	"syscall"
)

func traitsOf(path string, info fs.FileInfo) traits {
	found := traits{file: fileIDOf(info), mount: onAnotherDeviceThanParent(path, info)}
	if status, ok := info.Sys().(*syscall.Stat_t); ok {
		found.identity.Born = max(0, status.Birthtimespec.Nano())
	}
	return found
}

// blockBytes returns the unit of a file system's counts of blocks.
func blockBytes(system *syscall.Statfs_t) uint64 { return uint64(system.Bsize) }
