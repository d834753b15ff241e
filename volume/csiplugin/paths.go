package csiplugin

import (
	"cmp"
	"encoding/hex"
	"path/filepath"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// shortPathDigestBytes keeps a target within the specification's 128 bytes under a MountDir of 89.
const shortPathDigestBytes = 12

// paths is where a step's volume is staged and published. One that the step has no use for is empty.
type paths struct{ staging, target string }

// pathsOf prefers the paths that the step has on record, such as those of an import.
func (c *Client) pathsOf(step *claims.Step) (at paths, err error) {
	const problem = "must be an absolute path, or empty with Config.MountDir set"
	var bad volume.FieldErrors
	kind := step.Token.Kind
	wholeNode := kind == claims.Stage || kind == claims.Unstage
	if wholeNode || step.Stages && kind != claims.Unpublish {
		at.staging = cmp.Or(step.StagingPath, c.stagingPath(step))
		bad.Add("StagingPath", check.If(!filepath.IsAbs(at.staging), problem))
	}
	if !wholeNode {
		at.target = cmp.Or(step.TargetPath, c.targetPath(step))
		bad.Add("TargetPath", check.If(!filepath.IsAbs(at.target), problem))
	}
	return at, bad.Err()
}

func (c *Client) stagingPath(step *claims.Step) string {
	return filepath.Join(c.config.MountDir, "staging", dirName(step, step.Volume.Spec.ID))
}

// targetPath gives each target a parent of its own, since plugins keep files beside a target.
func (c *Client) targetPath(step *claims.Step) string {
	alloc := string(step.Alloc)
	return filepath.Join(c.config.MountDir, "targets", dirName(step, alloc, alloc, step.Request), "mount")
}

// dirName names a directory for the step's volume within a scope. Only the long form shows the label.
func dirName(step *claims.Step, label string, scope ...string) string {
	digest := digestOfVolume(step.Volume, scope...)
	if step.ShortPaths {
		return hex.EncodeToString(digest[:shortPathDigestBytes])
	}
	return labelFirst(label, digest)
}
