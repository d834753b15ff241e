package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// cliff is a workload on a store of an odd shape, where a call could grow faster than its answer.
type cliff struct {
	name string
	size int // the smaller of the two
	run  func(b *testing.B, size int)
}

// BenchmarkCliffs runs each workload at one size, and at ten times that.
func BenchmarkCliffs(b *testing.B) {
	for _, c := range slices.Concat(commitCliffs, readCliffs) {
		for _, size := range []int{c.size, 10 * c.size} {
			b.Run(fmt.Sprintf("%s/size=%d", c.name, size), func(b *testing.B) { c.run(b, size) })
		}
	}
}

var commitCliffs = []cliff{
	{"waits-for", 1000, waitsFor},
	{"successors", 500, successors},
	{"mount-topology", 400, mountInLargeTopology},
	{"status-flips", 100, statusFlips},
	{"fenced-and-gone", 10_000, fencedAndGone},
}

func nodeID(i int) volume.NodeID { return volume.NodeID(fmt.Sprint("node-", i)) }

// smallNode returns a node with the plugins ebs and mkdir, and no limits.
func smallNode(i int, where volume.Segments) fingerprint.Node {
	return fingerprint.Node{
		ID:          nodeID(i),
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "1.0"}},
		HostVolumes: map[string]fingerprint.HostVolume{},
		CSINodes:    map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true, ExternalNodeID: fmt.Sprint("i-", i), Topology: where}},
	}
}

// each returns the commands that a function gives for 0 to n-1.
func each[C statestore.Command](n int, command func(i int) C) (batch []statestore.Command) {
	for i := range n {
		batch = append(batch, command(i))
	}
	return batch
}

func smallNodes(n int) []statestore.Command {
	return each(n, func(i int) statestore.PutNode { return statestore.PutNode{Node: smallNode(i, nil)} })
}

// storeOf commits each batch to a new store, and completes the steps that follow.
func storeOf(tb testing.TB, batches ...[]statestore.Command) *statestore.Store {
	f := fleet{store: statestore.New()}
	for _, batch := range batches {
		f.apply(tb, batch...)
	}
	return f.store
}

func batchOf(commands ...statestore.Command) []statestore.Command { return commands }

func place(id string, node int, requests ...volume.Request) statestore.Place {
	return statestore.Place{Alloc: alloc(id, requests...), Node: nodeID(node)}
}

// withHostVolumes returns the commands that give a node ready host volumes, whose names are their IDs.
func withHostVolumes(node fingerprint.Node, n int) []statestore.Command {
	registrations := each(n, func(i int) statestore.RegisterVolume {
		id := fmt.Sprintf("%s-v%d", node.ID, i)
		node.HostVolumes[id] = fingerprint.HostVolume{ID: id, Path: "/volumes/" + id}
		return statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: id, Name: id, Node: node.ID, Path: "/volumes/" + id}}
	})
	return append(batchOf(statestore.PutNode{Node: node}), registrations...)
}

// waitsFor asks what each of many readers waits for, while a writer that they cannot share with stops.
func waitsFor(b *testing.B, readers int) {
	db, read := register("db", volume.SingleNodeWriter, nil), csi("db", volume.MultiNodeReaderOnly)
	db.Spec.Capabilities = append(db.Spec.Capabilities, volume.Capability{Access: volume.MultiNodeReaderOnly})
	read.ReadOnly = true
	view := storeOf(b, smallNodes(100), batchOf(db, place("writer", 99, csi("db", volume.SingleNodeWriter)), statestore.Stop{Alloc: "writer"}),
		each(readers, func(i int) statestore.Place { return place(fmt.Sprint("reader-", i), i%100, read) })).View()
	for b.Loop() {
		for i := range readers {
			expect(b, "writer", view.WaitsFor(volume.AllocID(fmt.Sprint("reader-", i)))[0].Holders[0])
		}
	}
}

