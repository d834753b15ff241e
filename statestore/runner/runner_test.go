package runner_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func slowly(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	time.Sleep(time.Second)
	return succeed(ctx, step)
}

func TestWholeCycle(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(createCSI("db", "a"))
		r.start(succeed)
		r.apply(mount("web", "db", "n1")...)
		must.True(t, r.Store.View().CanStart("web"))
		r.apply(statestore.Release{Alloc: "web"})
		r.apply(statestore.DeleteVolume{Volume: volume.Key{ID: "db"}})
		r.pass(time.Hour)
		must.Eq(t, []string{
			"create db", "attach db on n1", "stage db on n1", "publish db on n1 for web",
			"unpublish db on n1 for web", "unstage db on n1", "detach db on n1", "delete db",
		}, r.called())
		must.Eq(t, 8, r.committed())
		r.stop()
		must.Eq(t, "", r.log.String())
	})
}

func TestBadFields(t *testing.T) {
	err := runner.Runner{Concurrency: -1, PerNode: -1, PerController: -1, Timeout: -1, MinBackoff: 2, MaxBackoff: 1}.Run(t.Context())
	var refusal *volume.Refusal
	must.True(t, errors.As(err, &refusal))
	var fields []string
	for _, bad := range refusal.Fields {
		fields = append(fields, bad.Path)
	}
	must.Eq(t, []string{"Store", "Commit", "Performer", "Concurrency", "PerNode", "PerController", "Timeout", "MaxBackoff"}, fields)
}

func TestQueuedStepIsCheckedBeforeItsCall(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Concurrency = 1
		r.apply(createHost("first", "n0"), createHost("dropped", "n1"), createHost("refused", "n2"))
		r.start(slowly)
		r.apply(
			statestore.FailStep{Token: r.due()[2].Token, Failure: claims.Failure{Message: "no", Final: true}},
			statestore.DeregisterVolume{Volume: volume.Key{ID: "dropped"}},
		)
		r.pass(time.Hour)
		must.Eq(t, []string{"create first on n0"}, r.called())
	})
}

func TestUndoWaitsForTheCallInFlight(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(registerCSI("db", "a"))
		r.start(slowly)
		r.apply(mount("web", "db", "n1")...)
		r.apply(statestore.Release{Alloc: "web"})
		must.Eq(t, []string{"attach db on n1"}, r.called())
		r.pass(time.Hour)
		must.Eq(t, []string{"attach db on n1", "detach db on n1"}, r.called())
		must.Eq(t, 1, r.committed())
	})
}

func TestStopWaitsForCallsAndReportsNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Concurrency = 1
		r.apply(createHost("running", "n0"), createHost("queued", "n1"))
		returned := false
		r.start(func(ctx context.Context, _ claims.Step) (claims.Outcome, error) {
			<-ctx.Done()
			time.Sleep(time.Second)
			returned = true
			return claims.Outcome{}, &claims.Failure{Message: "cancelled", Final: true}
		})
		r.stop()
		must.True(t, returned)
		r.pass(time.Hour)
		must.Len(t, 1, r.called())
		must.Zero(t, r.committed())

		r.start(succeed)
		must.SliceEmpty(t, r.due())
	})
}

func TestNoRetryAfterStop(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(createHost("v", "n0"))
		r.start(failWith(errors.New("busy")))
		r.stop()
		r.pass(time.Hour)
		must.Len(t, 1, r.called())
	})
}

func TestRestoreBringsStepsBack(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(createHost("old", "n0"))
		snapshot := r.save()
		r.start(succeed)
		r.apply(createHost("later", "n0"))
		must.SliceEmpty(t, r.due())

		must.NoError(t, r.Store.Restore(snapshot))
		r.apply(createHost("new", "n0"))
		must.SliceEmpty(t, r.due())
		must.Eq(t, []string{"create later on n0", "create new on n0", "create old on n0", "create old on n0"}, slices.Sorted(slices.Values(r.called())))
	})
}

func TestCallFromBeforeARestoreCompletesNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(registerCSI("db", "a"))
		snapshot := r.save()
		r.start(slowly)
		r.apply(mount("web", "db", "n1")...)
		token := r.due()[0].Token

		must.NoError(t, r.Store.Restore(snapshot))
		r.apply(mount("web", "db", "n2")...)
		must.Eq(t, token, r.due()[0].Token)
		must.Eq(t, []string{"attach db on n1"}, r.called())
		r.pass(time.Hour)
		must.Eq(t, []string{"attach db on n1", "attach db on n2", "stage db on n2", "publish db on n2 for web"}, r.called())
	})
}
