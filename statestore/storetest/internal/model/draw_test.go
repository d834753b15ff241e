package model_test

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
	"github.com/berth/berth/volume"
)

// This file adds to the kit's generators what they leave out: histories that dwell on one part of
// the rules, queues for slots, late repeats, frequent reboots, and input that is wrong in one field.

var anyUint64 = rapid.Uint64()

// below draws evenly from [0, n), and shrinks to 0.
func below(t *rapid.T, n int) int { return int(anyUint64.Draw(t, "choice") % uint64(n)) }

func chance(t *rapid.T, percent int) bool { return below(t, 100) >= 100-percent }

func pick[T any](t *rapid.T, pool []T) T { return pool[below(t, len(pool))] }

// bias lists the commands that one history seldom has, so that the others get further.
type bias []string

func drawBias(t *rapid.T) bias {
	calm := bias{
		"SetNodeStatus", "RemoveNode", "DeleteVolume", "DeregisterVolume", "MoveVolume", "SetTopology",
		"Pin", "Unpin", "UnpinJob", "Disown", "DisownJob", "DismissOrphan", "RecoverVolume",
		"PauseVolume", "Cordon", "SetQuota", "Retire",
	}
	return pick(t, []bias{
		nil,
		append(bias{"CreateVolume", "RegisterVolume", "UpdateVolume", "PutNode"}, calm...),
		append(bias{"Release", "Stop", "Forget", "FenceNode", "PutNode", "RegisterVolume"}, calm...),
		append(bias{"CompleteStep", "UpdateVolume", "CreateVolume", "RegisterVolume"}, calm...),
		append(bias{"Release", "Forget", "FenceNode", "Import", "Mount", "PutNode", "UpdateVolume", "CreateVolume"}, calm...),
		append(bias{"CreateVolume", "RegisterVolume", "Import", "Forget", "FenceNode", "FailStep", "RetryStep"}, calm...),
		{"Place", "Import", "Mount"},
		{"Import", "Mount", "PutNode", "SetNodeStatus", "FenceNode", "RemoveNode", "Pin", "MoveVolume"},
	})
}

func drawCluster(t *rapid.T) []statestore.Command {
	switch below(t, 10) {
	case 8, 9:
		return append(drawFewSlots(t), statestore.SetQuota{Volumes: pick(t, []int{0, 7})})
	case 6, 7:
		return drawCrowdedDisk(t)
	case 4, 5:
		return drawSharedDisks(t)
	}
	return storetest.Cluster().Draw(t, "cluster")
}

// drawCrowdedDisk gives one node whose static volumes share directories.
func drawCrowdedDisk(t *rapid.T) []statestore.Command {
	node := fingerprint.Node{
		ID:          nodeIDs[0],
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{hostPlugins[0]: {}},
		HostVolumes: map[string]fingerprint.HostVolume{},
	}
	for _, name := range hostNames[:2+below(t, 2)] {
		path := pick(t, []string{"/srv/data", "/srv/data/", "/srv/cache", "/volumes/h1"})
		node.HostVolumes[name] = fingerprint.HostVolume{Path: path, ReadOnly: chance(t, 20)}
	}
	return []statestore.Command{statestore.PutNode{Node: node}}
}

// drawSharedDisks gives three nodes, of which two may be one machine, and two volumes that all can attach.
func drawSharedDisks(t *rapid.T) (batch []statestore.Command) {
	controller := fingerprint.CSIController{
		Healthy: true, Creates: true, Attaches: true, AttachesReadOnly: !chance(t, 20), Expands: true, ExpandsOnline: !chance(t, 30),
		Snapshots: true, Modifies: true,
	}
	for i, machine := range []string{"i-n1", pick(t, []string{"i-n2", "i-n1"}), "i-n3"} {
		report := fingerprint.CSINode{Healthy: true, ExternalNodeID: machine, Stages: !chance(t, 20), Expands: true, SingleNodeMultiWriter: true}
		batch = append(batch, statestore.PutNode{Node: fingerprint.Node{
			ID:             nodeIDs[i],
			CSINodes:       map[volume.PluginID]fingerprint.CSINode{csiPlugins[0]: report},
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{csiPlugins[0]: controller},
		}})
	}
	others := []volume.AccessMode{volume.SingleNodeWriter, volume.MultiNodeMultiWriter}
	var last volume.Spec
	for i, mode := range []volume.AccessMode{volume.MultiNodeSingleWriter, pick(t, others)} {
		id := fmt.Sprint("v", i)
		last = volume.Spec{Kind: volume.CSI, ID: id, Plugin: csiPlugins[0], ExternalID: id, Capabilities: []volume.Capability{{Access: mode}}}
		batch = append(batch, statestore.RegisterVolume{Spec: last})
	}
	if chance(t, 50) {
		batch = completeExpand(t, append(batch, growUnderAWriter(last)...))
	}
	return batch
}

