package statestore_test

import (
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// A batch skips some changes of status, and one command at a time skips none.
func TestABatchOfStatusesEndsAsItsCommandsWouldInTurn(t *testing.T) {
	statuses := []fingerprint.Status{fingerprint.Ready, fingerprint.Draining, fingerprint.Down}
	nodes := []volume.NodeID{"n1", "n2"}
	rapid.Check(t, func(rt *rapid.T) {
		together, inTurn := withWaitingClaims(t, nodes), withWaitingClaims(t, nodes)
		var batch []statestore.Command
		for range rapid.IntRange(1, 12).Draw(rt, "commands") {
			set := statestore.SetNodeStatus{Node: rapid.SampledFrom(nodes).Draw(rt, "node"), Status: rapid.SampledFrom(statuses).Draw(rt, "status")}
			batch = append(batch, set)
			inTurn.Do(set)
		}
		together.Do(batch...)
		for _, node := range nodes {
			must.Eq(rt, inTurn.View().Node(node), together.View().Node(node))
			must.Eq(rt, inTurn.Volume("data-"+string(node)).Status, together.Volume("data-"+string(node)).Status)
			must.EqOp(rt, inTurn.View().CanStart("new-"+volume.AllocID(node)), together.View().CanStart("new-"+volume.AllocID(node)))
		}
	})
}

// withWaitingClaims returns a store whose nodes are down, each with a claim that waits only for that to end.
func withWaitingClaims(t *testing.T, nodes []volume.NodeID) fixture.Store {
	s := fixture.NewStore(t)
	for _, node := range nodes {
		name, old := "data-"+string(node), "old-"+string(node)
		s.Do(statestore.PutNode{Node: fixture.Node(node, "a")})
		s.CreateHost(fixture.Host(name, node, 0))
		request := fixture.UseHost(name)
		request.Sticky = true // so that it asks for one writer
		first := fixture.Alloc(volume.AllocID(old), request)
		second := first
		second.ID = "new-" + volume.AllocID(node)
		s.Do(
			statestore.Place{Alloc: first, Node: node}, statestore.Stop{Alloc: volume.AllocID(old)},
			statestore.Place{Alloc: second, Node: node},
			statestore.SetNodeStatus{Node: node, Status: fingerprint.Down}, statestore.Release{Alloc: volume.AllocID(old)},
		)
		must.False(t, s.View().CanStart("new-"+volume.AllocID(node)))
	}
	return s
}
