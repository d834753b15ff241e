package transition

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// DeleteVolume has a volume destroyed through its plugin.
func (d *Draft) DeleteVolume(key volume.Key, force bool) error {
	old, err := d.vacate(key, force)
	if err != nil {
		return err
	}
	if old.Spec.Kind == volume.CSI && !d.state.Plugin(old.Spec.Plugin).Totals.Creates() {
		return cannotCreate(&old.Spec)
	}
	row := *old
	row.Status.State = volume.Deleting
	if row.Step.Kind == claims.Delete {
		row.Step = d.retried(row.Step)
	}
	d.putVolume(old, &row)
	return nil
}

// DeregisterVolume forgets a volume, and leaves its storage alone.
func (d *Draft) DeregisterVolume(key volume.Key, force bool) error {
	old, err := d.vacate(key, force)
	if err == nil {
		d.removeVolume(old)
	}
	return err
}

// vacate returns the row of a volume that has no claims and no pins. Force drops the pins.
func (d *Draft) vacate(key volume.Key, force bool) (*state.VolumeRow, error) {
	row, err := admit.RequireVolume(d.state, key, 0)
	if err != nil {
		return nil, err
	}
	if err := admit.RequireUnclaimed(d.state, row.ID(), ""); err != nil {
		return nil, err
	}
	for _, pin := range d.state.VolumeEntry(row.ID()).Pins.All() {
		if !force {
			return nil, admit.Refuse(volume.Pinned, row.ID(), fmt.Sprintf("%s is pinned to it: unpin that, or force", pin.Replica))
		}
		d.draft.RemovePin(pin)
	}
	return row, nil
}