// growUnderAWriter imports a writer's mount of a volume, and then grows and modifies that.
func growUnderAWriter(spec volume.Spec) []statestore.Command {
	request := volume.Request{Name: "r1", Kind: volume.CSI, Source: spec.ID, Access: spec.Capabilities[0].Access}
	spec.MinBytes = 1 << 30
	spec.MutableParameters = map[string]string{"iops": "100"}
	return []statestore.Command{
		statestore.Import{
			Alloc: claims.Alloc{ID: "a1", Requests: []volume.Request{request}}, Node: nodeIDs[0],
			Mounts: map[string]claims.Mounted{request.Name: {StagingPath: "/staging", TargetPath: "/allocs/a1"}},
		},
		statestore.UpdateVolume{Spec: spec},
	}
}

// completeExpand adds to a first batch the outcome of any expand that it makes due, which asks for expand-node.
func completeExpand(t *rapid.T, batch []statestore.Command) []statestore.Command {
	staged, err := statestore.New().Stage(batch...)
	must.NoError(t, err)
	for step := range staged.View().Steps() {
		if step.Token.Kind == claims.Expand {
			batch = append(batch, statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{ExpandOnNodes: true}})
		}
	}
	return batch
}

// drawFewSlots gives one node with more volumes than slots, so that claims queue for them.
func drawFewSlots(t *rapid.T) []statestore.Command {
	batch := []statestore.Command{statestore.PutNode{Node: fingerprint.Node{
		ID:             nodeIDs[0],
		HostPlugins:    map[volume.PluginID]fingerprint.HostPlugin{hostPlugins[0]: {Bytes: 3 << 30}},
		CSINodes:       map[volume.PluginID]fingerprint.CSINode{csiPlugins[0]: {Healthy: true, AttachLimit: 2, Stages: true}},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{csiPlugins[0]: {Healthy: true, Attaches: true}},
	}}}
	for _, id := range []string{"v1", "v2", "v3", "v4", "v5", "v6"} {
		mode := pick(t, []volume.AccessMode{volume.SingleNodeWriter, volume.MultiNodeMultiWriter})
		batch = append(batch, statestore.RegisterVolume{Spec: volume.Spec{
			Kind: volume.CSI, ID: id, Plugin: csiPlugins[0], ExternalID: id, Capabilities: []volume.Capability{{Access: mode}},
		}})
	}
	return batch
}

func (m *machine) drawCommand(t *rapid.T, view *statestore.View) statestore.Command {
	switch roll := below(t, 100); {
	case roll >= 96 && len(m.sent) > 0:
		return pick(t, m.sent[max(0, len(m.sent)-20):])
	case roll >= 94:
		node := view.Node(pick(t, nodeIDs[:4]))
		node.Fingerprint.ID = node.ID
		node.Fingerprint.BootID = fmt.Sprint("boot", below(t, 20))
		return statestore.PutNode{Node: node.Fingerprint}
	}
	commands := storetest.Command(view)
	command := commands.Draw(t, "command")
	for tries := 0; tries < 3 && slices.Contains(m.bias, reflect.TypeOf(command).Name()); tries++ {
		command = commands.Draw(t, "command")
	}
	if chance(t, 6) {
		return twist(t, command)
	}
	return command
}

func (m *machine) drawAlloc(t *rapid.T, view *statestore.View) claims.Alloc {
	alloc := storetest.Alloc(view).Draw(t, "alloc")
	if placed := m.twin.Allocs(); len(placed) > 0 && chance(t, 10) {
		alloc = pick(t, placed)
	}
	if chance(t, 8) {
		return twistAlloc(t, alloc)
	}
	return alloc
}

func (m *machine) drawNewHostVolume(t *rapid.T) volume.Spec {
	spec := volume.Spec{
		Kind: volume.Host, ID: pick(t, []string{"h1", "h5", "h6", "h7"}), Name: pick(t, []string{"data", "cache", "data[0]"}),
		Plugin: pick(t, hostPlugins), MinBytes: int64(below(t, 4)) << 30, Pool: pick(t, []string{"", "", "", "default", "fast"}),
	}
	if chance(t, 40) {
		spec.Constraints = []volume.Constraint{drawConstraint(t)}
	}
	return spec
}

