package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// BenchmarkChurn reports the heap and the time of a scan before and after a million claim cycles,
// and 100,000 nodes that join all at once and leave again, each with a topology and a volume of its own.
func BenchmarkChurn(b *testing.B) {
	f := newFleet(b, plain, 5000, statestore.MemDB())
	report := func(when string) {
		b.ReportMetric(heapMiB(), "MiB-"+when)
		fastest := time.Duration(math.MaxInt64)
		for range 1000 {
			start := time.Now()
			expect(b, f.count(inZoneZero), countFeasible(feasibility.NewPlan(f.store.View()).Match(wantsFresh)))
			fastest = min(fastest, time.Since(start))
		}
		b.ReportMetric(float64(fastest), "ns/scan-"+when)
	}
	for b.Loop() {
		report("before")
		for i := range 1_000_000 {
			a := alloc(fmt.Sprint("cycle-", i), wantsFresh.Requests...)
			commit(b, f.store, statestore.Place{Alloc: a, Node: f.nodes[i%(len(f.nodes)/zones)*zones].ID})
			commit(b, f.store, statestore.Release{Alloc: a.ID})
		}
		const visitors = 100_000
		for i := range visitors {
			id := fmt.Sprint("visitor-", i)
			commit(b, f.store, statestore.PutNode{Node: fingerprint.Node{
				ID: volume.NodeID(id), HostPlugins: f.nodes[0].HostPlugins,
				CSINodes: map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true, Topology: volume.Segments{"host": id}}},
			}}, statestore.CreateVolume{Spec: volume.Spec{Kind: volume.Host, ID: id, Name: id, Node: volume.NodeID(id), Plugin: "mkdir"}})
		}
		for i := range visitors {
			id := fmt.Sprint("visitor-", i)
			commit(b, f.store, statestore.RemoveNode{Node: volume.NodeID(id)}, statestore.DeregisterVolume{Volume: volume.Key{ID: id}})
		}
		report("after")
	}
}
