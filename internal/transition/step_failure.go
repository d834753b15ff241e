package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// FailStep keeps a failure with its step. An earlier attempt's late report leaves a final one in place.
func (d *Draft) FailStep(token claims.Token, failure claims.Failure) error {
	owner, err := d.requireDue(token)
	if err != nil {
		return err
	}
	step := owner.DueStep()
	failure.Message = check.Message(failure.Message)
	failure.Final = failure.Final || failure.NoRoom && (step.Kind == claims.Create || step.Kind == claims.TakeSnapshot)
	if step.Failure.Final && !failure.Final {
		return nil
	}
	step.Failure = failure
	if old, isVolume := owner.(*state.VolumeRow); isVolume && old.Spec.Kind == volume.CSI {
		d.failCSIVolumeStep(old, step)
	} else if old, isSnapshot := owner.(*state.SnapshotRow); isSnapshot {
		d.failSnapshotStep(old, step)
	} else {
		d.putStep(owner, step)
	}
	return nil
}

// failCSIVolumeStep writes a failed step, with what it shows of the volume that must outlast the step.
func (d *Draft) failCSIVolumeStep(old *state.VolumeRow, step state.PendingStep) {
	row, failure := *old, step.Failure
	row.Step = step
	switch {
	case step.Kind == claims.Create && d.state.Has(rules.FailedCreates):
		row.MayExist = mayExistAfter(row.MayExist, failure)
		if failure.NoRoom {
			d.noteFullPool(old)
		}
	case step.Kind == claims.Expand && failure.InUse:
		row.Growth.RefusedInUse = true
	}
	if row.Step != old.Step || row.MayExist != old.MayExist || row.Growth != old.Growth {
		d.putVolume(old, &row)
	}
}

// mayExistAfter reports whether a plugin may have made a disk or a snapshot, after one more failed attempt.
func mayExistAfter(before bool, failure claims.Failure) bool {
	return !failure.NoRoom && (before || failure.MayExist || !failure.Final)
}

// RetryStep gives a step that has failed a new token, and drops its failure.
func (d *Draft) RetryStep(token claims.Token) error {
	owner, err := d.requireDue(token)
	if snapshot, isSnapshot := owner.(*state.SnapshotRow); isSnapshot {
		err = d.requireRetakeable(snapshot)
	}
	if err == nil {
		d.putStep(owner, d.retried(owner.DueStep()))
	}
	return err
}

// retried renews a step that has failed.
func (d *Draft) retried(step state.PendingStep) state.PendingStep {
	if !step.Failed() {
		return step
	}
	return d.renewed(step)
}

// renewed returns a step, if there is one, with a new token and no failure.
func (d *Draft) renewed(step state.PendingStep) state.PendingStep {
	if step.Kind == 0 {
		return step
	}
	renewed := d.draft.NewStep(step.Kind)
	renewed.Since = step.Since
	return renewed
}

// renewMountSteps renews the steps of a volume's attachments and claims.
func (d *Draft) renewMountSteps(key volume.Key, renew func(state.PendingStep) state.PendingStep) {
	for owner := range d.state.VolumeEntry(key).MountOwners() {
		d.putStep(owner, renew(owner.DueStep()))
	}
}