func drawConstraint(t *rapid.T) volume.Constraint {
	sides := []string{
		"${meta.tier}", "${attr.kernel.version}", "${attr.plugins.host_volume.lvm.version}", "${node.unique.id}",
		"${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}", "10", "9.5", "gold, iron", "${node.colour}",
	}
	values := []string{"gold", "n2", "9", "1.0.0", ">= 6", "> 1.0.0-rc.1, < 6.1.0", "^n1", "(", "fast, dc1", "iron,gold", "${meta.tier}"}
	operators := []volume.Operator{
		"", "=", "==", "is", "!=", "not", "<", "<=", ">", ">=", "regexp", "version", "semver",
		"set_contains", "set_contains_all", "set_contains_any", "is_set", "is_not_set", "distinct_hosts",
	}
	return volume.Constraint{Attribute: pick(t, sides), Operator: pick(t, operators), Value: pick(t, values)}
}

// twist changes one field of a command, often to what is not allowed.
func twist(t *rapid.T, command statestore.Command) statestore.Command {
	switch c := command.(type) {
	case statestore.Place:
		return statestore.Place{Alloc: twistAlloc(t, c.Alloc), Node: c.Node}
	case statestore.Import:
		return statestore.Import{Alloc: twistAlloc(t, c.Alloc), Node: c.Node, Mounts: c.Mounts}
	case statestore.CreateVolume:
		return statestore.CreateVolume{Spec: twistSpec(t, c.Spec)}
	case statestore.RegisterVolume:
		return statestore.RegisterVolume{Spec: twistSpec(t, c.Spec)}
	case statestore.UpdateVolume:
		c.Spec = twistSpec(t, c.Spec)
		return c
	case statestore.MoveVolume:
		return statestore.MoveVolume{Volume: c.Volume, Node: pick(t, nodeIDs), Path: pick(t, []string{"/mnt/moved", ""})}
	case statestore.CompleteStep:
		return statestore.CompleteStep{Token: c.Token, Outcome: pick(t, []claims.Outcome{
			{}, {Bytes: -1}, {Bytes: 1, Path: "/mnt/elsewhere", ExternalID: "disk1", ExpandOnNodes: true},
		})}
	}
	return command
}

func twistAlloc(t *rapid.T, alloc claims.Alloc) claims.Alloc {
	if len(alloc.Requests) == 0 {
		return alloc
	}
	alloc.Requests = slices.Clone(alloc.Requests)
	r := &alloc.Requests[below(t, len(alloc.Requests))]
	pick(t, []func(){
		func() { slices.Reverse(alloc.Requests) },
		func() { alloc.Requests = []volume.Request{onDemand(t, "r1"), onDemand(t, "r2"), onDemand(t, "r3")} },
		func() { r.ReadOnly = !r.ReadOnly },
		func() { r.Sticky = !r.Sticky },
		func() { r.PerAlloc = !r.PerAlloc },
		func() { r.Access = volume.AccessMode(below(t, 8)) },
		func() { r.Kind = volume.Host + volume.CSI - r.Kind },
		func() { r.Scratch = !r.Scratch },
		func() { r.Name = "r1" },
		func() { alloc.Job = "" },
		func() { alloc.Index++ },
		func() { alloc.Namespace = "prod" },
	})()
	return alloc
}

// onDemand draws a request that vies with its like for a host plugin's names and bytes.
func onDemand(t *rapid.T, name string) volume.Request {
	return volume.Request{
		Name: name, Kind: volume.Host, Source: pick(t, []string{"wal", "tmp", "spool", "data"}), Sticky: chance(t, 30),
		Template: &volume.Template{Plugin: hostPlugins[0], MinBytes: int64(below(t, 4)) << 30},
	}
}

func twistSpec(t *rapid.T, spec volume.Spec) volume.Spec {
	pick(t, []func(){
		func() { spec.Kind = volume.Host + volume.CSI - spec.Kind },
		func() { spec.Plugin = pick(t, []volume.PluginID{"", "nfs", "lvm"}) },
		func() { spec.Node = pick(t, nodeIDs) },
		func() { spec.Node, spec.Path, spec.Bytes, spec.ExternalID = "", "", 0, "" },
		func() { spec.Kind = 0 },
		func() { spec.Topology = volume.Topology{{"zone": "a", "Zone": "a"}} },
		func() { spec.SnapshotID = "snap2" },
		func() { spec.FromVolume = "db" },
		func() { spec.MutableParameters = map[string]string{"iops": "9"} },
		func() { spec.FSType = "xfs" },
		func() { spec.Context = map[string]string{"tier": "gold"} },
		func() { spec.MinBytes, spec.MaxBytes = int64(below(t, 3))<<30, int64(below(t, 3))<<30 },
		func() { spec.Capabilities = []volume.Capability{{Access: volume.AccessMode(below(t, 8))}} },
		func() { spec.Constraints = []volume.Constraint{drawConstraint(t)} },
	})()
	return spec
}
