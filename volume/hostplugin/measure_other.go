//go:build !linux && !darwin

package hostplugin

import (
	"context"

	"github.com/berth/berth/volume"
)

func measure(context.Context, string) (volume.Usage, error) {
	return volume.Usage{}, &volume.Refusal{Reason: volume.Unsupported, Detail: "volumes are measured only on Linux and macOS"}
}
