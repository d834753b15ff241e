package statestore_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestAWideTopologyReachesTheSameNodesAndStaysOutOfSteps(t *testing.T) {
	s := fixture.NewStore(t)
	wide := fixture.CSI("wide", volume.MultiNodeMultiWriter)
	for i := range 200 {
		wide.Topology = append(wide.Topology, volume.Segments{"ZONE": fmt.Sprint("z", i)})
	}
	s.Do(statestore.PutNode{Node: fixture.Node("inside", "z150")}, statestore.PutNode{Node: fixture.Node("outside", "z200")},
		statestore.RegisterVolume{Spec: wide})
	use := volume.Request{Name: "r", Kind: volume.CSI, Source: "wide", Access: volume.MultiNodeMultiWriter}

	_, err := s.Apply(statestore.Place{Alloc: fixture.Alloc("a", use), Node: "outside"})
	must.ErrorIs(t, err, volume.OutsideTopology)
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", use), Node: "inside"}, statestore.Mount{Alloc: "a"})
	steps := slices.Collect(s.View().Steps())
	must.Len(t, 1, steps)
	must.Eq(t, volume.Topology{{"ZONE": "z150"}}, steps[0].Volume.Status.Topology)
	must.Len(t, 200, s.Volume("wide").Status.Topology)

	wide.Topology[0] = volume.Segments{"zone": "z200"}
	s.Do(statestore.SetTopology{Volume: wide.Key(), Topology: wide.Topology})
	s.Do(statestore.Place{Alloc: fixture.Alloc("b", use), Node: "outside"})
	must.True(t, s.View().CanStart("b"))
}
