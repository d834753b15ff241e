package transition_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var (
	nightly       = fixture.Key("nightly")
	deleteNightly = statestore.DeleteSnapshot{Snapshot: nightly}
)

// take returns the command that takes a snapshot of the volume db.
func take(id string) statestore.TakeSnapshot {
	return statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: id, Source: "db"}}
}

func register(id, externalID string) statestore.RegisterSnapshot {
	return statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: id, Plugin: "ebs", ExternalID: externalID}}
}

func password(value string) volume.Secrets { return volume.NewSecrets(pairs{"password": value}) }

// withSnapshot returns withDisk's store, with the ready snapshot nightly of db.
func withSnapshot(t *testing.T) fixture.Store {
	s := withDisk(t)
	s.Do(take("nightly"))
	s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1", Usable: true})
	return s
}

// statusOfNightly is zero if the snapshot has no record.
func statusOfNightly(s fixture.Store) volume.SnapshotStatus {
	snapshot, _ := s.View().Snapshot(nightly)
	return snapshot.Status
}

func TestASnapshotIsCutThenReadyAndOutlivesItsSource(t *testing.T) {
	s := withDisk(t)
	s.Do(writeDB("a", "n1"), take("nightly"), statestore.Release{Alloc: "a"})
	must.EqOp(t, volume.SnapshotPending, statusOfNightly(s).State)
	must.EqOp(t, 10, statusOfNightly(s).Bytes)
	must.StrContains(t, s.Refuses(volume.InUse, deleteDB).Detail, "snapshot nightly is still being made")

	step := s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1", Bytes: 8})
	must.EqOp(t, "vol-db", step.Volume.Status.ExternalID)
	must.EqOp(t, volume.SnapshotCut, statusOfNightly(s).State)
	s.Do(statestore.DeregisterVolume{Volume: fixture.Key("db")})

	failWith(s, "poll-snapshot nightly", claims.Failure{})
	first := s.Complete("poll-snapshot nightly", claims.Outcome{})
	must.EqOp(t, "", statusOfNightly(s).Message)
	must.EqOp(t, first.Token, s.Complete("poll-snapshot nightly", claims.Outcome{Usable: true}).Token)
	must.EqOp(t, volume.SnapshotReady, statusOfNightly(s).State)
	must.EqOp(t, 8, statusOfNightly(s).Bytes)

	s.Do(deleteNightly)
	must.EqOp(t, "snap-1", s.Complete("delete-snapshot nightly", claims.Outcome{}).Snapshot.Status.ExternalID)
	must.EqOp(t, statestore.Consumption{Namespace: "default"}, s.View().Consumption(""))
}

func TestTakingASnapshotNeedsAReadyDiskAndAPluginThatTakesThem(t *testing.T) {
	s := withController(t, capable)
	s.Refuses(volume.NotFound, take("nightly"))
	s.Refuses(volume.Unsupported, statestore.CreateVolume{Spec: fixture.Host("db", "n1", 0)}, take("nightly"))
	s.Do(create("db", 10))
	s.Refuses(volume.VolumeNotReady, take("nightly"))
	finish(s)
	s.Refuses(volume.Exists, take("nightly"), take("nightly"))
	s.Refuses(volume.Unsupported, statestore.RemoveNode{Node: "c"}, take("nightly"))
}

func TestASnapshotMayHaveAVolumesKey(t *testing.T) {
	s := withDisk(t)
	s.Do(take("db"), update(s, "db", doubled))
	s.Steps("take-snapshot db", "expand db")
	must.Len(t, 1, slices.Collect(s.View().StepsOnVolume(fixture.Key("db"))))
}

func TestNoTwoSnapshotsHaveOneExternalID(t *testing.T) {
	s, again := withSnapshot(t), register("again", "snap-1")
	again.Spec.Namespace = "other"
	s.Refuses(volume.Exists, again)

	s.Do(take("weekly"))
	s.Complete("take-snapshot weekly", claims.Outcome{ExternalID: "snap-1", Usable: true})
	must.True(t, s.Steps("take-snapshot weekly")[0].Failure.Final)
	s.Do(statestore.DeleteSnapshot{Snapshot: fixture.Key("weekly")})
	s.Steps()
}

