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
