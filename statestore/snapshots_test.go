package statestore_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func startWaits(t *testing.T, s fixture.Store) (cut, ready fixture.Waiter) {
	s.Do(takeOfDB("nightly"))
	key := volume.Key{ID: "nightly"}
	cut = fixture.Start(t, func(ctx context.Context) (volume.Snapshot, error) { return s.WaitSnapshotCut(ctx, key) })
	ready = fixture.Start(t, func(ctx context.Context) (volume.Snapshot, error) { return s.WaitSnapshotReady(ctx, key) })
	return cut, ready
}

func TestTheWaitsForASnapshotEndOneAfterTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withControlledDisk(t)
		cut, ready := startWaits(t, s)
		s.Fail("take-snapshot nightly", "busy", false)
		cut.StillWaits()
		s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1"})
		must.NoError(t, cut.Returned())
		ready.StillWaits()
		s.Complete("poll-snapshot nightly", claims.Outcome{Usable: true})
		must.NoError(t, ready.Returned())
	})
}

func TestTheWaitsForASnapshotEndWhenItCanNeverBeReady(t *testing.T) {
	for message, end := range map[string]func(fixture.Store){
		"volume-not-ready: snapshot nightly is failed: denied": func(s fixture.Store) { s.Fail("take-snapshot nightly", "denied", true) },
		"volume-not-ready: snapshot nightly is deleting":       func(s fixture.Store) { s.Do(statestore.DeleteSnapshot{Snapshot: nightly}) },
		"not-found: snapshot nightly does not exist": func(s fixture.Store) {
			s.Do(statestore.DeregisterSnapshot{Snapshot: nightly, Abandon: true})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := withControlledDisk(t)
			cut, ready := startWaits(t, s)
			end(s)
			must.EqError(t, cut.Returned(), message)
			must.EqError(t, ready.Returned(), message)
		})
	}
}

func TestAWaitForASnapshotThatIsGivenUpSaysWhatWasWrong(t *testing.T) {
	s := withControlledDisk(t)
	s.Do(takeOfDB("nightly"))
	s.Fail("take-snapshot nightly", "busy", false)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.WaitSnapshotReady(ctx, nightly)
	must.ErrorIs(t, err, context.Canceled)
	must.ErrorContains(t, err, "busy")
}

func TestSnapshotsAreListedByFilter(t *testing.T) {
	s, weekly := withControlledDisk(t), takeOfDB("weekly")
	weekly.Spec.Labels = map[string]string{"keep": "year"}
	s.Do(weekly, takeOfDB("nightly"),
		statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: "old", Plugin: "nfs", ExternalID: "snap-1"}},
		statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{Namespace: "default2", ID: "theirs", Plugin: "nfs", ExternalID: "snap-2"}})
	for filter, want := range map[statestore.SnapshotFilter][]string{
		{}:                                   {"nightly", "old", "weekly"},
		{Namespace: "default2"}:              {"theirs"},
		{AllNamespaces: true, Plugin: "nfs"}: {"old", "theirs"},
		{Source: "db"}:                       {"nightly", "weekly"},
		{State: volume.SnapshotReady}:        {"old"},
		{Label: volume.Label{Key: "keep", Value: "year"}}: {"weekly"},
	} {
		var got []string
		for snapshot := range s.View().Snapshots(filter) {
			got = append(got, snapshot.Spec.ID)
		}
		must.Eq(t, want, got, must.Sprintf("%+v", filter))
	}
}

func TestASnapshotSharesNothingWithItsCallers(t *testing.T) {
	s, take := withControlledDisk(t), takeOfDB("nightly")
	take.Spec.Labels = map[string]string{"keep": "week"}
	take.Spec.Parameters = map[string]string{"tier": "cold"}
	s.Do(take)
	read, _ := s.View().Snapshot(nightly)
	for _, spec := range []volume.SnapshotSpec{take.Spec, read.Spec, s.Steps("take-snapshot nightly")[0].Snapshot.Spec} {
		clear(spec.Labels)
		clear(spec.Parameters)
	}
	read, _ = s.View().Snapshot(nightly)
	must.MapLen(t, 1, read.Spec.Labels)
	must.MapLen(t, 1, read.Spec.Parameters)
}
