package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// attempt makes a job's call and reports it. Once a call has a verdict, only the report is repeated.
func (r *Runner) attempt(ctx context.Context, j *job) {
	view := r.Store.View()
	step, wanted := j.stepIn(view)
	if !wanted || ctx.Err() != nil {
		return
	}
	if j.verdict == nil {
		calledBefore := j.called
		j.called = true
		outcome, failure := r.call(ctx, view, step, j.runsOn())
		step, wanted = j.stepIn(r.Store.View())
		if !wanted || ctx.Err() != nil {
			return
		}
		j.slow = failure != nil && failure.Slow
		if failure != nil {
			if calledBefore && failure.Final {
				markMayExist(step, failure)
			}
			r.fail(ctx, j, step, *failure)
			return
		}
		if step.Token.Kind == claims.PollSnapshot && !outcome.Usable {
			r.keepPolling(ctx, step, outcome)
			return
		}
		j.verdict = statestore.CompleteStep{Token: j.token, Outcome: outcome}
	}
	err := r.commit(ctx, step, j.verdict)
	if errors.Is(err, volume.Invalid) {
		r.fail(ctx, j, step, *unusable(step, err))
	}
}

// keepPolling reports a poll whose snapshot is not yet usable only if that clears a failure. The step stays
// due, and if the report is lost the next poll repeats it.
func (r *Runner) keepPolling(ctx context.Context, step claims.Step, outcome claims.Outcome) {
	if step.Failure != (claims.Failure{}) {
		_ = r.commit(ctx, step, statestore.CompleteStep{Token: step.Token, Outcome: outcome}) // it logs its error
	}
}

// call performs a step until the time limit, or a fence of the node that runs it, if that is known. The
// failure is nil if it succeeded.
func (r *Runner) call(
	ctx context.Context, view *statestore.View, step claims.Step, runsOn volume.NodeID,
) (outcome claims.Outcome, failure *claims.Failure) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if runsOn != "" {
		var stopWatching context.CancelFunc
		ctx, stopWatching = untilFenced(ctx, r.Store, view, runsOn)
		defer stopWatching()
	}
	defer func() {
		if value := recover(); value != nil {
			failure = &claims.Failure{Message: "the performer panicked: " + describePanic(value)}
			r.Logger.ErrorContext(ctx, failure.Message, "step", step.String(), "stack", string(debug.Stack()))
		}
	}()
	outcome, err := r.Performer.Perform(ctx, step)
	if err == nil {
		return outcome, unusable(step, outcome.Validate())
	}
	failed := claims.FailureOf(err)
	if ctx.Err() != nil {
		return outcome, r.cutOff(context.Cause(ctx), failed)
	}
	if failed.NoRoom && (step.Token.Kind == claims.Create || step.Token.Kind == claims.TakeSnapshot) {
		failed.Final = true
	}
	return outcome, &failed
}

// cutOff returns the failure of a call whose context ended. That call may have been done, whatever the
// performer makes of it.
func (r *Runner) cutOff(cause error, failure claims.Failure) *claims.Failure {
	failure.Final = false
	failure.NoRoom = false
	var fenced *fencedError
	if errors.As(cause, &fenced) {
		failure.Message = "no answer before " + fenced.Error()
	} else {
		failure.Message = fmt.Sprintf("no answer in %v: %s", r.Timeout, failure.Message)
	}
	return &failure
}

// markMayExist notes, on the failure of a CSI create or a snapshot, that some attempt may have made it. Lack of
// room shows that none did, since the call is idempotent.
func markMayExist(step claims.Step, failure *claims.Failure) {
	if makesStorage(step) && !failure.NoRoom {
		failure.MayExist = true
	}
}

// describePanic gives only the type of a value that the performer chose, which could hold a secret.
func describePanic(value any) string {
	if fault, ok := value.(runtime.Error); ok {
		return fault.Error()
	}
	return fmt.Sprintf("a value of type %T", value)
}

// unusable returns the failure for an outcome that is invalid, or nil for a nil error. It is final
// because the call is idempotent, and would give the same outcome again.
func unusable(step claims.Step, err error) *claims.Failure {
	if err == nil {
		return nil
	}
	failure := &claims.Failure{Message: "the plugin's answer cannot be used: " + err.Error(), Final: true}
	markMayExist(step, failure)
	return failure
}

// fail reports a failure, unless the store has it already.
func (r *Runner) fail(ctx context.Context, j *job, step claims.Step, failure claims.Failure) {
	failure.Message = failure.Message[:min(len(failure.Message), check.MaxMessage)] // all that the store keeps
	if step.Failure.Message != "" && (failure == step.Failure || failure == j.reported) {
		return
	}
	r.Logger.WarnContext(ctx, "step failed", "step", step.String(), "error", failure.Message, "final", failure.Final)
	report := statestore.FailStep{Token: j.token, Failure: failure}
	if failure.Final {
		j.verdict = report
	}
	j.reported = claims.Failure{}
	if r.commit(ctx, step, report) == nil {
		j.reported = failure
	}
}

func (r *Runner) commit(ctx context.Context, step claims.Step, report statestore.Command) error {
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	_, err := r.Commit(limited, report)
	if err != nil && !errors.Is(err, volume.Stale) && ctx.Err() == nil {
		r.Logger.WarnContext(ctx, "report not committed", "step", step.String(), "error", err)
	}
	return err
}
