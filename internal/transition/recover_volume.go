package transition

import (
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// RecoverVolume has a host volume's node adopt it again.
func (d *Draft) RecoverVolume(target admit.Target) error {
	old, err := d.requireRecoverable(target)
	switch {
	case err != nil:
		return err
	case old.Status.State == volume.Ready:
		return nil
	case !old.Provisioned:
		d.putStep(old, d.retried(old.Step))
		return nil
	case old.Status.Path == "":
		return noPathOnRecord(old)
	}
	row := *old
	row.Provisioned = false
	d.putVolume(old, &row)
	return nil
}

// AcceptLoss has a host volume's node take it as it is, or make it anew.
func (d *Draft) AcceptLoss(target admit.Target) error {
	old, err := d.requireRecoverable(target)
	switch {
	case err != nil:
		return err
	case old.Status.Path == "":
		return noPathOnRecord(old)
	case old.Status.State == volume.Ready:
		return admit.Refuse(volume.Stale, old.ID(), "it is ready, so there is no loss to accept")
	}
	if err := admit.RequireNoHolder(d.state, old.ID(), "release or forget its allocs first"); err != nil {
		return err
	}
	row := *old
	row.Status.Incarnation = d.draft.NextSerial()
	row.Provisioned = false
	row.AcceptLoss = true
	row.Step = state.PendingStep{}
	d.putVolume(old, &row)
	return nil
}

func (d *Draft) requireRecoverable(target admit.Target) (*state.VolumeRow, error) {
	row, err := admit.RequireVolume(d.state, target, volume.Host)
	if err == nil && row.Status.State == volume.Deleting {
		return nil, admit.NotReady(row)
	}
	return row, err
}

func noPathOnRecord(row *state.VolumeRow) error {
	return admit.Refuse(volume.Invalid, row.ID(), "it has no path on record: move it to where its data is, or delete it")
}