func TestDeletingASnapshotThatMayExistFindsItFirst(t *testing.T) {
	for name, test := range map[string]struct {
		failures []claims.Failure
		steps    []string
	}{
		"under way":          {nil, []string{"take-snapshot nightly", "delete-snapshot nightly"}},
		"timed out, refused": {[]claims.Failure{{}, {Final: true}}, []string{"take-snapshot nightly", "delete-snapshot nightly"}},
		"refused":            {[]claims.Failure{{Final: true}}, nil},
		"timed out, no room": {[]claims.Failure{{}, {NoRoom: true}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := withDisk(t)
			s.Do(take("nightly"))
			for _, failure := range test.failures {
				failWith(s, "take-snapshot nightly", failure)
			}
			s.Do(deleteNightly)
			must.Eq(t, test.steps, finish(s))
			must.Zero(t, statusOfNightly(s).State)
		})
	}
}

func TestDeregisteringASnapshotDoesNotRaceItsPlugin(t *testing.T) {
	s := withDisk(t)
	deregister, abandon := statestore.DeregisterSnapshot{Snapshot: nightly}, statestore.DeregisterSnapshot{Snapshot: nightly, Abandon: true}
	s.Refuses(volume.VolumeNotReady, take("nightly"), deregister)
	s.Refuses(volume.VolumeNotReady, register("nightly", "snap-1"), deleteNightly, deregister)
	s.Do(take("nightly"), abandon, register("nightly", "snap-1"), deregister, deleteDB)
	s.Steps("delete db")
}

func TestAFailedTakeIsTriedAfreshOnlyWhileItsSourceIsThere(t *testing.T) {
	s := withDisk(t)
	s.Do(take("nightly"))
	failWith(s, "take-snapshot nightly", claims.Failure{Final: true})
	must.EqOp(t, volume.SnapshotFailed, statusOfNightly(s).State)
	retry := statestore.RetryStep{Token: s.Steps("take-snapshot nightly")[0].Token}
	deregister := statestore.DeregisterVolume{Volume: fixture.Key("db")}
	anothers := fixture.CSI("db", volume.SingleNodeWriter)
	anothers.Namespace = "other"
	for _, again := range []statestore.Command{retry, statestore.UpdateSnapshot{Snapshot: nightly, Secrets: password("new")}} {
		s.Refuses(volume.VolumeNotReady, deleteDB, again)
		s.Refuses(volume.NotFound, deregister, statestore.RegisterVolume{Spec: anothers}, again)
	}
	s.Do(retry)
	must.EqOp(t, volume.SnapshotPending, statusOfNightly(s).State)
}

func TestASnapshotHasItsSourcesSecretsUntilItIsGivenOthers(t *testing.T) {
	s := withDisk(t)
	s.Do(update(s, "db", func(spec *volume.Spec) { spec.Secrets = password("old") }), take("nightly"))
	s.Do(statestore.UpdateSnapshot{Snapshot: nightly, Labels: pairs{"keep": "week"}})
	old := s.Steps("take-snapshot nightly")[0]
	must.Eq(t, password("old"), old.Snapshot.Spec.Secrets)
	must.Eq(t, pairs{"keep": "week"}, old.Snapshot.Spec.Labels)

	s.Do(statestore.UpdateSnapshot{Snapshot: nightly, Secrets: password("new")})
	s.Refuses(volume.Stale, statestore.FailStep{Token: old.Token, Failure: claims.Failure{Message: "denied", Final: true}})
	must.Eq(t, password("new"), s.Steps("take-snapshot nightly")[0].Snapshot.Spec.Secrets)

	// The call with the old secrets may have made it.
	failWith(s, "take-snapshot nightly", claims.Failure{Final: true})
	s.Do(deleteNightly)
	s.Steps("take-snapshot nightly")
}

func TestACommandForAnEarlierSnapshotIsStale(t *testing.T) {
	s := withSnapshot(t)
	old := statusOfNightly(s).Incarnation
	s.Do(statestore.DeregisterSnapshot{Snapshot: nightly, Incarnation: old}, take("nightly"))
	s.Refuses(volume.Stale, statestore.UpdateSnapshot{Snapshot: nightly, Incarnation: old})
	s.Refuses(volume.Stale, statestore.DeleteSnapshot{Snapshot: nightly, Incarnation: old})
	s.Refuses(volume.Stale, statestore.DeregisterSnapshot{Snapshot: nightly, Incarnation: old, Abandon: true})
}

