package feasibility_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func nodeID(i int) volume.NodeID { return volume.NodeID(fmt.Sprintf("n%04d", i)) }

// withFleet returns a store whose nodes fill several pages of the index, with gaps where some have
// left. Node i is in zone i%zones, and every fifth has the static volume data.
func withFleet(t *testing.T, size, zones int) (s fixture.Store, present []int) {
	s = fixture.NewStore(t)
	var puts, removals []statestore.Command
	for i := range size {
		node := fixture.Node(nodeID(i), fmt.Sprint(i%zones))
		if i%5 == 0 {
			node.HostVolumes["data"] = fingerprint.HostVolume{Path: "/data"}
		}
		if puts = append(puts, statestore.PutNode{Node: node}); i%11 == 1 || i/100 == 1 {
			removals = append(removals, statestore.RemoveNode{Node: node.ID})
		} else {
			present = append(present, i)
		}
	}
	zonal := fixture.CSI("zonal", volume.MultiNodeMultiWriter)
	zonal.Topology = volume.Topology{{"zone": "0"}, {"zone": "2"}, {"zone": "nowhere"}}
	s.Do(append(append(puts, removals...), statestore.RegisterVolume{Spec: zonal}, statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)})...)
	return s, present
}

var (
	useZonal = fixture.UseCSI("zonal", volume.MultiNodeMultiWriter)
	useDB    = fixture.UseCSI("db", volume.SingleNodeWriter)
)

func TestEveryWayOfAskingAgreesOnALargeFleet(t *testing.T) {
	for _, zones := range []int{3, 2200} {
		s, present := withFleet(t, 2200, zones)
		for _, c := range []struct {
			alloc claims.Alloc
			fits  func(i int) bool
		}{
			{fixture.Alloc("none"), func(int) bool { return true }},
			{fixture.Alloc("csi", useZonal), func(i int) bool { return i%zones == 0 || i%zones == 2 }},
			{fixture.Alloc("host", fixture.UseHost("data")), func(i int) bool { return i%5 == 0 }},
			{fixture.Alloc("both", fixture.UseHost("data"), useZonal, useDB), func(i int) bool { return i%5 == 0 && (i%zones == 0 || i%zones == 2) }},
			{fixture.Alloc("missing", useDB, fixture.UseHost("logs")), func(int) bool { return false }},
		} {
			match := feasibility.NewPlan(s.View()).Match(c.alloc)
			var want []volume.NodeID
			for _, i := range present {
				if must.EqOp(t, c.fits(i), match.Fits(nodeID(i))); c.fits(i) {
					want = append(want, nodeID(i))
				}
			}
			for seed := range uint64(20) {
				must.True(t, slices.Equal(want, slices.Sorted(feasibility.NewPlan(s.View()).Seed(seed).Match(c.alloc).Nodes())))
			}
			must.EqOp(t, len(want), match.Explain().Feasible)
			must.EqOp(t, len(present), match.Explain().Nodes)
			must.False(t, match.Fits(nodeID(1)))
		}
	}
}

func TestTheOrderIsFixedByTheSeedAndVariesWithIt(t *testing.T) {
	s, _ := withFleet(t, 400, 3)
	order := func(seed uint64, id volume.AllocID) []volume.NodeID {
		return slices.Collect(feasibility.NewPlan(s.View()).Seed(seed).Match(fixture.Alloc(id, useDB)).Nodes())
	}
	bySeed, byAlloc := map[volume.NodeID]bool{}, map[volume.NodeID]bool{}
	for i := range uint64(20) {
		must.Eq(t, order(i, "a"), order(i, "a"))
		bySeed[order(i, "a")[0]], byAlloc[order(0, volume.AllocID(fmt.Sprint("a", i)))[0]] = true, true
	}
	must.Greater(t, 15, len(bySeed))
	must.Greater(t, 15, len(byAlloc))
}

func TestAskingAboutANodeAllocatesNothing(t *testing.T) {
	s, present := withFleet(t, 400, 3)
	match, id := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", useZonal, fixture.UseHost("data"))), nodeID(present[7])
	must.Zero(t, testing.AllocsPerRun(10, func() {
		for range match.Nodes() {
			match.Fits(id)
		}
	}))
}

func TestAMatchSeesItsPlanAsItIsNow(t *testing.T) {
	s, _ := withFleet(t, 400, 3)
	plan := feasibility.NewPlan(s.View())
	match, yielded := plan.Match(fixture.Alloc("a", useDB)), 0
	for node := range match.Nodes() {
		yielded++
		must.NoError(t, plan.Place(fixture.Alloc("rival", useDB), node))
	}
	must.One(t, yielded)
	must.ErrorIs(t, match.Check(nodeID(0)), volume.InUse)
	must.False(t, match.WouldWait(nodeID(0)))

	fork := plan.Fork()
	must.NoError(t, plan.Stop("rival"))
	must.True(t, match.WouldWait(nodeID(0)))
	must.False(t, plan.Match(fixture.Alloc("b", useZonal)).WouldWait(nodeID(0)))
	must.ErrorIs(t, fork.Place(fixture.Alloc("a", useDB), nodeID(0)), volume.InUse)
	must.ErrorIs(t, fork.Stop(""), volume.Invalid)
	must.SliceLen(t, 1, fork.Commands())
	must.SliceLen(t, 2, plan.Commands())
	must.SliceEmpty(t, feasibility.NewPlan(s.View()).Commands())
	must.SliceEmpty(t, s.View().ClaimsOfAlloc("rival"))
}

func TestAPlanItsForksAndItsViewNeverSeeEachOthersPlacements(t *testing.T) {
	s, present := withFleet(t, 100, 1)
	plans := []*feasibility.Plan{feasibility.NewPlan(s.View())}
	for i := range 200 {
		plan := plans[i%len(plans)]
		must.NoError(t, plan.Place(fixture.Alloc(volume.AllocID(fmt.Sprint("a", i)), useZonal), nodeID(present[i%len(present)])))
		if i%30 == 29 {
			plans = append(plans, plan.Fork())
		}
	}
	for _, plan := range append(plans, feasibility.NewPlan(s.View())) {
		placed := map[volume.AllocID]bool{}
		for _, command := range plan.Commands() {
			placed[command.(statestore.Place).Alloc.ID] = true
		}
		for i := range 200 {
			id := volume.AllocID(fmt.Sprint("a", i))
			must.EqOp(t, placed[id], !plan.Match(fixture.Alloc(id, useDB)).Fits(nodeID(0)))
		}
	}
	s.Do()
}
