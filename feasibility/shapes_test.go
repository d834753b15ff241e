package feasibility_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestAVolumeWithManyTopologyEntries(t *testing.T) {
	s, present := withFleet(t, 700, 350)
	wide := fixture.CSI("wide", volume.MultiNodeMultiWriter)
	for zone := 0; zone < 400; zone += 3 {
		wide.Topology = append(wide.Topology, volume.Segments{"ZONE": fmt.Sprint(zone)}, volume.Segments{"zone": fmt.Sprint(zone + 1), "rack": "none"})
	}
	s.Do(statestore.RegisterVolume{Spec: wide})
	var want []volume.NodeID
	for _, i := range present {
		if i%350%3 == 0 {
			want = append(want, nodeID(i))
		}
	}
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", fixture.UseCSI("wide", volume.MultiNodeMultiWriter)))
	must.Eq(t, want, slices.Sorted(match.Nodes()))
	must.StrHasSuffix(t, "ZONE=3 or rack=none,zone=4 or 264 other places)", match.Explain().Error())
}

func TestManyTopologyKeysInAnotherLetterCase(t *testing.T) {
	lower, upper := volume.Segments{}, volume.Segments{}
	for i := range 20 {
		key := fmt.Sprint("key-", i)
		lower[key] = fmt.Sprint(i)
		upper[strings.ToUpper(key)] = fmt.Sprint(i)
	}
	must.True(t, upper.Contains(lower))
	must.True(t, volume.Topology{{"key-1": "2"}, {"other": ""}, lower}.Reaches(upper))
	must.False(t, volume.Topology{{"key-1": "2"}, {"other": ""}}.Reaches(upper))
}

func TestAnAllocThatNeedsManySlots(t *testing.T) {
	const needed = 19
	s := fixture.NewStore(t)
	var requests []volume.Request
	for i := range needed {
		s.Do(statestore.RegisterVolume{Spec: fixture.CSI(fmt.Sprint("v", i), volume.SingleNodeWriter)})
		requests = append(requests, fixture.UseCSI(fmt.Sprint("v", i), volume.SingleNodeWriter))
	}
	for limit := 1; limit <= needed+1; limit++ {
		node := fixture.Node(nodeID(limit), "a")
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: int64(limit)}
		s.Do(statestore.PutNode{Node: node})
	}
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", requests...))
	must.Eq(t, []volume.NodeID{nodeID(needed), nodeID(needed + 1)}, slices.Sorted(match.Nodes()))
}

func TestConstraintsThatOnlyTogetherPassANodesBudget(t *testing.T) {
	long := fixture.Node("long", "a")
	long.Meta["zone"] = strings.Repeat("a", 20_000)
	s := fixture.NewStore(t, fixture.Node("short", "a"), long)
	nodesFor := func(constraints int) []volume.NodeID {
		request := fixture.UseHost("data")
		constraint := volume.Constraint{Attribute: "${meta.zone}", Operator: volume.OpRegexp, Value: "^a"}
		request.Template = &volume.Template{Plugin: "mkdir", Constraints: slices.Repeat([]volume.Constraint{constraint}, constraints)}
		return slices.Sorted(feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", request)).Nodes())
	}
	must.Eq(t, []volume.NodeID{"long", "short"}, nodesFor(1))
	must.Eq(t, []volume.NodeID{"short"}, nodesFor(10))
}
