package bench

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// usualAndTenfold is the sizes of the fleets.
var usualAndTenfold = []int{500, 5000, 50000}

// BenchmarkMatching asks the questions that are hard on an index.
func BenchmarkMatching(b *testing.B) {
	runAll(b, plain, statestore.MemDB(), usualAndTenfold, []workload{
		{"unit", unit},
		{"local-one", func(b *testing.B, f *fleet) {
			scan(b, f.withTopologyPerNode(b), alloc("new", csi("local", volume.SingleNodeWriter)), 1)
		}},
		{"local-zone", func(b *testing.B, f *fleet) { scan(b, f.withTopologyPerNode(b), wantsFresh, f.count(inZoneZero)) }},
		{"nearly-all-full", nearlyAllFull},
		{"eight-requests", eightRequests},
		{"large-plan", largePlan},
		{"sticky-new", func(b *testing.B, f *fleet) { scan(b, f.store, alloc("new", sticky()), len(f.nodes)/2) }},
		{"sticky-pinned", stickyPinned},
		{"template-host", func(b *testing.B, f *fleet) {
			scan(b, f.store, alloc("new", withTemplate(host("scratch"), "mkdir")), len(f.nodes))
		}},
		{"template-csi", func(b *testing.B, f *fleet) {
			store := f.clone(b)
			commit(b, store, controller(true))
			scan(b, store, alloc("new", withTemplate(csi("scratch", volume.SingleNodeWriter), "ebs")), len(f.nodes))
		}},
		{"explain", explain},
		{"score", score},
		{"evict", evict},
		{"check-refused", checkRefused},
		{"changing-view", changingView},
		{"choose", choose},
		{"two-readers", func(b *testing.B, f *fleet) { readers(b, f, 2) }},
		{"one-reader", func(b *testing.B, f *fleet) { readers(b, f, 1) }},
		{"one-reader-and-writer", readerAndWriter},
	})
}

// clone returns a store of the workload's own, with the same state.
func (f *fleet) clone(tb testing.TB) *statestore.Store {
	var snapshot bytes.Buffer
	expect(tb, nil, f.store.View().Save(&snapshot))
	store := statestore.NewOn(f.backend)
	expect(tb, nil, store.Restore(&snapshot))
	return store
}

// withReports returns a clone in which each node's report of ebs is changed.
func (f *fleet) withReports(tb testing.TB, change func(i int, report *fingerprint.CSINode)) *statestore.Store {
	store := f.clone(tb)
	for i, node := range f.nodes {
		report := node.CSINodes["ebs"]
		change(i, &report)
		node.CSINodes = map[volume.PluginID]fingerprint.CSINode{"ebs": report}
		commit(tb, store, statestore.PutNode{Node: node})
	}
	return store
}

func (f *fleet) withTopologyPerNode(tb testing.TB) *statestore.Store {
	store := f.withReports(tb, func(i int, report *fingerprint.CSINode) {
		report.Topology = maps.Clone(report.Topology)
		report.Topology["host"] = f.nodes[i].Name
	})
	commit(tb, store, register("local", volume.SingleNodeWriter, volume.Segments{"host": f.nodes[len(f.nodes)/2].Name}))
	return store
}

func nearlyAllFull(b *testing.B, f *fleet) {
	store := f.withReports(b, func(i int, report *fingerprint.CSINode) {
		if i != zones {
			report.AttachLimit = allocsPerNode
		}
	})
	scan(b, store, wantsFresh, 1)
}

func eightRequests(b *testing.B, f *fleet) {
	store, requests := f.clone(b), []volume.Request{host("data"), host("cache"), csi("shared", volume.MultiNodeMultiWriter)}
	for len(requests) < 8 {
		id := fmt.Sprint("extra-", len(requests))
		commit(b, store, register(id, volume.SingleNodeWriter, zone(0)))
		requests = append(requests, csi(id, volume.SingleNodeWriter))
	}
	scan(b, store, alloc("new", requests...), f.count(func(i int) bool { return inZoneZero(i) && i%2 == 0 }))
}

// largePlan scans on a plan that holds two placements for each node.
func largePlan(b *testing.B, f *fleet) {
	store := f.clone(b)
	allocs, volumes := f.replicas(2 * len(f.nodes))
	commit(b, store, volumes...)
	plan, want := planAll(b, store.View(), allocs), f.count(inZoneZero)
	for b.Loop() {
		expect(b, want, countFeasible(plan.Fork().Match(wantsFresh)))
	}
}

func sticky() volume.Request {
	request := host("data")
	request.Sticky = true
	return request
}

func stickyPinned(b *testing.B, f *fleet) {
	store := f.clone(b)
	commit(b, store, statestore.Place{Alloc: alloc("old", sticky()), Node: f.nodes[len(f.nodes)/2].ID}, statestore.Stop{Alloc: "old"})
	scan(b, store, alloc("new", sticky()), 1)
}

