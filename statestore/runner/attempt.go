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
	step, wanted := j.current(r.Store)
	if !wanted || ctx.Err() != nil {
		return
	}
	if j.verdict == nil {
		outcome, failure := r.call(ctx, step)
		if step, wanted = j.current(r.Store); !wanted || ctx.Err() != nil {
			return
		}
		if failure != nil {
			r.fail(ctx, j, step, *failure)
			return
		}
		j.verdict = statestore.CompleteStep{Token: j.token, Outcome: outcome}
	}
	if err := r.commit(ctx, step, j.verdict); errors.Is(err, volume.Invalid) {
		r.fail(ctx, j, step, *unusable(err))
	}
}

// call performs a step within the time limit. The failure is nil if it succeeded.
func (r *Runner) call(ctx context.Context, step claims.Step) (outcome claims.Outcome, failure *claims.Failure) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			failure = &claims.Failure{Message: "the performer panicked: " + describePanic(value)}
			r.Logger.ErrorContext(ctx, failure.Message, "step", step.String(), "stack", string(debug.Stack()))
		}
	}()
	outcome, err := r.Performer.Perform(ctx, step)
	if err == nil {
		return outcome, unusable(outcome.Validate())
	}
	failed := claims.FailureOf(err)
	if ctx.Err() != nil {
		// A call that was cut off may have been done, whatever the performer makes of it.
		failed = claims.Failure{Message: fmt.Sprintf("no answer in %v: %s", r.Timeout, failed.Message)}
	}
	return outcome, &failed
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
func unusable(err error) *claims.Failure {
	if err == nil {
		return nil
	}
	return &claims.Failure{Message: "the plugin's answer cannot be used: " + err.Error(), Final: true}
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
