package feasibility_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func waitFor(t *testing.T, s fixture.Store, alloc claims.Alloc) fixture.Waiter {
	return fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return feasibility.Wait(ctx, s.Store, alloc) })
}

func TestWaitOutlastsOneObstacleAfterAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := fixture.Node("n1", "a")
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: 1}
		s := fixture.NewStore(t)
		w := waitFor(t, s, fixture.Alloc("a", useDB))
		for _, batch := range [][]statestore.Command{
			{statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)}},
			{statestore.PutNode{Node: node}, statestore.Place{Alloc: fixture.Alloc("old", useDB), Node: "n1"}},
			{statestore.Release{Alloc: "old"}, statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Draining}},
			{statestore.RegisterVolume{Spec: fixture.CSI("zonal", volume.MultiNodeMultiWriter)}, statestore.Import{Alloc: fixture.Alloc("web", useZonal), Node: "n1"}},
			{statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Ready}},
		} {
			s.Do(batch...)
			w.StillWaits()
		}
		s.Do(statestore.Stop{Alloc: "web"})
		must.NoError(t, w.Returned())
	})
}

func TestWaitRefusesAnInvalidAllocAndEndsWithItsContext(t *testing.T) {
	s := fixture.NewStore(t)
	_, err := feasibility.Wait(t.Context(), s.Store, claims.Alloc{})
	must.ErrorIs(t, err, volume.Invalid)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = feasibility.Wait(ctx, s.Store, fixture.Alloc("a"))
	must.ErrorIs(t, err, context.Canceled)
}

func TestWaitWakesForEachThingThatHoldsATemplateBack(t *testing.T) {
	request := fixture.UseHost("data")
	request.Sticky = true
	request.Template = &volume.Template{Plugin: "mkdir", Constraints: []volume.Constraint{{Attribute: "${meta.zone}", Value: "a"}}}
	alloc := fixture.Alloc("a", request)
	withOrphan := fixture.Node("n2", "b")
	withOrphan.HostVolumes["data"] = fingerprint.HostVolume{ID: "lost", Path: "/lost"}
	for _, c := range []struct {
		obstacle []statestore.Command
		removal  statestore.Command
		says     string
	}{
		{[]statestore.Command{statestore.PutNode{Node: fixture.Node("n1", "b")}}, statestore.PutNode{Node: fixture.Node("n1", "a")}, "the node fails"},
		{
			[]statestore.Command{statestore.PutNode{Node: withOrphan}},
			statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "lost", Name: "renamed", Node: "n2", Path: "/lost"}},
			"reports an orphan",
		},
		{
			[]statestore.Command{
				statestore.CreateVolume{Spec: fixture.Host("other", "n1", 0)},
				statestore.Pin{Pin: claims.Pin{Replica: alloc.Replica(), Request: "r0", Volume: volume.Ref{Key: fixture.Key("other")}}},
			},
			statestore.Unpin{Replica: alloc.Replica()}, "unpin the replica to start without it",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := fixture.NewStore(t, fixture.Node("n1", "a"))
			s.Do(c.obstacle...)
			must.ErrorContains(t, feasibility.NewPlan(s.View()).Match(alloc).Check("n1"), c.says)
			w := waitFor(t, s, alloc)
			s.Do(c.removal)
			must.NoError(t, w.Returned())
		})
	}
}

func TestWaitWakesWhenAnOrphanWithItsTemplatesIDGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := fixture.Node("n1", "a")
		node.HostVolumes["other"] = fingerprint.HostVolume{ID: "wanted", Namespace: "theirs", Path: "/other"}
		request := fixture.UseHost("data")
		request.Template = &volume.Template{Plugin: "mkdir", ID: "wanted"}
		s := fixture.NewStore(t, node)
		w := waitFor(t, s, fixture.Alloc("a", request))
		s.Do(statestore.PutNode{Node: fixture.Node("n1", "a")})
		must.NoError(t, w.Returned())
	})
}

func TestACommitThatFreesNothingWakesNoWaiter(t *testing.T) {
	full := func(id volume.NodeID, healthy bool) statestore.PutNode {
		node := fixture.Node(id, "a")
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: healthy, AttachLimit: 1}
		node.HostVolumes["data"] = fingerprint.HostVolume{Path: "/data"}
		return statestore.PutNode{Node: node}
	}
	write := fixture.UseHost("data")
	write.Access = volume.SingleNodeSingleWriter
	read := volume.Request{Kind: volume.Host, Source: "data", ReadOnly: true}
	for _, request := range []volume.Request{useDB, write} {
		synctest.Test(t, func(t *testing.T) {
			s := fixture.NewStore(t)
			s.Do(full("n1", true),
				statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)},
				statestore.RegisterVolume{Spec: fixture.CSI("zonal", volume.MultiNodeMultiWriter)},
				statestore.Place{Alloc: fixture.Alloc("holder", useZonal, write), Node: "n1"})
			looks := 0
			fixture.Start(t, func(ctx context.Context) (*state.State, error) {
				return (*head.Head)(s.Store).Wait(ctx, func(now *state.State) []state.Topic {
					looks++
					var matcher admit.Matcher
					matcher.Init(now, fixture.Alloc("waiter", request))
					return matcher.Topics()
				})
			})
			for _, command := range []statestore.Command{
				full("n1", false), full("n1", true),
				statestore.Place{Alloc: fixture.Alloc("reader", read, useZonal), Node: "n1"}, statestore.Release{Alloc: "reader"},
				statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Draining}, statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Ready},
			} {
				s.Do(command)
				synctest.Wait()
			}
			must.Eq(t, 1, looks)
			s.Do(statestore.Stop{Alloc: "holder"})
			synctest.Wait()
			must.Eq(t, 2, looks)
		})
	}
}
