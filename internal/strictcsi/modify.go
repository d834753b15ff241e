package strictcsi

import (
	"cmp"
	"context"
	"maps"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

func (c controllerService) ControllerModifyVolume(ctx context.Context, r *csi.ControllerModifyVolumeRequest) (*csi.ControllerModifyVolumeResponse, error) {
	return &csi.ControllerModifyVolumeResponse{}, c.handle(ctx, r, Call{Volume: r.GetVolumeId()}, func() (effect, error) {
		d := c.p.disks[r.GetVolumeId()]
		if d == nil {
			return nil, errNoVolume
		}
		// A key that is left out keeps its value.
		return func(bool) { maps.Copy(d.mutable, r.GetMutableParameters()) }, cmp.Or(
			rule(c.p.features.Modifies, "not offered: modify"),
			rule(len(r.GetMutableParameters()) > 0, "there are no mutable parameters"),
			c.requireOwn(d.zone()),
			d.requireSecrets(r.GetSecrets()),
		)
	})
}

// MutableParameters returns those that are in force for a volume.
func (p *Plugin) MutableParameters(volumeID string) map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.disks[volumeID]; d != nil {
		return maps.Clone(d.mutable)
	}
	return nil
}
