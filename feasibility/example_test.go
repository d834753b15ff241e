package feasibility_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// twoNodes returns a store in which n1 has the static volume data, and n2 does not.
func twoNodes() *statestore.Store {
	store := statestore.New()
	if _, err := store.Apply(
		statestore.PutNode{Node: fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data"}}}},
		statestore.PutNode{Node: fingerprint.Node{ID: "n2"}},
	); err != nil {
		log.Fatal(err)
	}
	return store
}

func writer(id volume.AllocID) claims.Alloc {
	return claims.Alloc{ID: id, Requests: []volume.Request{volume.HostRequest("data", "data", volume.SingleNodeSingleWriter)}}
}

func Example() {
	store, alloc := twoNodes(), writer("a")
	plan := feasibility.NewPlan(store.View())
	for node := range plan.Match(alloc).Nodes() {
		if plan.Place(alloc, node) == nil {
			break
		}
	}
	result, err := store.Apply(plan.Commands()...)
	fmt.Println(result.Startable, err)
	// Output: [a] <nil>
}

func ExampleMatch_Explain() {
	plan := feasibility.NewPlan(twoNodes().View())
	if err := plan.Place(writer("a"), "n1"); err != nil {
		log.Fatal(err)
	}
	for _, cause := range plan.Match(writer("b")).Explain().Causes {
		fmt.Println(cause)
	}
	// Output:
	// 1 where data is in use (request data, as on n1, held by a)
	// 1 without the volume data (request data, as on n2)
}

// A fork tries an eviction, and leaves the plan as it was.
func ExamplePlan_Fork() {
	plan := feasibility.NewPlan(twoNodes().View())
	if err := plan.Place(writer("a"), "n1"); err != nil {
		log.Fatal(err)
	}
	eviction := plan.Fork()
	if err := eviction.Stop("a"); err != nil {
		log.Fatal(err)
	}
	match := eviction.Match(writer("b"))
	fmt.Println(slices.Collect(match.Nodes()), match.WouldWait("n1"), plan.Match(writer("b")).Fits("n1"))
	// Output: [n1] true false
}

func ExampleMatch_Offers() {
	match := feasibility.NewPlan(twoNodes().View()).Match(writer("a"))
	for offer := range match.Offers("n1") {
		fmt.Println(offer.Request, offer.Volume.Name, offer.Creates)
	}
	fmt.Println(match.Score("n1"), match.Score("n2"))
	// Output:
	// data data false
	// 1 0
}

func ExampleMatch_CheapestEviction() {
	plan := feasibility.NewPlan(twoNodes().View())
	if err := plan.Place(writer("batch"), "n1"); err != nil {
		log.Fatal(err)
	}
	priorities := map[volume.AllocID]uint32{"batch": 10, "db": 70}
	lowerPriority := func(id volume.AllocID) (uint32, bool) { return priorities[id], priorities[id] < priorities["db"] }
	eviction, found := plan.Match(writer("db")).CheapestEviction(lowerPriority)
	fmt.Println(eviction.Node, eviction.Stop, eviction.Price, found)
	// Output: n1 [batch] 10 true
}
