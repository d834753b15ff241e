package runner_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func snapshotOfDB(id string) statestore.Command {
	return statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: id, Source: "db"}}
}

func deleteSnapshot(id string) statestore.Command {
	return statestore.DeleteSnapshot{Snapshot: volume.Key{ID: id}}
}

func (r *rig) snapshot(id string) volume.SnapshotStatus {
	snapshot, found := r.Store.View().Snapshot(volume.Key{ID: id})
	must.True(r.t, found)
	return snapshot.Status
}

// only gives one kind of step a behaviour, and has the others succeed. No snapshot becomes usable.
func only(kind claims.StepKind, behave runner.PerformerFunc) runner.PerformerFunc {
	return func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
		if step.Token.Kind == kind {
			return behave(ctx, step)
		}
		return succeed(ctx, step)
	}
}

func TestSnapshotIsPolledAtABackoffAndWithoutCommits(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.MinBackoff, r.MaxBackoff = time.Second, time.Minute
		start := time.Now()
		r.start(only(claims.PollSnapshot, func(context.Context, claims.Step) (claims.Outcome, error) {
			age := time.Since(start)
			if age > time.Hour && age < 2*time.Hour {
				return claims.Outcome{}, errors.New("throttled")
			}
			return claims.Outcome{Usable: age > 3*time.Hour, Bytes: 7}, nil
		}))
		r.apply(registerCSI("db", "a"), snapshotOfDB("nightly"))
		r.pass(time.Hour)
		must.Eq(t, volume.SnapshotCut, r.snapshot("nightly").State)
		must.Between(t, 60, len(r.called()), 130)
		must.Eq(t, 1, r.committed())
		r.pass(time.Hour - time.Second)
		must.Eq(t, "throttled", r.snapshot("nightly").Message)
		r.pass(time.Hour)
		must.Eq(t, "", r.snapshot("nightly").Message)
		must.Eq(t, 3, r.committed())
		r.pass(2 * time.Minute)
		must.Eq(t, volume.SnapshotReady, r.snapshot("nightly").State)
		must.Eq(t, 7, r.snapshot("nightly").Bytes)
		must.SliceEmpty(t, r.due())
	})
}

func TestTakingASnapshotTakesTurnsWithItsSourceAlone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		cut := make(chan struct{})
		r.start(only(claims.TakeSnapshot, func(_ context.Context, step claims.Step) (claims.Outcome, error) {
			<-cut
			return claims.Outcome{ExternalID: step.Token.Volume.ID, Usable: true}, nil
		}))
		r.apply(registerCSI("db", "a"), snapshotOfDB("first"), snapshotOfDB("second"))
		r.apply(mount("web", "db", "n1")...)
		r.apply(createCSI("first", "a")) // a volume, with the key of a snapshot
		must.Eq(t, []string{"take-snapshot first", "create first"}, r.called())
		close(cut)
		r.pass(0)
		must.SliceEmpty(t, r.due())
	})
}

// A poll that overtook the deletion would take the snapshot again.
func TestDeletingASnapshotWaitsForItsPollAndHoldsUpNoVolume(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Timeout = time.Minute
		r.start(func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
			if kind := step.Token.Kind; kind == claims.PollSnapshot || kind == claims.DeleteSnapshot {
				return hang(ctx, step)
			}
			return succeed(ctx, step)
		})
		r.apply(registerCSI("db", "a"), snapshotOfDB("nightly"))
		r.apply(deleteSnapshot("nightly"))
		must.Eq(t, []string{"take-snapshot nightly", "poll-snapshot nightly"}, r.called())
		r.pass(time.Minute)
		r.apply(mount("web", "db", "n1")...)
		must.Eq(t, "delete-snapshot nightly", r.called()[2])
		must.True(t, r.Store.View().CanStart("web"))
	})
}

func TestSnapshotThatMayExistIsNotForgotten(t *testing.T) {
	refuse := failWith(&claims.Failure{Message: "no", Final: true})
	noID := func(context.Context, claims.Step) (claims.Outcome, error) { return claims.Outcome{}, nil }
	for name, test := range map[string]struct {
		perform         runner.PerformerFunc
		inherited, kept bool
	}{
		"refused at once":                 {perform: refuse},
		"due before the run":              {perform: refuse, inherited: true, kept: true},
		"due before the run, and no room": {perform: failWith(&claims.Failure{Message: "full", NoRoom: true}), inherited: true},
		"taken with no ID":                {perform: noID, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				if !test.inherited {
					r.start(test.perform)
				}
				r.apply(registerCSI("db", "a"), snapshotOfDB("nightly"))
				if test.inherited {
					r.start(test.perform)
				}
				must.Eq(t, volume.SnapshotFailed, r.snapshot("nightly").State)
				r.apply(deleteSnapshot("nightly"))
				_, kept := r.Store.View().Snapshot(volume.Key{ID: "nightly"})
				must.Eq(t, test.kept, kept)
			})
		})
	}
}

func TestRouterSendsASnapshotsStepsHomeAfterItsSourceHasGone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(localNode("m0"), localNode("m1"))
		f := r.startRouter()
		r.apply(createLocal("db", "m1"))
		r.apply(snapshotOfDB("nightly"))
		r.apply(statestore.DeleteVolume{Volume: volume.Key{ID: "db"}})
		r.pass(time.Minute)
		r.apply(deleteSnapshot("nightly"))
		must.SliceEmpty(t, r.due())
		must.Eq(t, []volume.NodeID{"m1"}, f.route())
	})
}

func TestRouterTellsASnapshotFromAVolumeWithItsKey(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		f.set("n0", dropConnection)
		r.apply(registerCSI("db", "a"), snapshotOfDB("twin"))
		f.set("n0", refuseConnection)
		r.apply(createCSI("twin", "a"))
		r.pass(30 * time.Second)
		must.Len(t, 1, r.due())
		must.StrContains(t, r.snapshot("twin").Message, "may still be running an earlier call")
		r.pass(time.Minute)
		must.Eq(t, volume.SnapshotCut, r.snapshot("twin").State)
	})
}
