package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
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
	if failure.Final || !step.Failure.Final {
		step.Failure = failure
		step.Failure.Message = check.Message(failure.Message)
		d.putStep(owner, step)
	}
	return nil
}

// RetryStep gives a step that has failed a new token, and drops its failure.
func (d *Draft) RetryStep(token claims.Token) error {
	owner, err := d.requireDue(token)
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
	return d.draft.NewStep(step.Kind)
}

// renewMountSteps renews the steps of a volume's attachments and claims.
func (d *Draft) renewMountSteps(key volume.Key, renew func(state.PendingStep) state.PendingStep) {
	for owner := range d.state.VolumeEntry(key).MountOwners() {
		d.putStep(owner, renew(owner.DueStep()))
	}
}
