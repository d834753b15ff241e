package statestore_test

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// These are the values that the golden files hold. Each field differs from its neighbours, so that
// a swap is noticed; they need not be valid. They never change: a new field or command gets a new
// value and a new file.

func literalSpec() volume.Spec {
	return volume.Spec{
		Kind: volume.CSI, Namespace: "prod", ID: "db", Name: "database", Plugin: "ebs",
		Capabilities: []volume.Capability{{Access: volume.MultiNodeSingleWriter, Attachment: volume.BlockDevice}, {Access: volume.SingleNodeWriter}},
		MinBytes:     1 << 30, MaxBytes: 1 << 40, Bytes: 1 << 35,
		Parameters: map[string]string{"tier": "gold", "iops": "3000"},
		Node:       "n1", Pool: "fast", Path: "/srv/db",
		Constraints: []volume.Constraint{{Attribute: "${meta.tier}", Operator: volume.OpNotEqual, Value: "iron"}},
		ExternalID:  "vol-1", SnapshotID: "snap-1", CloneID: "vol-0", FSType: "ext4",
		Context:    map[string]string{"array": "east"},
		Topology:   volume.Topology{{"zone": "a", "rack": "1"}, {"zone": "b"}},
		Preferred:  volume.Topology{{"zone": "b"}},
		MountFlags: volume.NewMountFlags("noatime", "ro"),
		Secrets:    volume.NewSecrets(map[string]string{"password": "made up"}),
	}
}

func literalNode() fingerprint.Node {
	return fingerprint.Node{
		ID: "n1", Name: "host-1", Pool: "fast", Datacenter: "dc1", Class: "large", BootID: "boot-1",
		Attributes:  map[string]string{"kernel.version": "6.1.0"},
		Meta:        map[string]string{"tier": "gold", "empty": ""},
		HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data", ID: "h1"}, "certs": {Path: "/etc/ssl", ReadOnly: true}},
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "1.2.3", Bytes: 1 << 33}, "blank": {}},
		CSINodes: map[volume.PluginID]fingerprint.CSINode{
			"healthy":    {Healthy: true, ExternalNodeID: "i-1", AttachLimit: 28, Topology: volume.Segments{"zone": "a"}},
			"stages":     {Stages: true},
			"expands":    {Expands: true},
			"shares":     {SingleNodeMultiWriter: true},
			"controlled": {HasController: true},
		},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{
			"healthy":   {Healthy: true},
			"creates":   {Creates: true},
			"attaches":  {Attaches: true},
			"read-only": {AttachesReadOnly: true},
			"lists":     {Lists: true},
			"expands":   {Expands: true},
			"online":    {ExpandsOnline: true},
			"clones":    {Clones: true},
			"snapshots": {Snapshots: true},
		},
	}
}

func literalAlloc() claims.Alloc {
	template := &volume.Template{
		Plugin: "lvm", ID: "made", Pool: "fast", SnapshotID: "snap-2", CloneID: "vol-2", FSType: "xfs",
		Capabilities: []volume.Capability{{Access: volume.SingleNodeMultiWriter}},
		MinBytes:     100, MaxBytes: 200,
		Parameters:  map[string]string{"group": "vg0"},
		Constraints: []volume.Constraint{{Attribute: "${node.class}", Value: "large"}},
		MountFlags:  volume.NewMountFlags("nodev"),
		Secrets:     volume.NewSecrets(map[string]string{"key": "made up"}),
	}
	return claims.Alloc{ID: "a1", Namespace: "prod", Job: "web", Group: "app", Index: 3, Requests: []volume.Request{
		{Name: "r1", Kind: volume.CSI, Source: "db", Access: volume.MultiNodeReaderOnly, Attachment: volume.BlockDevice, ReadOnly: true},
		{Name: "r2", Kind: volume.Host, Source: "data", PerAlloc: true, Template: template},
		{Name: "r3", Kind: volume.Host, Source: "cache", Sticky: true, Template: &volume.Template{}},
	}}
}

func literalCommands() []statestore.Command {
	key := volume.Key{Namespace: "prod", ID: "db"}
	replica := claims.Replica{Namespace: "prod", Job: "web", Group: "app", Index: 3}
	token := claims.Token{Kind: claims.Stage, Volume: key, Serial: 300}
	return []statestore.Command{
		statestore.PutNode{Node: literalNode()},
		statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Draining},
		statestore.RemoveNode{Node: "n2"},
		statestore.FenceNode{Node: "n3", Epoch: 1 << 63},
		statestore.UnfenceNode{Node: "n4"},
		statestore.CreateVolume{Spec: literalSpec()},
		statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "h1", MinBytes: -1}},
		statestore.UpdateVolume{},
		statestore.SetTopology{Volume: key, Topology: volume.Topology{{"zone": "c"}, nil}},
		statestore.MoveVolume{Volume: key, Node: "n5", Path: "/moved"},
		statestore.DeleteVolume{Volume: key, Force: true},
		statestore.DeregisterVolume{Volume: key, Force: true},
		statestore.Place{Alloc: literalAlloc(), Node: "n6"},
		statestore.Import{Alloc: claims.Alloc{ID: "a2"}, Node: "n7", Mounts: map[string]claims.Mounted{
			"r1": {StagingPath: "/staging", TargetPath: "/target", PublishContext: map[string]string{"device": "/dev/xvdb"}},
		}},
		statestore.Mount{Alloc: "a3"},
		statestore.Stop{Alloc: "a4"},
		statestore.Release{Alloc: "a5"},
		statestore.Forget{Alloc: "a6"},
		statestore.Pin{Pin: claims.Pin{Replica: replica, Request: "r3", Volume: volume.Ref{Key: key, Node: "n8", Name: "data"}}},
		statestore.Unpin{Replica: replica},
		statestore.UnpinJob{Namespace: "prod", Job: "web"},
		statestore.CompleteStep{Token: token, Outcome: claims.Outcome{
			Bytes: 4096, Path: "/staging", ExternalID: "vol-3", Context: map[string]string{"array": "west"},
			Topology: volume.Topology{{"zone": "d"}}, PublishContext: map[string]string{"device": "/dev/xvdc"}, ExpandOnNodes: true,
		}},
		statestore.FailStep{Token: token, Failure: claims.Failure{Message: "disk on fire", Final: true}},
		statestore.RetryStep{Token: token},
	}
}

// literalSteps is by file name.
func literalSteps() map[string]claims.Step {
	status := volume.Status{
		State: volume.Deleting, Origin: volume.Registered, Incarnation: 77, Bytes: 1 << 31, Adopted: true,
		Message: "busy", Path: "/srv/real", ExternalID: "vol-4",
		Context: map[string]string{"array": "north"}, Topology: volume.Topology{{"zone": "e"}},
	}
	return map[string]claims.Step{
		"literal-publish": {
			Token:   claims.Token{Kind: claims.Publish, Volume: volume.Key{Namespace: "prod", ID: "db"}, Serial: 301},
			Volume:  volume.Volume{Spec: literalSpec(), Status: status},
			Failure: claims.Failure{Message: "timed out"},
			Node:    "n1", ExternalNodeID: "i-1", StagingPath: "/staging", TargetPath: "/target", Alloc: "a1", Request: "r1",
			Capability:     volume.Capability{Access: volume.MultiNodeReaderOnly, Attachment: volume.BlockDevice},
			PublishContext: map[string]string{"device": "/dev/xvdb"},
			ReadOnly:       true, Stages: true,
		},
		"literal-detach": {Token: claims.Token{Kind: claims.Detach}, Stages: true, Fenced: true},
	}
}
