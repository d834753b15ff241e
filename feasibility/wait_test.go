package feasibility_test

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
