package bench

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var readCliffs = []cliff{
	{"scan-topology", 400, func(b *testing.B, entries int) { scan(b, withLargeTopology(b, entries), wantsWide, entries) }},
	{"explain-topology", 400, explainLargeTopology},
	{"page-node", 1000, pageThroughNode},
	{"pools", 100, volumesInPools},
	{"idle-waiters", 200, idleWaiters},
	{"moved", 1000, templatesAmongMoved},
	{"letter-case", 409, keysInAnotherCase},
	{"rolling-restart", 1000, rollingRestart},
	{"snapshots-of", 1000, snapshotsOfEach},
	{"page-job", 1000, pageThroughJob},
	{"many-requests", 12, manyRequests},
	{"node-pools", 500, poolOnEachNode},
	{"evict-slots", 1000, evictOnLargeNode},
	{"evict-sharers", 500, evictSharers},
}

func explainLargeTopology(b *testing.B, entries int) {
	view := withLargeTopology(b, entries).View()
	var text string
	for b.Loop() {
		explanation := feasibility.NewPlan(view).Match(wantsWide).Explain()
		expect(b, entries, explanation.Feasible)
		text = explanation.Error()
	}
	b.ReportMetric(float64(len(text)), "text-bytes")
}

func countPages(view *statestore.View, filter statestore.Filter) (volumes int) {
	for after := (volume.Key{}); ; {
		page := view.List(filter, after, 0)
		volumes += len(page.Volumes)
		if after = page.Next; after.ID == "" {
			return volumes
		}
	}
}

// pageThroughNode lists one node's volumes, of which half are host volumes and half are claimed there.
func pageThroughNode(b *testing.B, volumes int) {
	view := storeOf(b, withHostVolumes(smallNode(0, nil), volumes/2),
		each(volumes/2, func(i int) statestore.RegisterVolume {
			return register(fmt.Sprint("v", i), volume.SingleNodeWriter, nil)
		}),
		each(volumes/2, func(i int) statestore.Place {
			return place(fmt.Sprint("a", i), 0, csi(fmt.Sprint("v", i), volume.SingleNodeWriter))
		})).View()
	for b.Loop() {
		expect(b, volumes, countPages(view, statestore.Filter{Node: nodeID(0)}))
	}
}

// volumesInPools goes through 30,000 volumes on 1,000 nodes.
func volumesInPools(b *testing.B, pools int) {
	var batches [][]statestore.Command
	for i := range 1000 {
		node := smallNode(i, nil)
		node.Pool = fmt.Sprint("pool-", i%pools)
		batches = append(batches, withHostVolumes(node, 30))
	}
	view := storeOf(b, batches...).View()
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			volumes := 0
			for range view.Volumes(statestore.Filter{}) {
				volumes++
			}
			expect(b, 30_000, volumes)
		}
	})
	b.Run("pages", func(b *testing.B) {
		for b.Loop() {
			expect(b, 30_000, countPages(view, statestore.Filter{}))
		}
	})
}

// idleWaiters commits what frees nothing, while many allocs wait for a node among 5,000. Its time includes
// whatever the waiters do about it.
func idleWaiters(b *testing.B, waiters int) {
	const nodes = 5000
	full := func(i int) fingerprint.Node {
		node := smallNode(i, nil)
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: 1}
		node.HostVolumes["data"] = fingerprint.HostVolume{Path: "/data"}
		return node
	}
	filler := csi("filler", volume.MultiNodeMultiWriter)
	store := storeOf(b, each(nodes, func(i int) statestore.PutNode { return statestore.PutNode{Node: full(i)} }),
		batchOf(register("filler", volume.MultiNodeMultiWriter, nil), register("wanted", volume.MultiNodeMultiWriter, nil)),
		each(nodes, func(i int) statestore.Place { return place(fmt.Sprint("a", i), i, filler, host("data")) }))
	sick := full(0)
	sick.CSINodes["ebs"] = fingerprint.CSINode{AttachLimit: 1}
	reader := volume.Request{Name: "data", Kind: volume.Host, Source: "data", ReadOnly: true}
	for _, c := range []struct {
		name    string
		waiter  claims.Alloc
		commits [2]statestore.Command
	}{
		{"health", alloc("waiter", csi("wanted", volume.MultiNodeMultiWriter)), [2]statestore.Command{statestore.PutNode{Node: sick}, statestore.PutNode{Node: full(0)}}},
		{"reader", alloc("waiter", host("data")), [2]statestore.Command{place("reader", 0, reader), statestore.Forget{Alloc: "reader"}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			defer startWaiters(b, store, c.waiter, waiters)()
			for b.Loop() {
				for _, command := range c.commits {
					commit(b, store, command)
					letOthersSettle(b)
				}
			}
		})
	}
}