// successors releases each of one node's allocs, whose successors all wait there.
func successors(b *testing.B, allocs int) {
	placeAll := func(generation string) []statestore.Command {
		return each(allocs, func(i int) statestore.Place {
			return place(fmt.Sprint(generation, i), 0, csi(fmt.Sprint("v", i), volume.SingleNodeWriter))
		})
	}
	node := smallNode(0, nil)
	for _, limit := range []int{0, allocs} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) {
			node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: int64(limit)}
			store := storeOf(b, batchOf(statestore.PutNode{Node: node}),
				each(allocs, func(i int) statestore.RegisterVolume {
					return register(fmt.Sprint("v", i), volume.SingleNodeWriter, nil)
				}),
				placeAll("old-"), each(allocs, func(i int) statestore.Stop { return statestore.Stop{Alloc: volume.AllocID(fmt.Sprint("old-", i))} }),
				placeAll("new-"))
			releases := each(allocs, func(i int) statestore.Release {
				return statestore.Release{Alloc: volume.AllocID(fmt.Sprint("old-", i))}
			})
			for b.Loop() {
				staged, err := store.Stage(releases...)
				expect(b, nil, err)
				expect(b, true, staged.View().CanStart("new-0"))
			}
		})
	}
}

func rackOf(i int) volume.Segments {
	return volume.Segments{"region": fmt.Sprint("region-", i%2), "zone": fmt.Sprint("zone-", i%10), "rack": fmt.Sprint("rack-", i)}
}

// withLargeTopology returns a store with a node in each of twice as many racks as the volume "wide" lists.
func withLargeTopology(tb testing.TB, entries int) *statestore.Store {
	wide := register("wide", volume.MultiNodeMultiWriter, nil)
	for i := range entries {
		wide.Spec.Topology = append(wide.Spec.Topology, rackOf(i))
	}
	return storeOf(tb, each(2*entries, func(i int) statestore.PutNode { return statestore.PutNode{Node: smallNode(i, rackOf(i))} }), batchOf(wide))
}

var wantsWide = alloc("new", csi("wide", volume.MultiNodeMultiWriter))

// mountInLargeTopology mounts 100 claims of a volume that has many topology entries, and undoes that.
func mountInLargeTopology(b *testing.B, entries int) {
	f := fleet{store: withLargeTopology(b, entries)}
	f.apply(b, controller(true))
	for b.Loop() {
		var mounts, releases []statestore.Command
		var last claims.Alloc
		for i := range 100 {
			last = f.anew(wantsWide)
			mounts = append(mounts, statestore.Place{Alloc: last, Node: nodeID(entries - 1 - i)}, statestore.Mount{Alloc: last.ID})
			releases = append(releases, statestore.Release{Alloc: last.ID})
		}
		f.apply(b, mounts...)
		expect(b, true, f.store.View().CanStart(last.ID))
		b.StopTimer()
		f.apply(b, releases...)
		b.StartTimer()
	}
}

// statusFlips flips the status of a node with many volumes 500 times, in one batch.
func statusFlips(b *testing.B, volumes int) {
	statuses := []fingerprint.Status{fingerprint.Down, fingerprint.Ready}
	flips := each(500, func(i int) statestore.SetNodeStatus {
		return statestore.SetNodeStatus{Node: nodeID(0), Status: statuses[i%2]}
	})
	stage(b, storeOf(b, withHostVolumes(smallNode(0, nil), volumes)), flips...)
}

// fencedAndGone reports what stays of nodes that have been fenced, unfenced and removed.
func fencedAndGone(b *testing.B, nodes int) {
	var store *statestore.Store
	before := heapMiB()
	for b.Loop() {
		store = statestore.New()
		for i := range nodes {
			id := nodeID(i)
			commit(b, store, statestore.PutNode{Node: fingerprint.Node{ID: id}})
			commit(b, store, statestore.FenceNode{Node: id, Epoch: store.View().Node(id).Epoch}, statestore.UnfenceNode{Node: id}, statestore.RemoveNode{Node: id})
		}
	}
	b.ReportMetric(heapMiB()-before, "MiB")
	b.ReportMetric(float64(len(slices.Collect(store.View().Nodes()))), "rows")
}
