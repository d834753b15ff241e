//go:build unix && !linux && !darwin

package hostplugin

import "io/fs"

func traitsOf(path string, info fs.FileInfo) traits {
	return traits{file: fileIDOf(info), mount: onAnotherDeviceThanParent(path, info)}
}