// startWaiters returns once the waiters sleep. The function that it returns ends them.
func startWaiters(b *testing.B, store *statestore.Store, a claims.Alloc, n int) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var group sync.WaitGroup
	for range n {
		group.Go(func() {
			if _, err := feasibility.Wait(ctx, store, a); err == nil {
				b.Error("a waiter found a node, though nothing was freed")
			}
		})
	}
	letOthersSettle(b)
	return func() {
		cancel()
		group.Wait()
	}
}

// letOthersSettle yields until no other goroutine has work to do.
func letOthersSettle(b *testing.B) {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	if samples[0].Value.Kind() == metrics.KindBad {
		b.Skip("this release of Go does not count runnable goroutines")
	}
	for ; samples[0].Value.Uint64() > 0; metrics.Read(samples) {
		runtime.Gosched()
	}
}

// templatesAmongMoved plans 1,000 placements that each make a volume, whose name is that of many that have
// been moved and have left their copies behind.
func templatesAmongMoved(b *testing.B, moved int) {
	copyOn := func(i int) fingerprint.HostVolume {
		return fingerprint.HostVolume{ID: fmt.Sprint("v", i), Path: "/volumes/data"}
	}
	store := storeOf(b, smallNodes(2*moved+1000),
		each(moved, func(i int) statestore.PutNode {
			node := smallNode(i, nil)
			node.HostVolumes["data"] = copyOn(i)
			return statestore.PutNode{Node: node}
		}),
		each(moved, func(i int) statestore.RegisterVolume {
			return statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: copyOn(i).ID, Name: "data", Node: nodeID(i), Path: copyOn(i).Path}}
		}),
		each(moved, func(i int) statestore.MoveVolume {
			return statestore.MoveVolume{Volume: volume.Key{ID: copyOn(i).ID}, Node: nodeID(moved + i), Path: copyOn(i).Path}
		}))
	request := withTemplate(sticky(), "mkdir")
	request.Access = volume.SingleNodeWriter
	var replicas []claims.Alloc
	for i := range 1000 {
		replicas = append(replicas, claims.Alloc{ID: volume.AllocID(fmt.Sprint("a", i)), Job: "db", Index: i, Requests: []volume.Request{request}})
	}
	b.Run("place", func(b *testing.B) {
		for b.Loop() {
			plan := feasibility.NewPlan(store.View())
			for i, a := range replicas {
				expect(b, nil, plan.Place(a, nodeID(2*moved+i)))
			}
		}
	})
	b.Run("find-and-place", func(b *testing.B) {
		for b.Loop() {
			planAll(b, store.View(), replicas)
		}
	})
}

// keysInAnotherCase places an alloc whose volume has many topology keys, which its node spells otherwise.
func keysInAnotherCase(b *testing.B, keys int) {
	lower, upper := volume.Segments{}, volume.Segments{}
	for i := range keys {
		key := fmt.Sprint("example.com/key-", i)
		lower[key] = "same"
		upper[strings.ToUpper(key)] = "same"
	}
	store := storeOf(b, batchOf(statestore.PutNode{Node: smallNode(0, upper)}, register("v", volume.SingleNodeWriter, lower)))
	stage(b, store, place("a", 0, csi("v", volume.SingleNodeWriter)))
}
