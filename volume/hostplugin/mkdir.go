package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Mkdir is the built-in plugin. It makes the directory VolumesDir/ID, with the parameters mode
// (octal, by default 0700), uid and gid, and enforces no size. It removes no other path.
const Mkdir volume.PluginID = "mkdir"

const mkdirVersion = "0.0.1"

type mkdir struct{ node *Node }

func (m mkdir) create(ctx context.Context, r record) (claims.Outcome, error) {
	r.Path = r.usualPath()
	access, err := parseAccess(r.Parameters)
	var dir sighting
	if err == nil {
		dir, err = m.node.look(ctx, r.Path)
	}
	if err == nil {
		err = m.node.inTurn(ctx, newPaths, "", func() error { return m.node.requireFree(ctx, r, dir) })
	}
	if err == nil {
		err = m.make(r.Path, access)
	}
	if err != nil {
		return claims.Outcome{}, &claims.Failure{
			Message: "plugin mkdir: create: " + err.Error(),
			Final:   isFinal(err) || errors.Is(err, fs.ErrPermission),
		}
	}
	return claims.Outcome{Path: r.Path}, nil
}

// make prepares the directory under a name that no volume can have, and renames it into place. So a
// crash leaves no directory with the wrong owner or mode, which a retry would have to leave as it is.
func (m mkdir) make(path string, access access) error {
	info, err := os.Lstat(path)
	switch {
	case err == nil && info.IsDir():
		return syncDir(filepath.Dir(path))
	case err == nil:
		return final("%q exists and is not a directory", path)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+draftSuffix)
	for _, change := range []func() error{
		func() error { return os.RemoveAll(draft) },
		func() error { return os.Mkdir(draft, 0o700) },
		func() error { return access.apply(draft) },
		func() error { return os.Rename(draft, path) },
	} {
		if err := change(); err != nil {
			return errors.Join(err, os.RemoveAll(draft))
		}
		m.node.disk.checkpoint()
	}
	return syncDir(filepath.Dir(path))
}

func (mkdir) delete(_ context.Context, r record) error {
	if err := os.RemoveAll(r.usualPath()); err != nil {
		return fmt.Errorf("plugin mkdir: delete: %w", err)
	}
	if err := syncDir(r.VolumesDir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// access is the mode and owner of a new directory.
type access struct {
	mode     fs.FileMode
	uid, gid int
}

const unchangedID = -1

func parseAccess(parameters map[string]string) (access, error) {
	a := access{0o700, unchangedID, unchangedID}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		var err error
		value := parameters[key]
		switch key {
		case "mode":
			a.mode, err = parseMode(value)
		case "uid":
			a.uid, err = parseOwner(key, value)
		case "gid":
			a.gid, err = parseOwner(key, value)
		default:
			err = final("unknown parameter %q: it takes mode, uid and gid", key)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

func parseMode(text string) (fs.FileMode, error) {
	bits, err := strconv.ParseUint(text, 8, 12)
	if err != nil {
		return 0, final("the parameter mode must be octal, from 0 to 7777")
	}
	mode := fs.FileMode(bits).Perm()
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode, nil
}

func parseOwner(key, text string) (int, error) {
	if text == strconv.Itoa(unchangedID) {
		return unchangedID, nil
	}
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || int32(id) == unchangedID {
		return 0, final("the parameter %s must be a number from 0 to 4294967294, or -1 to leave it as it is", key)
	}
	return int(id), nil
}

// apply sets the mode last, since a change of owner can clear the set-ID bits.
func (a access) apply(path string) error {
	if a.uid != unchangedID || a.gid != unchangedID {
		if err := os.Chown(path, a.uid, a.gid); err != nil {
			return final("cannot give the directory to that uid and gid, which usually takes root: %v", errors.Unwrap(err))
		}
	}
	return os.Chmod(path, a.mode)
}