func withTemplate(request volume.Request, plugin volume.PluginID) volume.Request {
	request.Template = &volume.Template{Plugin: plugin, MinBytes: 1 << 30}
	return request
}

func controller(healthy bool) statestore.Command {
	report := fingerprint.CSIController{Healthy: healthy, Creates: true, Attaches: true}
	return statestore.PutNode{Node: fingerprint.Node{ID: "controller", CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": report}}}
}

func explain(b *testing.B, f *fleet) {
	both, want := alloc("new", wantsFresh.Requests[0], host("data")), f.count(func(i int) bool { return inZoneZero(i) && i%2 == 0 })
	for b.Loop() {
		expect(b, want, feasibility.NewPlan(f.store.View()).Match(both).Explain().Feasible)
	}
}

// score finds the best of all feasible nodes.
func score(b *testing.B, f *fleet) {
	for b.Loop() {
		match, best := feasibility.NewPlan(f.store.View()).Match(wantsFresh), 0.0
		for node := range match.Nodes() {
			best = max(best, match.Score(node))
		}
		expect(b, true, best > 0)
	}
}

// evict finds the cheapest eviction in a fleet whose nodes are all at their attach limit.
func evict(b *testing.B, f *fleet) {
	store := f.withReports(b, func(_ int, report *fingerprint.CSINode) { report.AttachLimit = allocsPerNode })
	byLastDigit := func(id volume.AllocID) (uint32, bool) { return uint32(id[len(id)-1]), true }
	for b.Loop() {
		eviction, _ := feasibility.NewPlan(store.View()).Match(wantsFresh).CheapestEviction(byLastDigit)
		expect(b, true, len(eviction.Stop) > 0)
	}
}

// checkRefused names the holders of a volume that has a thousand.
func checkRefused(b *testing.B, f *fleet) {
	store, exclusive := f.clone(b), register("busy", volume.MultiNodeMultiWriter, nil)
	exclusive.Spec.Capabilities = append(exclusive.Spec.Capabilities, volume.Capability{Access: volume.SingleNodeWriter})
	commit(b, store, exclusive)
	for _, node := range f.nodes {
		commit(b, store, statestore.Place{Alloc: alloc(f.uuid(), csi("busy", volume.MultiNodeMultiWriter)), Node: node.ID})
	}
	refused := alloc("new", csi("busy", volume.SingleNodeWriter))
	for b.Loop() {
		expect(b, volume.InUse, volume.ReasonOf(feasibility.NewPlan(store.View()).Match(refused).Check(f.nodes[0].ID)))
	}
}

// toggle places a writer of shared on some node, or on every other call releases it.
func (f *fleet) toggle(store *statestore.Store, i int) error {
	var command statestore.Command = statestore.Forget{Alloc: "passing"}
	if i%2 == 0 {
		command = statestore.Place{Alloc: passing, Node: f.nodes[i/2%len(f.nodes)].ID}
	}
	_, err := store.Apply(command)
	return err
}

var passing = alloc("passing", csi("shared", volume.MultiNodeMultiWriter))

// changingView is csi-all with a commit before each scan.
func changingView(b *testing.B, f *fleet) {
	store, want := f.clone(b), f.count(inZoneZero)
	for i := 0; b.Loop(); i++ {
		expect(b, nil, f.toggle(store, i))
		expect(b, want, countFeasible(feasibility.NewPlan(store.View()).Match(wantsFresh)))
	}
}

// choose picks among all nodes, for a name that none has.
func choose(b *testing.B, f *fleet) {
	spec := volume.Spec{Kind: volume.Host, ID: "new", Name: "scratch", Plugin: "mkdir"}
	for b.Loop() {
		_, err := placement.Choose(f.store.View(), spec, nil)
		expect(b, nil, err)
	}
}

// readers shares a hundred scans among goroutines.
func readers(b *testing.B, f *fleet, goroutines int) {
	want := f.count(inZoneZero)
	for b.Loop() {
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for range 100 / goroutines {
					if got := countFeasible(feasibility.NewPlan(f.store.View()).Match(wantsFresh)); got != want {
						b.Errorf("got %d feasible nodes, want %d", got, want)
					}
				}
			})
		}
		group.Wait()
	}
}

// readerAndWriter is one reader beside a writer that commits as fast as it can.
func readerAndWriter(b *testing.B, f *fleet) {
	ctx, stop := context.WithCancel(b.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; i%2 == 1 || ctx.Err() == nil; i++ {
			if err := f.toggle(f.store, i); err != nil {
				b.Error(err)
			}
		}
	})
	readers(b, f, 1)
	stop()
	writer.Wait()
}
