package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// BenchmarkStore times the store's other calls. Those that change it stage their batch and drop it,
// which is all of a commit but the last pointer store, unless they can undo it.
func BenchmarkStore(b *testing.B) {
	runAll(b, plain, statestore.MemDB(), usualAndTenfold, []workload{
		{"unit", unit},
		{"list-page", func(b *testing.B, f *fleet) { list(b, f, statestore.Filter{}, statestore.DefaultPageSize) }},
		{"list-none", func(b *testing.B, f *fleet) { list(b, f, statestore.Filter{State: volume.Failed}, 0) }},
		{"list-node", func(b *testing.B, f *fleet) { list(b, f, statestore.Filter{Node: f.nodes[0].ID, Kind: volume.Host}, 2) }},
		{"search", search},
		{"steps", steps},
		{"stop-release", func(b *testing.B, f *fleet) {
			id := f.store.View().ClaimsOnNode(f.nodes[0].ID)[0].Alloc
			stage(b, f.store, statestore.Stop{Alloc: id}, statestore.Release{Alloc: id})
		}},
		{"fence", func(b *testing.B, f *fleet) { stage(b, f.store, statestore.FenceNode{Node: f.nodes[1].ID}) }},
		{"drain", func(b *testing.B, f *fleet) {
			stage(b, f.store, statestore.SetNodeStatus{Node: f.nodes[1].ID, Status: fingerprint.Draining})
		}},
		{"heartbeat", func(b *testing.B, f *fleet) { stage(b, f.store, statestore.PutNode{Node: f.nodes[1]}) }},
		{"controller-flip", controllerFlip},
		{"mount-cycle", mountCycle},
		{"submit", submit},
		{"waiters", waiters},
		{"encode", encode},
		{"decode", decode},
		{"save", save},
	})
}

func list(b *testing.B, f *fleet, filter statestore.Filter, want int) {
	var after volume.Key
	if filter.Node == "" {
		after.ID = "disk-2"
	}
	for b.Loop() {
		expect(b, want, len(f.store.View().List(filter, after, 0).Volumes))
	}
}

func search(b *testing.B, f *fleet) {
	for b.Loop() {
		found, _ := f.store.View().Search(statestore.Filter{Prefix: "fres"})
		expect(b, "fresh", found.Spec.ID)
	}
}

// steps lists ten due steps.
func steps(b *testing.B, f *fleet) {
	store := f.clone(b)
	for _, node := range f.nodes[:10] {
		commit(b, store, statestore.CreateVolume{Spec: volume.Spec{Kind: volume.Host, ID: f.uuid(), Name: "new", Plugin: "mkdir", Node: node.ID}})
	}
	for b.Loop() {
		expect(b, 10, len(slices.Collect(store.View().Steps())))
	}
}

func stage(b *testing.B, store *statestore.Store, batch ...statestore.Command) {
	for b.Loop() {
		_, err := store.Stage(batch...)
		expect(b, nil, err)
	}
}

func controllerFlip(b *testing.B, f *fleet) {
	store, flips := f.clone(b), []statestore.Command{controller(false), controller(true)}
	for i := 0; b.Loop(); i++ {
		commit(b, store, flips[i%2])
		expect(b, i%2, store.View().Plugin("ebs").HealthyControllers)
	}
}

// mountCycle takes a claim through attach, publish, unpublish and detach: six commits.
func mountCycle(b *testing.B, f *fleet) {
	own := fleet{store: f.clone(b)}
	own.apply(b, controller(true))
	for b.Loop() {
		a := f.anew(wantsFresh)
		own.apply(b, statestore.Place{Alloc: a, Node: f.nodes[0].ID}, statestore.Mount{Alloc: a.ID})
		expect(b, true, own.store.View().CanStart(a.ID))
		own.apply(b, statestore.Release{Alloc: a.ID})
	}
}

// submit places and commits a batch of a hundred host volumes, then deregisters them.
func submit(b *testing.B, f *fleet) {
	var batch []placement.Submission
	var undo []statestore.Command
	for range 100 {
		spec := volume.Spec{Kind: volume.Host, ID: f.uuid(), Name: "scratch", Plugin: "mkdir"}
		batch, undo = append(batch, placement.Submission{Action: placement.Create, Spec: spec}), append(undo, statestore.DeregisterVolume{Volume: spec.Key()})
	}
	for b.Loop() {
		_, err := placement.Placer{Store: f.store, Commit: f.store.Commit}.Submit(b.Context(), batch...)
		expect(b, nil, err)
		commit(b, f.store, undo...)
	}
}

// waiters wakes one waiter, while two for each node wait for something else.
func waiters(b *testing.B, f *fleet) {
	ctx, stop := context.WithCancel(b.Context())
	var group, started sync.WaitGroup
	for i := range 2 * len(f.nodes) {
		started.Add(1)
		group.Go(func() {
			started.Done()
			if _, err := feasibility.Wait(ctx, f.store, alloc("waiter", csi(fmt.Sprint("absent-", i), volume.SingleNodeWriter))); err == nil {
				b.Error("a waiter found a node for a volume that does not exist")
			}
		})
	}
	started.Wait()
	waiting, woken := make(chan struct{}), make(chan error)
	for b.Loop() {
		commit(b, f.store, statestore.Place{Alloc: alloc("rival", wantsFresh.Requests...), Node: f.nodes[0].ID})
		go func() {
			waiting <- struct{}{}
			_, err := feasibility.Wait(ctx, f.store, wantsFresh)
			woken <- err
		}()
		<-waiting
		commit(b, f.store, statestore.Forget{Alloc: "rival"})
		expect(b, nil, <-woken)
	}
	stop()
	group.Wait()
}

// placements returns a batch that has one placement for each node.
func (f *fleet) placements() (batch []statestore.Command) {
	for _, node := range f.nodes {
		batch = append(batch, statestore.Place{Alloc: alloc(f.uuid(), host("data")), Node: node.ID})
	}
	return batch
}

func encode(b *testing.B, f *fleet) {
	batch := f.placements()
	for b.Loop() {
		_, err := statestore.EncodeCommands(batch...)
		expect(b, nil, err)
	}
}

func decode(b *testing.B, f *fleet) {
	data, _ := statestore.EncodeCommands(f.placements()...)
	for b.Loop() {
		batch, _ := statestore.DecodeCommands(data)
		expect(b, len(f.nodes), len(batch))
	}
}

func save(b *testing.B, f *fleet) {
	for b.Loop() {
		expect(b, nil, f.store.View().Save(io.Discard))
	}
}

func restore(b *testing.B, f *fleet) {
	var snapshot bytes.Buffer
	expect(b, nil, f.store.View().Save(&snapshot))
	b.SetBytes(int64(snapshot.Len()))
	var store *statestore.Store
	before := heapMiB()
	for b.Loop() {
		store = statestore.New()
		expect(b, nil, store.Restore(bytes.NewReader(snapshot.Bytes())))
	}
	b.ReportMetric(heapMiB()-before, "MiB")
	expect(b, len(f.nodes), store.View().Plugin("ebs").Nodes)
	runtime.KeepAlive(&snapshot)
}
