//go:build linux || darwin

package hostplugin

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/go-set/v3"
	"github.com/moby/sys/mountinfo"

	"github.com/berth/berth/volume"
)

// statBlockBytes is the unit in which stat gives the room that a file takes.
const statBlockBytes = 512

func measure(ctx context.Context, path string) (none volume.Usage, err error) {
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return none, err
	}
	usage, err := measureFileSystem(path)
	if err != nil {
		return none, err
	}
	whole, err := isWholeFileSystem(path)
	if err != nil {
		return none, err
	}
	if whole {
		return usage, nil
	}
	files := tally{linked: set.New[fileID](0)}
	if err := files.addTree(ctx, path); err != nil {
		return none, err
	}
	usage.Shared = true
	usage.Bytes.Used = files.bytes
	usage.Inodes.Used = files.inodes
	return usage, nil
}

// measureFileSystem gives the figures that df does.
func measureFileSystem(path string) (volume.Usage, error) {
	var system syscall.Statfs_t
	if err := syscall.Statfs(path, &system); err != nil {
		return volume.Usage{}, err
	}
	return volume.Usage{
		Bytes:  gaugeOf(system.Blocks, system.Bfree, system.Bavail, blockBytes(&system)),
		Inodes: gaugeOf(system.Files, system.Ffree, system.Ffree, 1),
	}, nil
}

// gaugeOf takes counts of a unit. Some network file systems give the largest number for "no limit".
func gaugeOf(total, unused, available, unit uint64) volume.Gauge {
	scale := func(count uint64) int64 { return int64(min(count, math.MaxInt64/max(unit, 1)) * unit) }
	return volume.Gauge{Total: scale(total), Used: scale(total - min(unused, total)), Free: scale(available)}
}

// isWholeFileSystem reports whether a file system is mounted at a path from its root, and not from a directory in it.
func isWholeFileSystem(path string) (bool, error) {
	mounts, err := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) { return mount.Mountpoint != path, false })
	if err != nil || len(mounts) == 0 {
		return false, err
	}
	root := mounts[len(mounts)-1].Root
	return root == "/" || root == "", nil // macOS gives none
}

// tally adds up the room that files take, as du does.
type tally struct {
	bytes, inodes int64
	linked        *set.Set[fileID] // the files with several names that have been counted
}

// addTree follows no link, and enters no other file system. Files may come and go meanwhile.
func (t *tally) addTree(ctx context.Context, root string) error {
	var device uint64
	return filepath.WalkDir(root, func(path string, found fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = found.Info()
		}
		switch {
		case path != root && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
			return nil
		case err != nil:
			return err
		case path == root:
			device = fileIDOf(info).device
		case info.IsDir() && fileIDOf(info).device != device:
			return fs.SkipDir
		}
		t.add(info)
		return ctx.Err()
	})
}

func (t *tally) add(info fs.FileInfo) {
	status := info.Sys().(*syscall.Stat_t)
	hasOtherNames := !info.IsDir() && status.Nlink > 1
	if hasOtherNames && !t.linked.Insert(fileIDOf(info)) {
		return
	}
	t.bytes += status.Blocks * statBlockBytes
	t.inodes++
}
