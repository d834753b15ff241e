package statestore_test

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// These are the values of the commands and fields that format 1 did not have. They never change either.

func lifeSpec() volume.Spec {
	return volume.Spec{
		Kind: volume.CSI, ID: "db", FromSnapshot: "nightly", FromVolume: "original",
		Labels: map[string]string{"team": "shop"}, MutableParameters: map[string]string{"iops": "9000"},
	}
}

func lifeSnapshotSpec() volume.SnapshotSpec {
	return volume.SnapshotSpec{
		Namespace: "prod", ID: "nightly", Source: "db", Plugin: "ebs", ExternalID: "snap-1", Bytes: 1 << 34,
		Parameters: map[string]string{"tier": "cold"}, Labels: map[string]string{"keep": "week"},
		Secrets: volume.NewSecrets(map[string]string{"password": "made up"}), Topology: volume.Topology{{"region": "east"}},
	}
}

func lifeNode() fingerprint.Node {
	return fingerprint.Node{
		ID:          "n1",
		HostVolumes: map[string]fingerprint.HostVolume{"data": {ID: "h1", Namespace: "prod", Incarnation: 41, Problem: "gone"}},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{
			"modifies": {Modifies: true}, "lists": {ListsSnapshots: true}, "reports": {ReportsCapacity: true},
		},
	}
}

func lifeAlloc() claims.Alloc {
	template := &volume.Template{
		FromSnapshot: "weekly", FromVolume: "other", Topology: volume.Topology{{"zone": "a"}}, Preferred: volume.Topology{{"zone": "b"}},
		Labels: map[string]string{"team": "bank"}, MutableParameters: map[string]string{"iops": "100"},
	}
	return claims.Alloc{ID: "a1", Requests: []volume.Request{
		{Name: "r1", Scratch: true, Template: template},
		{Name: "r2", Template: &volume.Template{Reclaim: true}},
	}}
}

// widenedCommands are commands of format 1, with the fields that they have gained.
func widenedCommands() []statestore.Command {
	key, epoch := volume.Key{Namespace: "prod", ID: "db"}, uint64(2)
	return []statestore.Command{
		statestore.PutNode{Node: lifeNode()},
		statestore.FenceNode{Node: "n1", Epoch: 1, Off: true},
		statestore.UnfenceNode{Node: "n2", Epoch: &epoch},
		statestore.UpdateVolume{Spec: lifeSpec(), Incarnation: 3, ClearSecrets: true},
		statestore.UpdateVolume{ClearMountFlags: true},
		statestore.UpdateVolume{ClearContext: true},
		statestore.SetTopology{Volume: key, Incarnation: 4},
		statestore.MoveVolume{Volume: key, Incarnation: 5, Number: 6},
		statestore.DeleteVolume{Volume: key, Incarnation: 7, WhenIdle: true},
		statestore.DeregisterVolume{Volume: key, Incarnation: 8, Abandon: true},
		statestore.Place{Alloc: lifeAlloc(), Node: "n3"},
		statestore.Pin{Pin: claims.Pin{Request: "r1"}, Incarnation: 9},
		statestore.CompleteStep{Outcome: claims.Outcome{OnlyOnNodes: true, Warning: "unconfirmed"}},
		statestore.CompleteStep{Outcome: claims.Outcome{Usable: true}},
		statestore.FailStep{Token: claims.Token{Kind: claims.Modify}, Failure: claims.Failure{Slow: true}},
		statestore.FailStep{Token: claims.Token{Kind: claims.TakeSnapshot}, Failure: claims.Failure{NoRoom: true}},
		statestore.FailStep{Token: claims.Token{Kind: claims.PollSnapshot}, Failure: claims.Failure{MayExist: true}},
		statestore.FailStep{Token: claims.Token{Kind: claims.DeleteSnapshot}, Failure: claims.Failure{InUse: true}},
	}
}

