package hostplugin

import (
	"io/fs"
	"syscall"
)

func traitsOf(_ string, info fs.FileInfo) traits {
	var found traits
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		found.identity.Born = data.CreationTime.Nanoseconds()
	}
	return found
}
