//go:build linux

package loopcsi

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// run runs a tool to its end. The error leaves out the arguments, since mount flags may be secret.
func run(tool string, args ...string) error {
	output, err := exec.Command(tool, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", tool, err, bytes.TrimSpace(output))
	}
	return nil
}

// LoopDevices returns the file behind each of the machine's loop devices, by the device's path.
func LoopDevices() map[string]string {
	files := map[string]string{}
	attributes, _ := filepath.Glob("/sys/block/loop*/loop/backing_file") // only a bad pattern fails
	for _, attribute := range attributes {
		file, err := os.ReadFile(attribute)
		if err != nil {
			continue // detached since it was listed
		}
		name := filepath.Base(filepath.Dir(filepath.Dir(attribute)))
		files["/dev/"+name] = strings.TrimSuffix(string(file), "\n")
	}
	return files
}

// device returns the image's loop device, or "" if it is not attached.
func (i image) device() string {
	for device, file := range LoopDevices() {
		if file == i.Path {
			return device
		}
	}
	return ""
}

// isMounted reports whether a file system has the image's device. If so, Linux refuses an exclusive open.
func (i image) isMounted() bool {
	file, err := os.OpenFile(i.device(), os.O_RDONLY|os.O_EXCL, 0)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, unix.EBUSY)
}

// isMountedAt reports whether the path is a mount point of the image's file system.
func (i image) isMountedAt(path string) bool {
	var device, mounted unix.Stat_t
	err := errors.Join(unix.Stat(i.device(), &device), unix.Stat(path, &mounted))
	return err == nil && mounted.Dev == device.Rdev && isMountPoint(path)
}

func isMountPoint(path string) bool {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &info)
	return err == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// copyTo copies the image's file, with all that has been written to it. The copy of a volume that is
// written to meanwhile may be inconsistent.
func (i image) copyTo(path string) error {
	if i.isMounted() {
		mountPoint, err := exec.Command("findmnt", "--first-only", "--list", "--noheadings", "--output=TARGET", "--source", i.device()).Output()
		if err != nil {
			return fmt.Errorf("findmnt: %w", err)
		}
		err = run("sync", "--file-system", strings.TrimSuffix(string(mountPoint), "\n"))
		if err != nil {
			return err
		}
	}
	return run("cp", "--sparse=always", i.Path, path)
}

func removeIfThere(path string) error {
	err := os.Remove(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
