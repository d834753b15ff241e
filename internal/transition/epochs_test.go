package transition_test

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// comeAndGo returns the commands by which new nodes are fenced, unfenced and removed.
func comeAndGo(nodes int) (batch []statestore.Command) {
	for i := range nodes {
		id := volume.NodeID("passing-" + strconv.Itoa(i))
		batch = append(batch, statestore.PutNode{Node: fingerprint.Node{ID: id}},
			statestore.FenceNode{Node: id}, statestore.UnfenceNode{Node: id}, statestore.RemoveNode{Node: id})
	}
	return batch
}

// withAnEpochDropped returns a store in which n1 has departed at epoch 1, followed by so many that its row is gone.
func withAnEpochDropped(t *testing.T) fixture.Store {
	s := withNodes(t)
	s.Do(statestore.FenceNode{Node: "n1"}, statestore.UnfenceNode{Node: "n1"}, statestore.RemoveNode{Node: "n1"})
	s.Do(comeAndGo(check.MaxDeparted)...)
	return s
}

func TestALateFenceIsStaleEvenOnceItsNodesRowIsGone(t *testing.T) {
	s := fixture.NewStore(t)
	must.NoError(t, s.Restore(bytes.NewReader(withAnEpochDropped(t).Snapshot())))
	must.Len(t, check.MaxDeparted+1, slices.Collect(s.View().Nodes()))
	must.EqOp(t, 1, s.View().Node("n1").Epoch)
	late := statestore.FenceNode{Node: "n1"}
	s.Refuses(volume.Stale, late)
	s.Refuses(volume.Stale, statestore.PutNode{Node: fixture.Node("n1", "a")}, late)
	s.Do(statestore.FenceNode{Node: "n1", Epoch: 1})
}

func TestRemovingANodeLeavesItsEpochAsItWas(t *testing.T) {
	s := withAnEpochDropped(t)
	s.Do(statestore.RemoveNode{Node: "n2"})
	s.Do(statestore.FenceNode{Node: "n2", Epoch: 0})

	rows := len(slices.Collect(s.View().Nodes()))
	s.Do(statestore.PutNode{Node: fixture.Node("n3", "a")}, statestore.RemoveNode{Node: "n3"})
	must.Len(t, rows, slices.Collect(s.View().Nodes()))
}

func TestTheFirstRulesKeepEveryEpoch(t *testing.T) {
	s := fixture.NewStore(t)
	s.Do(append(comeAndGo(check.MaxDeparted+2), statestore.Format1{})...)
	must.Len(t, check.MaxDeparted+2, slices.Collect(s.View().Nodes()))
	s.Do(statestore.FenceNode{Node: "n1"}, statestore.UnfenceNode{Node: "n1"})
	must.Len(t, check.MaxDeparted, slices.Collect(s.View().Nodes()))
}
