// Command database takes a database's volumes through their whole life: made on demand, snapshotted, restored
// into a new replica, grown, scaled down and reclaimed. The runner makes the calls, to storage in memory.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

func main() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store := statestore.New()
	c := cluster{store, memplugin.New(store.Commit)}
	check(c.storage.PutNode(ctx, memplugin.Node("n1", "a")))
	check(c.storage.PutNode(ctx, memplugin.Node("n2", "a")))
	go func() {
		if err := (runner.Runner{Store: store, Commit: store.Commit, Performer: c.storage}).Run(ctx); ctx.Err() == nil {
			check(err)
		}
	}()

	// Without Reclaim, a volume would outlast its replica.
	template := volume.Template{Plugin: memplugin.CSI, MinBytes: 10 * volume.GiB, Reclaim: true}
	primary := c.run(ctx, replica(0, template))
	check(c.storage.Write(primary, "monday"))
	c.show(ctx, "The first replica's volume is made where it lands.")

	backup := volume.SnapshotSpec{ID: "backup", Source: "pgdata[0]"}
	c.commit(ctx, statestore.TakeSnapshot{Spec: backup})
	_, err := store.WaitSnapshotCut(ctx, backup.Key())
	check(err)
	check(c.storage.Write(primary, "tuesday"))
	c.show(ctx, "Once a snapshot has been cut, the database may write again.")

	_, err = store.WaitSnapshotReady(ctx, backup.Key())
	check(err)
	template.FromSnapshot = backup.ID
	c.run(ctx, replica(1, template))
	c.show(ctx, "A second replica starts from the snapshot.")

	c.commit(ctx, statestore.GrowJob{Job: "db", Request: "data", MinBytes: 20 * volume.GiB})
	c.show(ctx, "One command grows the volumes of all replicas.")

	c.commit(ctx, statestore.Retire{Job: "db", FirstIndex: 1}, statestore.Stop{Alloc: "db-1"})
	c.show(ctx, "The job is scaled down, but a volume stays for as long as its alloc may write.")

	c.commit(ctx, statestore.Release{Alloc: "db-1"}, statestore.DeleteSnapshot{Snapshot: backup.Key()})
	c.show(ctx, "The alloc exits, so its volume is reclaimed. The snapshot goes by a command.")
	check(c.storage.Misuse())
}

// replica returns an alloc of the job db, which has the volume pgdata[index] to itself.
func replica(index int, template volume.Template) claims.Alloc {
	return claims.Alloc{
		ID: volume.AllocID(fmt.Sprint("db-", index)), Job: "db", Group: "main", Index: index,
		Requests: []volume.Request{volume.PerAllocRequest("data", volume.CSI, "pgdata", template)},
	}
}

type cluster struct {
	store   *statestore.Store
	storage *memplugin.Plugin
}

// run places an alloc on a node that has no other, and returns the disk that it finds mounted there.
func (c cluster) run(ctx context.Context, alloc claims.Alloc) memplugin.DiskID {
	view := c.store.View()
	nodes := slices.Sorted(feasibility.NewPlan(view).Match(alloc).Nodes())
	nodes = slices.DeleteFunc(nodes, func(node volume.NodeID) bool { return len(view.ClaimsOnNode(node)) > 0 })
	if len(nodes) == 0 {
		log.Fatalf("no idle node can run %s", alloc.ID)
	}
	c.commit(ctx, statestore.Place{Alloc: alloc, Node: nodes[0]}, statestore.Mount{Alloc: alloc.ID})
	view, err := c.store.WaitCanStart(ctx, alloc.ID)
	check(err)
	claim := view.ClaimsOfAlloc(alloc.ID)[0]
	disk, mounted := c.storage.DiskAt(claim.Node, claim.Path)
	if !mounted {
		log.Fatalf("nothing is mounted at %s", claim.Path)
	}
	return disk.ID
}

func (c cluster) commit(ctx context.Context, batch ...statestore.Command) {
	_, err := c.store.Commit(ctx, batch...)
	check(err)
}

// show waits until the runner has made every call that is due, and prints what the storage then holds.
func (c cluster) show(ctx context.Context, heading string) {
	for view := c.store.View(); view.Totals().StepsDue > 0; {
		var err error
		view, err = c.store.WaitNext(ctx, view)
		check(err)
	}
	fmt.Println("#", heading)
	for _, disk := range c.storage.Disks() {
		fmt.Printf("volume %s: %d GiB on %v, holds %q\n", disk.Volume, disk.Bytes/volume.GiB, disk.Attached, disk.Data)
	}
	for _, snapshot := range c.storage.Snapshots() {
		fmt.Printf("snapshot %s holds %q\n", snapshot.Key, snapshot.Data)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
