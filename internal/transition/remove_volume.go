package transition

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// DeleteVolume has a volume destroyed through its plugin.
func (d *Draft) DeleteVolume(target admit.Target, force bool) error {
	old, err := d.vacate(target, force)
	if err != nil {
		return err
	}
	if err := d.requireDeletable(old); err != nil {
		return err
	}
	d.beginDeletion(old)
	return nil
}

func (d *Draft) requireDeletable(row *state.VolumeRow) error {
	if row.Spec.Kind == volume.CSI && !d.state.Plugin(row.Spec.Plugin).Totals.Creates() {
		return cannotCreate(&row.Spec)
	}
	return nil
}

// beginDeletion drops the pins of a volume that has no claims, and has it deleted.
func (d *Draft) beginDeletion(old *state.VolumeRow) {
	d.removePinsOn(old)
	row := *old
	row.Status.State = volume.Deleting
	row.Status.DeleteWhenIdle = false
	// Only a create that succeeds gives the external ID of a disk that may exist.
	if row.Step.Kind == claims.Delete || row.MayExist && row.CouldNotBeMade() {
		row.Step = d.retried(row.Step)
	}
	d.putVolume(old, &row)
}

// DeregisterVolume forgets a volume that no plugin is making or destroying, and leaves its storage alone.
func (d *Draft) DeregisterVolume(target admit.Target, force bool) error {
	old, err := d.vacate(target, force)
	if err != nil {
		return err
	}
	if old.Status.State == volume.Deleting || old.Spec.Kind == volume.CSI && old.Status.State == volume.Pending {
		detail := fmt.Sprintf("it is %s, so its plugin may be at work on it: wait for that, or abandon it", old.Status.State)
		return admit.Refuse(volume.VolumeNotReady, old.ID(), detail)
	}
	d.removeVolume(old)
	return nil
}

// AbandonVolume forgets a volume whatever its plugin is doing.
func (d *Draft) AbandonVolume(target admit.Target, force bool) error {
	old, err := d.vacate(target, force)
	if err == nil {
		d.removeVolume(old)
	}
	return err
}

// vacate returns the row of a volume that has no claims and no pins. Force drops the pins.
func (d *Draft) vacate(target admit.Target, force bool) (*state.VolumeRow, error) {
	row, err := admit.RequireVolume(d.state, target, 0)
	if err != nil {
		return nil, err
	}
	if err := admit.RequireUnclaimed(d.state, row.ID(), ""); err != nil {
		return nil, err
	}
	if d.state.BeingCopied(row) && d.state.Has(rules.FailedCreates) {
		return nil, admit.Refuse(volume.InUse, row.ID(), admit.DescribeCopy(d.state, row))
	}
	if err := d.requireUnpinned(row, force); err != nil {
		return nil, err
	}
	d.removePinsOn(row)
	return row, nil
}

func (d *Draft) requireUnpinned(row *state.VolumeRow, force bool) error {
	if force {
		return nil
	}
	for _, pin := range d.state.VolumeEntry(row.ID()).Pins.All() {
		return admit.Refuse(volume.Pinned, row.ID(), fmt.Sprintf("%s is pinned to it: unpin that, or force", pin.Replica))
	}
	return nil
}

func (d *Draft) removePinsOn(row *state.VolumeRow) {
	for _, pin := range d.state.VolumeEntry(row.ID()).Pins.All() {
		d.draft.RemovePin(pin)
	}
}
