package transition

import (
	"cmp"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// PauseVolume has a volume take no new claim.
func (d *Draft) PauseVolume(target admit.Target) error {
	old, err := admit.RequireVolume(d.state, target, 0)
	if err == nil {
		d.editStatus(old, func(status *volume.Status) { status.Paused = true })
	}
	return err
}

// ResumeVolume lifts a volume's pause or, if it has none, its deletion when idle.
func (d *Draft) ResumeVolume(target admit.Target) error {
	old, err := admit.RequireVolume(d.state, target, 0)
	switch {
	case err != nil:
		return err
	case old.Status.State == volume.Deleting:
		return admit.NotReady(old)
	case old.Status.Paused:
		d.editStatus(old, func(status *volume.Status) { status.Paused = false })
	case old.Status.DeleteWhenIdle:
		d.editStatus(old, func(status *volume.Status) { status.DeleteWhenIdle = false })
	}
	return nil
}

// DeleteWhenIdle has a volume deleted once nothing claims or copies it. Force lets its pins go with it.
func (d *Draft) DeleteWhenIdle(target admit.Target, force bool) error {
	old, err := admit.RequireVolume(d.state, target, 0)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.requireUnpinned(old, force), d.requireDeletable(old)); err != nil {
		return err
	}
	if old.Status.State == volume.Deleting {
		d.beginDeletion(old) // which retries a step that has failed
	} else {
		d.markForDeletion(old)
	}
	return nil
}

func (d *Draft) markForDeletion(old *state.VolumeRow) {
	if !old.Status.DeleteWhenIdle && old.Status.State != volume.Deleting {
		d.editStatus(old, func(status *volume.Status) { status.DeleteWhenIdle = true })
		d.unsettledVolumes = append(d.unsettledVolumes, old.ID())
	}
}

// dueForDeletion reports whether a volume that is to be deleted when idle now is.
func (d *Draft) dueForDeletion(entry *state.VolumeEntry) bool {
	return entry.Row.Status.DeleteWhenIdle && !entry.Claimed() && !d.state.BeingCopied(entry.Row)
}

// pauseInsteadOfDeleting keeps a volume whose last claim has been forgotten, since it may still be mounted.
func (d *Draft) pauseInsteadOfDeleting(ref volume.Ref) {
	if entry := d.state.Entry(ref); entry.Row != nil && entry.Row.Status.DeleteWhenIdle && !entry.Claimed() {
		d.editStatus(entry.Row, func(status *volume.Status) {
			status.DeleteWhenIdle = false
			status.Paused = true
		})
	}
}

// editStatus writes a copy of a volume's row with a changed status.
func (d *Draft) editStatus(old *state.VolumeRow, edit func(*volume.Status)) {
	row := *old
	edit(&row.Status)
	d.putVolume(old, &row)
}
