package feasibility_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// prices has the allocs that may be stopped.
type prices map[volume.AllocID]uint32

func (p prices) cost(id volume.AllocID) (uint32, bool) {
	price, mayStop := p[id]
	return price, mayStop
}

func (p prices) sum(allocs []volume.AllocID) (total uint64) {
	for _, id := range allocs {
		total += uint64(p[id])
	}
	return total
}

func stops(allocs []volume.AllocID) (batch []statestore.Command) {
	for _, id := range allocs {
		batch = append(batch, statestore.Stop{Alloc: id})
	}
	return batch
}

func TestAnEvictionIsTheCheapestThatWorks(t *testing.T) {
	forAllocs(t, func(t *rapid.T, store *statestore.Store, alloc claims.Alloc) {
		p := prices{}
		var stoppable []volume.AllocID
		for _, id := range liveAllocs(store.View()) {
			if price := rapid.Uint32Range(0, 7).Draw(t, "price"); price < 7 && len(p) < 7 {
				p[id] = price
				stoppable = append(stoppable, id)
			}
		}
		cheapest := bruteForce(t, store, alloc, stoppable, p)
		match := feasibility.NewPlan(store.View()).Match(alloc)
		var found []feasibility.Eviction
		for _, node := range nodesAndAStranger(store.View()) {
			eviction, err := match.Evict(node, p.cost)
			want, helps := cheapest[node]
			if err != nil {
				must.False(t, helps, must.Sprint(node, ": ", err))
				must.NonZero(t, volume.ReasonOf(err))
				continue
			}
			must.Eq(t, feasibility.Eviction{Node: node, Stop: eviction.Stop, Price: p.sum(eviction.Stop)}, eviction)
			must.True(t, !helps || eviction.Price <= want, must.Sprint(eviction, " costs more than ", want))
			must.MapContainsKeys(t, p, eviction.Stop)
			mustBeJustEnough(t, store, alloc, eviction)
			found = append(found, eviction)
		}
		all := slices.Collect(match.Evictions(p.cost))
		must.SliceContainsAll(t, found, all)
		must.True(t, slices.IsSortedFunc(all, func(a, b feasibility.Eviction) int { return cmp.Compare(a.Price, b.Price) }))
	})
}

// bruteForce returns the least price on each node at which some set of stops works. It leaves out sets that
// set off the deletion of a volume, since an eviction never counts on that.
func bruteForce(t *rapid.T, store *statestore.Store, alloc claims.Alloc, stoppable []volume.AllocID, p prices) map[volume.NodeID]uint64 {
	cheapest := map[volume.NodeID]uint64{}
	for members := range 1 << len(stoppable) {
		var chosen []volume.AllocID
		for i, id := range stoppable {
			if members>>i&1 == 1 {
				chosen = append(chosen, id)
			}
		}
		staged, err := store.Stage(stops(chosen)...)
		must.NoError(t, err)
		if countKept(staged.View()) != countKept(store.View()) {
			continue
		}
		for node := range feasibility.NewPlan(staged.View()).Match(alloc).Nodes() {
			if least, known := cheapest[node]; !known || p.sum(chosen) < least {
				cheapest[node] = p.sum(chosen)
			}
		}
	}
	return cheapest
}

func countKept(view *statestore.View) (n int) {
	for info := range view.Volumes(statestore.Filter{AllNamespaces: true}) {
		if info.Status.State != volume.Deleting {
			n++
		}
	}
	return n
}

func mustBeJustEnough(t must.T, store *statestore.Store, alloc claims.Alloc, eviction feasibility.Eviction) {
	place := statestore.Place{Alloc: alloc, Node: eviction.Node}
	_, err := store.Stage(append(stops(eviction.Stop), place)...)
	must.NoError(t, err)
	for i, id := range eviction.Stop {
		_, err := store.Stage(append(stops(slices.Delete(slices.Clone(eviction.Stop), i, i+1)), place)...)
		must.Error(t, err, must.Sprint(id, " can be spared"))
	}
}