func TestARestoreHoldsItsSnapshotUntilItIsMade(t *testing.T) {
	s := withSnapshot(t)
	restore := create("copy", 0, restoring("nightly"))
	s.Do(restore)
	must.StrContains(t, s.Refuses(volume.InUse, deleteNightly).Detail, "volume copy is still being made")
	s.Refuses(volume.InUse, statestore.DeregisterSnapshot{Snapshot: nightly, Abandon: true})

	spec := s.Complete("create copy", claims.Outcome{ExternalID: "vol-copy"}).Volume.Spec
	must.EqOp(t, "snap-1", spec.SnapshotID)
	must.EqOp(t, 10, spec.MinBytes)
	s.Do(deleteNightly, statestore.UpdateVolume{Spec: restore.Spec})
	must.Eq(t, spec, s.Volume("copy").Spec)
}

func TestASourceMustBeReadyOfTheSamePluginAndNamespaceAndNoLarger(t *testing.T) {
	s, foreign, otherPlugin := withSnapshot(t), register("foreign", "snap-2"), register("nfs", "snap-3")
	foreign.Spec.Namespace = "other"
	otherPlugin.Spec.Plugin = "nfs"
	s.Do(foreign, otherPlugin, take("weekly"), create("pending", 10))
	for _, test := range []struct {
		template volume.Template
		want     volume.Reason
	}{
		{volume.Template{FromSnapshot: "foreign"}, volume.NotFound},
		{volume.Template{FromSnapshot: "db"}, volume.NotFound},
		{volume.Template{FromVolume: "nightly"}, volume.NotFound},
		{volume.Template{FromSnapshot: "nfs"}, volume.Invalid},
		{volume.Template{FromSnapshot: "nightly", FromVolume: "db"}, volume.Invalid},
		{volume.Template{FromSnapshot: "weekly"}, volume.VolumeNotReady},
		{volume.Template{FromVolume: "pending"}, volume.VolumeNotReady},
		{volume.Template{FromSnapshot: "nightly", MinBytes: 9}, volume.NoCapacity},
		{volume.Template{FromVolume: "db", MaxBytes: 9}, volume.NoCapacity},
	} {
		request := fromTemplate("copy", test.template)
		s.Refuses(test.want, statestore.CreateVolume{Spec: request.TemplateSpec("", "", 0)})
		s.Refuses(test.want, place("a", "n1", request))
		must.SliceEmpty(t, feasible(s, fixture.Alloc("a", request)))
	}
}

func TestASnapshotOfANodeLocalVolumeStaysOnItsNode(t *testing.T) {
	s := withLocalControllers(t)
	s.Do(create("db", 10, requiring("b")))
	finish(s)
	s.Do(take("nightly"))
	must.Eq(t, []volume.NodeID{"n2"}, slices.Collect(s.View().Controllers(s.Steps("take-snapshot nightly")[0].Token)))
	must.True(t, s.View().PluginNeeded("n2", "ebs"))
	s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1", Usable: true})

	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, fixture.Alloc("a", fromTemplate("copy", volume.Template{FromSnapshot: "nightly"}))))
	s.Do(create("copy", 0, restoring("nightly")))
	must.EqOp(t, "n2", s.Volume("copy").Status.Home.Node)
}

func TestACopyOfAWidespreadSourceIsMadeWhereItIsAskedToBe(t *testing.T) {
	s, source := withLocalControllers(t), register("nightly", "snap-1")
	source.Spec.Topology = slices.Concat(fixture.Zone("a"), fixture.Zone("b"))
	s.Edit("n2", func(n *fingerprint.Node) { n.CSIControllers["ebs"] = fingerprint.CSIController{Creates: true} })
	s.Do(source, create("copy", 0, restoring("nightly"), requiring("b")))
	must.EqOp(t, "n2", s.Volume("copy").Status.Home.Node)
}

func TestBadSnapshotsNameTheirFields(t *testing.T) {
	s := withDisk(t)
	must.Eq(t, []string{"ID", "Source", "ExternalID"}, badFields(t, s, statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ExternalID: "snap-1"}}))
	must.Eq(t, []string{"Plugin"}, badFields(t, s, statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: "s", Source: "db", Plugin: "nfs"}}))
	must.Eq(t, []string{"Plugin", "ExternalID", "Bytes"}, badFields(t, s, statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: "s", Bytes: -1}}))
	tooLong := strings.Repeat("x", 1<<20)
	must.Eq(t, []string{"Labels", "Secrets"},
		badFields(t, s, statestore.UpdateSnapshot{Snapshot: nightly, Labels: pairs{"key": tooLong}, Secrets: password(tooLong)}))
	s.Do(take("nightly"))
	must.Eq(t, []string{"Outcome.ExternalID"}, badFields(t, s, statestore.CompleteStep{Token: s.Steps("take-snapshot nightly")[0].Token}))
}
