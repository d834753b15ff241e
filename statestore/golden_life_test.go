package statestore_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// addLifeRows gives an empty store the kinds of row, and the facts in rows, that format 1 did not have. It
// also removes a row of each kind that addEveryRow does not. The golden files named life-* come from it.
func addLifeRows(s fixture.Store) {
	addControlledDisk(s)
	addLimits(s)
	addSnapshots(s)

	restore := fixture.UseCSI("copy", volume.SingleNodeWriter)
	restore.PerAlloc = true
	restore.Template = &volume.Template{Plugin: "ebs", FromSnapshot: "nightly", Reclaim: true, Labels: map[string]string{"team": "shop"}}
	scratch := volume.Request{Kind: volume.Host, Scratch: true, Template: &volume.Template{Plugin: "mkdir", ID: "tmp"}}
	s.Do(at(3), statestore.Place{Alloc: fixture.Alloc("a", scratch, restore), Node: "n1"})
	s.Do(statestore.CompleteStep{Token: newestToken(s), Outcome: claims.Outcome{ExternalID: "vol-copy", Bytes: 12, Warning: "unconfirmed"}})

	s.Do(statestore.CreateVolume{Spec: volume.CSISpec("huge", "ebs", volume.SingleNodeWriter, 50)})
	s.Do(statestore.FailStep{Token: newestToken(s), Failure: claims.Failure{Message: "full", NoRoom: true}},
		statestore.CreateVolume{Spec: volume.CSISpec("steered", "ebs", volume.SingleNodeWriter, 7)})
	s.Do(statestore.FailStep{Token: newestToken(s), Failure: claims.Failure{Message: "timed out", Slow: true}})

	db := s.Volume("db").Spec
	db.MinBytes = 20
	db.MutableParameters = map[string]string{"iops": "100"}
	s.Do(at(4), statestore.UpdateVolume{Spec: db}, statestore.PauseVolume{Volume: db.Key()})

	s.Report("n1", "static", false)
	s.Report("n1", "orphan", true)
	sticky := fixture.UseHost("static")
	sticky.Sticky = true
	s.Do(statestore.Place{Alloc: fixture.Alloc("b", sticky), Node: "n1"}, statestore.Release{Alloc: "b"},
		statestore.DismissOrphan{Node: "n1", Name: "orphan"}, statestore.FenceNode{Node: "n2"}, statestore.UnfenceNode{Node: "n2"})
}

func addLimits(s fixture.Store) {
	pool := func(zone string) statestore.ReportPool {
		return statestore.ReportPool{Plugin: "ebs", Pool: fingerprint.StoragePool{Place: fixture.Zone(zone)[0], FreeBytes: 90, LargestVolume: 60}, AsOf: 1}
	}
	s.Do(pool("a"), pool("b"), statestore.Cordon{Plugin: "lvm"}, statestore.Cordon{Plugin: "zfs", Node: "n1"}, statestore.Cordon{Plugin: "ebs"},
		statestore.SetQuota{Volumes: 9, Bytes: 900}, statestore.SetQuota{Namespace: "prod", Volumes: 1})
	s.Do(statestore.RemovePool{Plugin: "ebs", Place: fixture.Zone("b")[0]}, statestore.Uncordon{Plugin: "ebs"}, statestore.SetQuota{Namespace: "prod"})
}

func addSnapshots(s fixture.Store) {
	take := takeOfDB("nightly")
	take.Spec.Secrets = volume.NewSecrets(map[string]string{"key": "value"})
	s.Do(at(1), take)
	s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1", Usable: true, Topology: fixture.Zone("a")})
	s.Do(at(2), takeOfDB("abandoned"), takeOfDB("in-doubt"))
	s.Do(statestore.FailStep{Token: newestToken(s), Failure: claims.Failure{Message: "timed out"}},
		statestore.DeregisterSnapshot{Snapshot: fixture.Key("abandoned"), Abandon: true})
}

// describeLife is describe for what a view of format 1 could not hold.
func describeLife(t testing.TB, view *statestore.View) []byte {
	text, err := json.MarshalIndent(map[string]any{
		"snapshots": slices.Collect(view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true})),
		"cordons":   slices.Collect(view.Cordons()), "quotas": slices.Collect(view.Quotas()), "pools": slices.Collect(view.Pools()),
		"consumptions": slices.Collect(view.Consumptions()), "totals": view.Totals(), "orphans": slices.Collect(view.Orphans()),
		"owned by b": slices.Collect(view.OwnedByJob("", "b")), "b has ended": view.Ended("b"),
	}, "", " ")
	must.NoError(t, err)
	return slices.Concat(describe(t, view), []byte("\n"), text)
}

func TestFormat2LifeCommandsAndSteps(t *testing.T) {
	stored := golden(t, "v2/life-commands")
	identical(t, lifeCommands(), decodeCommands(t, stored))
	must.Eq(t, stored, encodeCommands(t, lifeCommands()...))
	for name, step := range lifeSteps() {
		identical(t, step, decodeStep(t, golden(t, "v2/"+name)))
		must.Eq(t, golden(t, "v2/"+name), statestore.EncodeStep(step))
	}
}

func TestFormat2LifeSnapshot(t *testing.T) {
	restored := restoreGolden(t, "v2/life-snapshot")
	must.EqOp(t, string(golden(t, "v2/life-snapshot.txt")), string(describeLife(t, restored.View())))
	must.Eq(t, golden(t, "v2/life-snapshot"), restored.Snapshot())
	snapshot, _ := restored.View().Snapshot(nightly)
	must.EqOp(t, "value", snapshot.Spec.Secrets.Reveal()["key"])

	// What a row holds and no query shows still takes effect.
	restored.Do(statestore.DeleteSnapshot{Snapshot: fixture.Key("in-doubt")})
	restored.Do(statestore.FailStep{Token: newestToken(restored), Failure: claims.Failure{Message: "denied", Final: true}})
	_, mayExist := restored.View().Snapshot(fixture.Key("in-doubt"))
	must.True(t, mayExist)
}

func TestLifeRowsReadAsTheQueriesAnswer(t *testing.T) {
	view := restoreGolden(t, "v2/life-snapshot").View()
	identical(t, slices.Collect(view.Snapshots(statestore.SnapshotFilter{})), readAll(t, view, statestore.SnapshotRow, statestore.Row.Snapshot))
	identical(t, slices.Collect(view.Cordons()), readAll(t, view, statestore.CordonRow, statestore.Row.Cordon))
	identical(t, slices.Collect(view.Quotas()), readAll(t, view, statestore.QuotaRow, statestore.Row.Quota))
	pools := slices.Collect(view.Pools())
	must.EqOp(t, 12+7, pools[0].Reserved)
	pools[0].Reserved = 0 // which follows from other rows
	identical(t, pools, readAll(t, view, statestore.PoolRow, statestore.Row.Pool))
}
