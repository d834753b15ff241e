package placement_test

import (
	"errors"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// withUnevenNodes returns a store with n1 at 70 bytes free, and n2, n3 and n4 at 100. n2 has an empty volume.
func withUnevenNodes(t *testing.T) fixture.Store {
	s := fixture.NewStore(t, fixture.Node("n4", "b"), fixture.Node("n3", "b"), fixture.Node("n2", "a"), fixture.Node("n1", "a"))
	s.Do(statestore.CreateVolume{Spec: fixture.Host("big", "n1", 30)}, statestore.CreateVolume{Spec: fixture.Host("empty", "n2", 0)})
	return s
}

func TestStrategies(t *testing.T) {
	s := withUnevenNodes(t)
	chosen := func(bytes int64, strategy placement.Strategy) volume.NodeID {
		node, err := placement.Choose(s.View(), fixture.Host("data", "", bytes), strategy)
		must.NoError(t, err)
		return node
	}
	must.EqOp(t, "n3", chosen(70, nil))
	must.EqOp(t, "n1", chosen(70, placement.BinPack))
	must.EqOp(t, "n2", chosen(71, placement.BinPack))
	must.EqOp(t, "n1", chosen(0, func(placement.Candidate, placement.Candidate) int { return 0 }))

	s.Edit("n1", func(n *fingerprint.Node) { n.HostPlugins["mkdir"] = fingerprint.HostPlugin{Version: "1"} })
	must.EqOp(t, "n1", chosen(70, placement.Spread))
}

func TestCandidates(t *testing.T) {
	view, spec := withUnevenNodes(t).View(), fixture.Host("", "n1", 0)
	spec.Name = "data"
	candidates, err := placement.Candidates(view, spec)
	must.NoError(t, err)
	must.Eq(t, []placement.Candidate{{Node: "n1", FreeBytes: 70, Volumes: 1}}, candidates)

	_, err = placement.Candidates(view, volume.Spec{Kind: volume.Host})
	must.Eq(t, []string{"Name", "Plugin"}, fixture.BadFields(t, err))
	_, err = placement.Choose(view, fixture.CSI("db", volume.SingleNodeWriter), nil)
	must.ErrorContains(t, err, "Kind must be host")
}

func TestNoNodeCountsEachReason(t *testing.T) {
	s, spec := withUnevenNodes(t), fixture.Host("empty", "", 80)
	spec.ID, spec.Constraints = "second", []volume.Constraint{{Attribute: "${meta.zone}", Value: "a"}}
	s.Do(statestore.PutNode{Node: fingerprint.Node{ID: "bare"}}, statestore.PutNode{Node: fixture.Node("n5", "a")}, statestore.FenceNode{Node: "n5"})
	_, err := placement.Choose(s.View(), spec, nil)
	must.ErrorIs(t, err, volume.NoNode)
	var none *placement.NoNodeError
	must.True(t, errors.As(err, &none))
	must.EqOp(t, 2, none.Counts[volume.ConstraintFailed])
	must.EqError(t, err, "no-node: volume second: nodes ruled out: 1 for node-not-ready, 1 for name-taken, 2 for constraint, 1 for plugin-missing, 1 for capacity")

	_, err = placement.Choose(statestore.New().View(), spec, nil)
	must.ErrorContains(t, err, "there are no nodes")
}

func TestNoNodeNamesACordonAndItsWayOut(t *testing.T) {
	s, spec := fixture.NewStore(t, fixture.Node("n1", "a")), fixture.Host("data", "", 0)
	s.Do(statestore.Cordon{Plugin: "mkdir"})
	_, err := placement.Choose(s.View(), spec, nil)
	must.ErrorContains(t, err, "the plugin is cordoned there: uncordon it")

	s.Do(statestore.Uncordon{Plugin: "mkdir"})
	_, err = placement.Choose(s.View(), spec, nil)
	must.NoError(t, err)
}