// fullNode returns a store whose one node has all its slots taken, and the spare volumes w0, w1 and so on.
// Alloc i uses the volumes that uses names.
func fullNode(t *testing.T, slots, allocs, spare int, uses func(i int) []int) (_ *statestore.Store, wantsSpare claims.Alloc) {
	node := fixture.Node("n1", "a")
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: int64(slots)}
	batch := []statestore.Command{statestore.PutNode{Node: node}}
	use := func(prefix string, numbers ...int) (requests []volume.Request) {
		for _, n := range numbers {
			requests = append(requests, fixture.UseCSI(fmt.Sprint(prefix, n), volume.MultiNodeMultiWriter))
		}
		return requests
	}
	var wanted []volume.Request
	for i := range slots {
		batch = append(batch, statestore.RegisterVolume{Spec: fixture.CSI(fmt.Sprint("v", i), volume.MultiNodeMultiWriter)})
	}
	for i := range spare {
		batch = append(batch, statestore.RegisterVolume{Spec: fixture.CSI(fmt.Sprint("w", i), volume.MultiNodeMultiWriter)})
		wanted = append(wanted, use("w", i)...)
	}
	for i := range allocs {
		batch = append(batch, statestore.Place{Alloc: fixture.Alloc(volume.AllocID(fmt.Sprint("a", i)), use("v", uses(i)...)...), Node: "n1"})
	}
	store := statestore.New()
	_, err := store.Apply(batch...)
	must.NoError(t, err)
	return store, fixture.Alloc("new", wanted...)
}

func TestEvictionOnALargeNodeIsExactWhereAllocsShareNothing(t *testing.T) {
	store, alloc := fullNode(t, 1000, 1000, 20, func(i int) []int { return []int{i} })
	p := prices{}
	for i := range 1000 {
		p[volume.AllocID(fmt.Sprint("a", i))] = uint32(i*7%1000 + 1)
	}
	eviction, err := feasibility.NewPlan(store.View()).Match(alloc).Evict("n1", p.cost)
	must.NoError(t, err)
	must.Eq(t, feasibility.Eviction{Node: "n1", Stop: eviction.Stop, Price: 20 * 21 / 2}, eviction)
}

func TestASearchThatIsCutShortHasNoMemberToSpare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	store, alloc := fullNode(t, 100, 150, 12, func(i int) []int { return []int{i % 100, random.IntN(100), random.IntN(100)} })
	eviction, err := feasibility.NewPlan(store.View()).Match(alloc).Evict("n1", nil)
	must.NoError(t, err)
	must.True(t, eviction.CutShort)
	mustBeJustEnough(t, store, alloc, eviction)
}

func TestEvictSaysWhatStaysInTheWay(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"), fixture.Node("n2", "b"))
	db := fixture.CSI("db", volume.SingleNodeWriter)
	db.Topology = fixture.Zone("a")
	s.Do(statestore.RegisterVolume{Spec: db}, statestore.Place{Alloc: fixture.Alloc("old", useDB), Node: "n1"})
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("new", useDB))

	_, err := match.Evict("n2", nil)
	must.ErrorIs(t, err, volume.OutsideTopology)
	_, err = match.Evict("n1", prices{}.cost)
	must.ErrorIs(t, err, volume.InUse)
	_, helps := match.CheapestEviction(prices{}.cost)
	must.False(t, helps)
	eviction, _ := match.CheapestEviction(nil)
	must.Eq(t, feasibility.Eviction{Node: "n1", Stop: []volume.AllocID{"old"}, Price: 1}, eviction)
}

func TestEvictionsOutlastChangesToThePlan(t *testing.T) {
	s, present := withFleet(t, 100, 3)
	plan := feasibility.NewPlan(s.View())
	must.NoError(t, plan.Place(fixture.Alloc("old", useDB), nodeID(0)))
	nodes := 0
	for eviction := range plan.Match(fixture.Alloc("new", useDB)).Evictions(nil) {
		must.Eq(t, []volume.AllocID{"old"}, eviction.Stop)
		must.NoError(t, plan.Stop("old"))
		nodes++
	}
	must.Eq(t, len(present), nodes)
}
