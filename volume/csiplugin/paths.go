package csiplugin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// paths is where a step's volume is staged and published. One that the step has no use for is empty.
type paths struct{ staging, target string }

// pathsOf prefers the paths that the step has on record, such as those of an import.
func (c *Client) pathsOf(step *claims.Step) (at paths, err error) {
	const problem = "must be an absolute path, or empty with Config.MountDir set"
	var bad volume.FieldErrors
	kind := step.Token.Kind
	wholeNode := kind == claims.Stage || kind == claims.Unstage
	if wholeNode || step.Stages && kind != claims.Unpublish {
		at.staging = cmp.Or(step.StagingPath, c.stagingPath(step.Volume))
		bad.Add("StagingPath", check.If(!filepath.IsAbs(at.staging), problem))
	}
	if !wholeNode {
		at.target = cmp.Or(step.TargetPath, c.targetPath(step))
		bad.Add("TargetPath", check.If(!filepath.IsAbs(at.target), problem))
	}
	return at, bad.Err()
}

func (c *Client) stagingPath(v volume.Volume) string {
	return filepath.Join(c.config.MountDir, "staging", uniqueName(v.Spec.ID, v))
}

// targetPath gives each target a parent of its own, since plugins keep files beside a target.
func (c *Client) targetPath(step *claims.Step) string {
	alloc := string(step.Alloc)
	return filepath.Join(c.config.MountDir, "targets", uniqueName(alloc, step.Volume, alloc, step.Request), "mount")
}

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
