package bench

import (
	"fmt"
	"testing"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func allocID(prefix string, i int) volume.AllocID { return volume.AllocID(fmt.Sprint(prefix, i)) }

func registerMany(n int) []statestore.Command {
	return each(n, func(i int) statestore.RegisterVolume {
		return register(fmt.Sprint("v", i), volume.SingleNodeWriter, nil)
	})
}

// rollingRestart asks what each successor waits for, while a shared volume is being detached from every node.
func rollingRestart(b *testing.B, nodes int) {
	use := csi("shared", volume.MultiNodeMultiWriter)
	store := storeOf(b, smallNodes(nodes), batchOf(controller(true), register("shared", volume.MultiNodeMultiWriter, nil)),
		each(nodes, func(i int) statestore.Place { return place(fmt.Sprint("old-", i), i, use) }),
		each(nodes, func(i int) statestore.Mount { return statestore.Mount{Alloc: allocID("old-", i)} }))
	commit(b, store, each(nodes, func(i int) statestore.Release { return statestore.Release{Alloc: allocID("old-", i)} })...)
	var unpublished []statestore.Command
	for step := range store.View().Steps() {
		unpublished = append(unpublished, statestore.CompleteStep{Token: step.Token})
	}
	commit(b, store, unpublished...)
	commit(b, store, each(nodes, func(i int) statestore.Place { return place(fmt.Sprint("new-", i), i, use) })...)
	for b.Loop() {
		for i := range nodes {
			expect(b, allocID("old-", i), store.View().WaitsFor(allocID("new-", i))[0].Holders[0])
		}
	}
}

// snapshotsOfEach lists the one snapshot of each of many volumes.
func snapshotsOfEach(b *testing.B, volumes int) {
	view := storeOf(b, each(volumes, func(i int) statestore.RegisterSnapshot {
		id := fmt.Sprint("v", i)
		return statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: id, Source: id, Plugin: "ebs", ExternalID: id}}
	})).View()
	for b.Loop() {
		found := 0
		for i := range volumes {
			for range view.Snapshots(statestore.SnapshotFilter{Source: fmt.Sprint("v", i)}) {
				found++
			}
		}
		expect(b, volumes, found)
	}
}

// pageThroughJob lists the volumes that the replicas of one large job own.
func pageThroughJob(b *testing.B, replicas int) {
	store := storeOf(b, smallNodes(100), batchOf(controller(true)))
	commit(b, store, each(replicas, func(i int) statestore.Place {
		replica := place(fmt.Sprint("a", i), i%100, withTemplate(perAlloc("db"), "ebs"))
		replica.Alloc.Index = i
		return replica
	})...)
	for b.Loop() {
		expect(b, replicas, countPages(store.View(), statestore.Filter{OwnerJob: "job"}))
	}
}

// manyRequests scans 5,000 nodes for an alloc that has many CSI volumes.
func manyRequests(b *testing.B, requests int) {
	greedy := alloc("new")
	for i := range requests {
		greedy.Requests = append(greedy.Requests, csi(fmt.Sprint("v", i), volume.SingleNodeWriter))
	}
	scan(b, storeOf(b, smallNodes(5000), registerMany(requests)), greedy, 5000)
}

// poolOnEachNode scans for a template, where each node has a storage pool of its own and half of those are full.
func poolOnEachNode(b *testing.B, nodes int) {
	at := func(i int) volume.Segments { return volume.Segments{"host": string(nodeID(i))} }
	store := storeOf(b, batchOf(controller(true)),
		each(nodes, func(i int) statestore.PutNode { return statestore.PutNode{Node: smallNode(i, at(i))} }),
		each(nodes, func(i int) statestore.ReportPool {
			return statestore.ReportPool{Plugin: "ebs", Pool: fingerprint.StoragePool{Place: at(i), FreeBytes: int64(i%2) << 40}}
		}))
	scan(b, store, alloc("new", withTemplate(csi("made", volume.SingleNodeWriter), "ebs")), nodes/2)
}

func evictOnce(b *testing.B, store *statestore.Store, a claims.Alloc, victims int) {
	for b.Loop() {
		eviction, _ := feasibility.NewPlan(store.View()).Match(a).CheapestEviction(nil)
		expect(b, victims, len(eviction.Stop))
	}
}

// evictOnLargeNode frees three slots of a node that has very many.
func evictOnLargeNode(b *testing.B, slots int) {
	node := smallNode(0, nil)
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: int64(slots)}
	use := func(i int) volume.Request { return csi(fmt.Sprint("v", i), volume.SingleNodeWriter) }
	store := storeOf(b, batchOf(statestore.PutNode{Node: node}), registerMany(slots+3),
		each(slots, func(i int) statestore.Place { return place(fmt.Sprint("a", i), 0, use(i)) }))
	evictOnce(b, store, alloc("new", use(slots), use(slots+1), use(slots+2)), 3)
}

// evictSharers makes room for a sole writer, on a volume that has a writer on every node.
func evictSharers(b *testing.B, nodes int) {
	busy := register("busy", volume.MultiNodeMultiWriter, nil)
	busy.Spec.Capabilities = append(busy.Spec.Capabilities, volume.Capability{Access: volume.SingleNodeWriter})
	store := storeOf(b, smallNodes(nodes), batchOf(busy),
		each(nodes, func(i int) statestore.Place {
			return place(fmt.Sprint("a", i), i, csi("busy", volume.MultiNodeMultiWriter))
		}))
	evictOnce(b, store, alloc("new", csi("busy", volume.SingleNodeWriter)), nodes)
}