func lifeCommands() []statestore.Command {
	key := volume.Key{Namespace: "prod", ID: "db"}
	place, parameters := volume.Segments{"zone": "a"}, map[string]string{"tier": "gold"}
	return append(widenedCommands(),
		statestore.DismissOrphan{Node: "n4", Name: "data", ID: "h2"},
		statestore.Disown{Volume: volume.Ref{Key: key, Node: "n5", Name: "logs"}, Incarnation: 10},
		statestore.DisownJob{Namespace: "prod", Job: "web"},
		statestore.RecoverVolume{Volume: key, Incarnation: 11, AcceptLoss: true},
		statestore.Remount{Node: "n6", Plugin: "fuse"},
		statestore.PauseVolume{Volume: key, Incarnation: 12},
		statestore.ResumeVolume{Volume: key, Incarnation: 13},
		statestore.Retire{Namespace: "prod", Job: "web", Group: "app", FirstIndex: 14},
		statestore.GrowJob{Namespace: "prod", Job: "web", Group: "app", Request: "r1", MinBytes: 15, MaxBytes: 16},
		statestore.SetClock{Now: 1 << 40},
		statestore.Cordon{Plugin: "lvm", Node: "n7"},
		statestore.Uncordon{Plugin: "zfs", Node: "n8"},
		statestore.SetQuota{Namespace: "prod", Volumes: 17, Bytes: 18},
		statestore.ReportPool{Plugin: "ebs", Pool: fingerprint.StoragePool{Place: place, Parameters: parameters, FreeBytes: 19, LargestVolume: 20}, AsOf: 21},
		statestore.RemovePool{Plugin: "ebs", Place: place, Parameters: parameters},
		statestore.TakeSnapshot{Spec: lifeSnapshotSpec()},
		statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: "old"}},
		statestore.UpdateSnapshot{Snapshot: key, Incarnation: 22, Labels: parameters, Secrets: lifeSnapshotSpec().Secrets},
		statestore.DeleteSnapshot{Snapshot: key, Incarnation: 23},
		statestore.DeregisterSnapshot{Snapshot: key, Incarnation: 24, Abandon: true},
	)
}

// lifeSteps is by file name.
func lifeSteps() map[string]claims.Step {
	status := volume.Status{
		Paused: true, Reclaim: true, LastUsed: 1 << 41, Moves: 25, MutableParameters: map[string]string{"iops": "3000"},
		Owner: volume.Replica{Namespace: "prod", Job: "web", Group: "app", Index: 26}, OwnerRequest: "r1",
		Home: volume.Home{Node: "n1", Segments: volume.Segments{"host": "one"}},
	}
	snapshot := &volume.Snapshot{Spec: lifeSnapshotSpec(), Status: volume.SnapshotStatus{
		State: volume.SnapshotCut, Origin: volume.Created, Incarnation: 27, Message: "busy", ExternalID: "snap-2", SourceExternalID: "vol-1",
		Bytes: 28, Topology: volume.Topology{{"host": "two"}}, Home: volume.Home{Node: "n2", Segments: volume.Segments{"host": "three"}}, Added: 1 << 42,
	}}
	return map[string]claims.Step{
		"life-modify": {
			Token: claims.Token{Kind: claims.Modify, Serial: 29}, Volume: volume.Volume{Spec: lifeSpec(), Status: status},
			DueSince: 1 << 43, Allowed: volume.Topology{{"zone": "c"}}, AcceptLoss: true, ShortPaths: true,
		},
		"life-poll": {
			Token: claims.Token{Kind: claims.PollSnapshot, Serial: 30}, Snapshot: snapshot,
			Volume: volume.Volume{Status: volume.Status{DeleteWhenIdle: true, Reclaim: true}}, NodeOff: true, ShortPaths: true,
		},
		"life-create": {Token: claims.Token{Kind: claims.Create}, Volume: volume.Volume{Status: volume.Status{DigestFirst: true}}},
	}
}
