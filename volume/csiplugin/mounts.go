package csiplugin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/moby/sys/mountinfo"
)

// makeDir makes any missing parents private, so that they alone decide who can reach a mount.
func makeDir(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	// After a lost reply dir may be a mount point, perhaps a broken one: only the plugin looks inside.
	if err := os.Mkdir(dir, 0o755); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// removeEmpty tidies up after an unmount. It never recurses: what is inside may be a volume's data.
func removeEmpty(dirs ...string) error {
	for _, dir := range dirs {
		if err := os.Remove(dir); errors.Is(err, syscall.EBUSY) {
			return fmt.Errorf("the plugin reported success, but left the volume mounted: %w", err)
		}
	}
	return nil
}

// requireUnmounted returns nil only if it is sure that nothing is mounted at a path, or below it, where
// some plugins stage. It never looks into the path, since a broken mount can hang whoever does.
func requireUnmounted(path string) error {
	path = filepath.Clean(path)
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	path = filepath.Join(parent, filepath.Base(path))
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("something is still mounted at %q", mounts[0].Mountpoint)
	}
	// Some plugins publish with a link, as all do on Windows.
	if _, err := os.Readlink(path); err == nil {
		return fmt.Errorf("%q is still a link", path)
	}
	return nil
}
