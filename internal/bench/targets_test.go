package bench

import (
	"fmt"
	"maps"
	"runtime"
	"testing"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

type workload struct {
	name string
	run  func(*testing.B, *fleet)
}

// runAll runs the workloads on a fleet of each size, which it loads only if one of them is selected.
func runAll(b *testing.B, shape shape, backend statestore.Backend, sizes []int, workloads []workload) {
	for _, size := range sizes {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			var f *fleet
			for _, w := range workloads {
				b.Run(w.name, func(b *testing.B) {
					if f == nil {
						f = newFleet(b, shape, size, backend)
					}
					w.run(b, f)
				})
			}
		})
	}
}

// targets is the workloads that have a target.
var targets = []workload{
	{"unit", unit},
	{"csi-all", func(b *testing.B, f *fleet) { scan(b, f.store, f.shape.fresh, f.count(inZoneZero)) }},
	{"csi-byid", byID},
	{"csi-first13", first13},
	{"host-all", func(b *testing.B, f *fleet) { scan(b, f.store, f.shape.data, len(f.nodes)/2) }},
	{"host-rare", func(b *testing.B, f *fleet) { scan(b, f.store, f.shape.rare, 1) }},
	{"claim-cycle", claimCycle},
	{"claim-shared", func(b *testing.B, f *fleet) { cycle(b, f, f.store, f.shape.shared) }},
	{"fingerprint", flipHealth},
	{"place", candidates},
	{"schedule", schedule},
	{"restore", restore},
	{"durable-bare", durableBare},
	{"durable-one", durableOne},
	{"durable-many", durableMany},
	{"load", load},
}

func BenchmarkFleet(b *testing.B) { runAll(b, plain, statestore.MemDB(), usualAndTenfold, targets) }

func BenchmarkMixed(b *testing.B) { runAll(b, mixed, statestore.MemDB(), usualAndTenfold, targets) }

func BenchmarkTreeBackend(b *testing.B) {
	runAll(b, plain, statestore.Tree(), []int{5000, 50000}, []workload{{"unit", unit}, {"claim-cycle", claimCycle}})
}

var wantsFresh = alloc("new", csi("fresh", volume.SingleNodeWriter))

// unit copies its keys side by side. Left strewn over the fleet's heap, they would slow it down,
// and so flatter every other figure.
func unit(b *testing.B, f *fleet) {
	positions := make(map[string]int, len(f.nodes))
	for i, id := range f.shuffledIDs() {
		positions[string(id)] = i
	}
	ids := f.shuffledIDs()
	for b.Loop() {
		sum := 0
		for _, id := range ids {
			sum += positions[string(id)]
		}
		expect(b, len(ids)*(len(ids)-1)/2, sum)
	}
}

func countFeasible(match *feasibility.Match) (n int) {
	for range match.Nodes() {
		n++
	}
	return n
}

func scan(b *testing.B, store *statestore.Store, a claims.Alloc, want int) {
	for b.Loop() {
		expect(b, want, countFeasible(feasibility.NewPlan(store.View()).Match(a)))
	}
}

func countFitting(match *feasibility.Match, ids []volume.NodeID) (n int) {
	for _, id := range ids {
		if match.Fits(id) {
			n++
		}
	}
	return n
}

func byID(b *testing.B, f *fleet) {
	ids, want := f.shuffledIDs(), f.count(inZoneZero)
	for b.Loop() {
		expect(b, want, countFitting(feasibility.NewPlan(f.store.View()).Match(f.shape.fresh), ids))
	}
}

// nth returns the nth feasible node, from 1, or "".
func nth(match *feasibility.Match, n int) volume.NodeID {
	for id := range match.Nodes() {
		if n--; n == 0 {
			return id
		}
	}
	return ""
}

func first13(b *testing.B, f *fleet) {
	for seed := uint64(0); b.Loop(); seed++ {
		expect(b, true, nth(feasibility.NewPlan(f.store.View()).Seed(seed).Match(f.shape.fresh), 13) != "")
	}
}

func claimCycle(b *testing.B, f *fleet) { cycle(b, f, f.store, f.shape.fresh) }

// cycle claims and releases on each node of zone 0 in turn.
func cycle(b *testing.B, f *fleet, store *statestore.Store, a claims.Alloc) {
	for i := 0; b.Loop(); i++ {
		a = f.anew(a)
		expect(b, 1, len(commit(b, store, statestore.Place{Alloc: a, Node: f.inZoneZero(i)}).Startable))
		commit(b, store, statestore.Release{Alloc: a.ID})
		expect(b, false, store.View().CanStart(a.ID))
	}
}

// inZoneZero returns the ith node of zone 0, and goes round.
func (f *fleet) inZoneZero(i int) volume.NodeID { return f.nodes[i%(len(f.nodes)/zones)*zones].ID }

func flipHealth(b *testing.B, f *fleet) {
	healthy := statestore.PutNode{Node: f.nodes[len(f.nodes)/3]}
	sick := healthy
	sick.Node.CSINodes = maps.Clone(sick.Node.CSINodes)
	report := sick.Node.CSINodes["ebs"]
	report.Healthy = false
	sick.Node.CSINodes["ebs"] = report
	flips := []statestore.Command{healthy, sick}
	for i := 1; b.Loop(); i++ {
		commit(b, f.store, flips[i%2])
		expect(b, len(f.nodes)-i%2, f.store.View().Plugin("ebs").HealthyNodes)
	}
	commit(b, f.store, healthy)
}

func candidates(b *testing.B, f *fleet) {
	for b.Loop() {
		found, err := placement.Candidates(f.store.View(), f.shape.cache)
		expect(b, nil, err)
		expect(b, len(f.nodes)/100*4, len(found))
	}
}

// replicas returns n allocs with volumes of their own, and the commands that register those.
func (f *fleet) replicas(n int) (allocs []claims.Alloc, volumes []statestore.Command) {
	for i := range n {
		requests, registrations := f.shape.replica(i)
		replica := alloc(f.uuid(), requests...)
		replica.Index = i
		allocs = append(allocs, replica)
		volumes = append(volumes, registrations...)
	}
	return allocs, volumes
}

func planAll(tb testing.TB, view *statestore.View, allocs []claims.Alloc) *feasibility.Plan {
	plan := feasibility.NewPlan(view)
	for _, a := range allocs {
		expect(tb, nil, plan.Place(a, nth(plan.Match(a), 1)))
	}
	return plan
}

func schedule(b *testing.B, f *fleet) {
	allocs, volumes := f.replicas(1000)
	commit(b, f.store, volumes...)
	var forgets, deregisters []statestore.Command
	for _, a := range allocs {
		forgets = append(forgets, statestore.Forget{Alloc: a.ID})
	}
	for _, registration := range volumes {
		deregisters = append(deregisters, statestore.DeregisterVolume{Volume: registration.(statestore.RegisterVolume).Spec.Key()})
	}
	for b.Loop() {
		expect(b, len(allocs), len(commit(b, f.store, planAll(b, f.store.View(), allocs).Commands()...).Startable))
		b.StopTimer()
		commit(b, f.store, forgets...)
		b.StartTimer()
	}
	commit(b, f.store, deregisters...)
}

func load(b *testing.B, f *fleet) {
	var store *statestore.Store
	before := heapMiB()
	for b.Loop() {
		store = newFleet(b, f.shape, len(f.nodes), f.backend).store
	}
	b.ReportMetric(heapMiB()-before, "MiB")
	expect(b, len(f.nodes), store.View().Plugin("ebs").Nodes)
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
