package server

import (
	"context"
	"path"
	"strconv"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

const sizeLimit = 100 << 30

// policy is the cluster's [placement.Policy].
func policy(_ context.Context, review placement.Review) ([]placement.Finding, error) {
	var findings []placement.Finding
	object := func(when bool, level placement.Level, message string) {
		if when {
			findings = append(findings, placement.Finding{Level: level, Message: message})
		}
	}
	spec := review.Spec
	var before volume.Spec // what was let through once needs no second override
	if review.Existing != nil {
		before = review.Existing.Spec
	}
	object(path.Clean(spec.Path) == "/", placement.HardMandatory, "a node's root directory cannot be a volume")
	object(spec.MinBytes > max(sizeLimit, before.MinBytes), placement.SoftMandatory, "capacity_min is over 100 GiB")
	object(worldWritable(spec) && !worldWritable(before), placement.SoftMandatory, "the mode lets every user write")
	object(review.Action == placement.Create && spec.MinBytes == 0, placement.Advisory, "no capacity_min, so no room is reserved")
	return findings, nil
}

func worldWritable(spec volume.Spec) bool {
	mode, err := strconv.ParseUint(spec.Parameters["mode"], 8, 32)
	return spec.Plugin == hostplugin.Mkdir && err == nil && mode&0o002 != 0
}
