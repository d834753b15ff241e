package transition_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// obstacle is something that keeps an alloc off n1, the only node of a store that has the volumes db and dir.
type obstacle struct {
	requests    []volume.Request
	raise, lift func(fixture.Store)
}

func commit(batch ...statestore.Command) func(fixture.Store) {
	return func(s fixture.Store) { s.Do(batch...) }
}

func requests(all ...volume.Request) []volume.Request { return all }

func pauseObstacles() map[string]obstacle {
	dir := fixture.Key("dir")
	useDB, useDir := requests(fixture.UseCSI("db", volume.SingleNodeWriter)), requests(fixture.UseHost("dir"))
	return map[string]obstacle{
		"a disk's pause":      {useDB, commit(pauseDB), commit(resumeDB)},
		"a directory's pause": {useDir, commit(statestore.PauseVolume{Volume: dir}), commit(statestore.ResumeVolume{Volume: dir})},
		"a deletion when idle": {
			useDir,
			commit(place("b", "n1", useDir...), statestore.DeleteVolume{Volume: dir, WhenIdle: true}),
			commit(statestore.ResumeVolume{Volume: dir}),
		},
		"a scratch disk's ID":      {requests(scratchDisk("db")), commit(deleteDB), func(s fixture.Store) { finish(s) }},
		"a scratch directory's ID": {requests(scratchDirectory("db")), commit(deleteDB), func(s fixture.Store) { finish(s) }},
	}
}

func limitObstacles() map[string]obstacle {
	disk, dir := requests(diskOf("new", 10)), requests(directoryOf("new", 10))
	ofPlugin, ofNode := statestore.Cordon{Plugin: "ebs"}, statestore.Cordon{Plugin: "mkdir", Node: "n1"}
	poolWith := func(free int64) func(fixture.Store) { return func(s fixture.Store) { s.Do(poolOf(s, "a", free)) } }
	return map[string]obstacle{
		"a plugin's cordon":      {disk, commit(ofPlugin), commit(statestore.Uncordon(ofPlugin))},
		"a node's cordon":        {dir, commit(ofNode), commit(statestore.Uncordon(ofNode))},
		"a quota that is raised": {dir, commit(statestore.SetQuota{Volumes: 2}), commit(statestore.SetQuota{Volumes: 3})},
		"a quota, and a volume":  {dir, commit(statestore.SetQuota{Volumes: 2}), commit(statestore.DeregisterVolume{Volume: fixture.Key("db")})},
		"a quota, and a snapshot": {
			disk,
			commit(take("nightly"), statestore.SetQuota{Bytes: 20}),
			commit(statestore.DeregisterSnapshot{Snapshot: nightly, Abandon: true}),
		},
		"a pool that gains room": {disk, poolWith(9), poolWith(10)},
		"a pool that is removed": {disk, poolWith(9), commit(statestore.RemovePool{Plugin: "ebs", Place: fixture.Zone("a")[0]})},
		"a pool's reservation": {
			disk,
			func(s fixture.Store) { s.Do(poolOf(s, "a", 10), create("logs", 10)) },
			func(s fixture.Store) { failWith(s, "create logs", claims.Failure{Final: true}) },
		},
	}
}

func sourceObstacles() map[string]obstacle {
	restore := requests(fromTemplate("new", volume.Template{FromSnapshot: "nightly"}))
	cut := func(s fixture.Store) {
		s.Do(take("nightly"))
		s.Complete("take-snapshot nightly", claims.Outcome{ExternalID: "snap-1"})
	}
	usable := func(s fixture.Store) { s.Complete("poll-snapshot nightly", claims.Outcome{Usable: true}) }
	modifies := func(able bool) func(fixture.Store) {
		return func(s fixture.Store) {
			s.Edit("c", func(n *fingerprint.Node) {
				n.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Creates: true, Modifies: able}
			})
		}
	}
	return map[string]obstacle{
		"a snapshot that is absent":  {restore, commit(), commit(register("nightly", "snap-1"))},
		"a snapshot that is cut":     {restore, cut, usable},
		"a snapshot, by external ID": {requests(fromTemplate("new", volume.Template{SnapshotID: "snap-1"})), cut, usable},
		"a volume to copy": {
			requests(fromTemplate("new", volume.Template{FromVolume: "logs"})),
			commit(create("logs", 10)),
			func(s fixture.Store) { finish(s) },
		},
		"a plugin that cannot modify": {
			requests(fromTemplate("new", volume.Template{MutableParameters: pairs{"iops": "100"}})), modifies(false), modifies(true),
		},
	}
}

func reportObstacles() map[string]obstacle {
	reporting := func(name string, r fingerprint.HostVolume) func(fixture.Store) {
		return func(s fixture.Store) { report(s, name, r) }
	}
	soleReader := volume.Request{Kind: volume.Host, Source: "data", Access: volume.SingleNodeSingleWriter, ReadOnly: true}
	return map[string]obstacle{
		"an orphan with its ID, under another name": {
			requests(scratchDirectory("tmp")),
			reporting("old", fingerprint.HostVolume{ID: "tmp", Incarnation: 7}),
			reporting("old", fingerprint.HostVolume{ID: "other"}),
		},
		"two of its volumes at one path": {
			requests(soleReader, fixture.UseHost("cache")),
			func(s fixture.Store) {
				report(s, "cache", fingerprint.HostVolume{Path: "/d"})
				report(s, "data", fingerprint.HostVolume{Path: "/d", ReadOnly: true})
			},
			reporting("data", fingerprint.HostVolume{Path: "/e", ReadOnly: true}),
		},
	}
}

func TestAWaitForANodeEndsWhenItsObstacleIsLifted(t *testing.T) {
	for _, obstacles := range []map[string]obstacle{pauseObstacles(), limitObstacles(), sourceObstacles(), reportObstacles()} {
		for name, o := range obstacles {
			t.Run(name, func(t *testing.T) { synctest.Test(t, o.check) })
		}
	}
}

func (o obstacle) check(t *testing.T) {
	s := withDisk(t)
	s.Do(statestore.RemoveNode{Node: "n2"})
	s.CreateHost(fixture.Host("dir", "n1", 0))
	o.raise(s)
	waiter := fixture.Start(t, func(ctx context.Context) (*statestore.View, error) {
		return feasibility.Wait(ctx, s.Store, fixture.Alloc("a", o.requests...))
	})
	o.lift(s)
	must.NoError(t, waiter.Returned())
}
