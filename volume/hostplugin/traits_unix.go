//go:build unix

package hostplugin

import (
	"io/fs"
	"os"
	"syscall"
)

func fileIDOf(info fs.FileInfo) fileID {
	status, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return fileID{}
	}
	return fileID{device: uint64(status.Dev), inode: status.Ino} //nolint:unconvert // Dev's type varies by system
}

func onAnotherDeviceThanParent(path string, info fs.FileInfo) bool {
	parent, err := os.Stat(path + "/..") // not cleaned, so that a link is followed first
	return err == nil && fileIDOf(parent).device != fileIDOf(info).device
}
