// Command scheduler runs the scheduler of package sched on three nodes, with its store in a file and
// its storage in memory.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/scheduler/sched"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

func main() {
	dir, err := os.MkdirTemp("", "scheduler")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	store, err := boltstore.Open(filepath.Join(dir, "volumes.db"))
	check(err)
	defer func() { check(store.Close()) }()

	ctx, stop := context.WithCancel(context.Background())
	storage := memplugin.New(store.Commit)
	for _, zone := range []string{"a", "b", "c"} {
		check(storage.PutNode(ctx, memplugin.Node(volume.NodeID(zone+"1"), zone)))
	}
	var running sync.WaitGroup
	running.Go(func() { check(runner.Runner{Store: store, Commit: store.Commit, Performer: storage}.Run(ctx)) })
	defer running.Wait()
	defer stop()

	d := &demo{store: store}
	d.scheduler = sched.New(store, store.Commit, d)
	d.tour(ctx)
}

func (d *demo) tour(ctx context.Context) {
	disk := volume.Request{
		Name: "data", Kind: volume.CSI, Source: "db", PerAlloc: true, Access: volume.SingleNodeWriter,
		Template: &volume.Template{Plugin: memplugin.CSI},
	}
	db := sched.Task{Alloc: claims.Alloc{Job: "db", Requests: []volume.Request{disk}}, CPU: 2, Priority: 1}
	batch := sched.Task{Alloc: claims.Alloc{Job: "batch"}, CPU: 2}

	fmt.Println("# The database is spread out, and each replica gets a disk in its zone.")
	d.submit(ctx, db, "v1", 3)

	fmt.Println("\n# A batch job has no volumes, and takes what CPU is left.")
	d.submit(ctx, batch, "v1", 4)

	fmt.Println("\n# A backup job cannot have a disk that the database writes.")
	d.submit(ctx, sched.Task{Alloc: claims.Alloc{Job: "backup", Requests: []volume.Request{disk}}, CPU: 1}, "v1", 1)

	fmt.Println("\n# An update needs more CPU beside its disk, so it evicts a batch task, and waits for its predecessor.")
	check(d.scheduler.Stop(ctx, "db-0-v1"))
	db.CPU = 3
	d.submit(ctx, db, "v2", 1)
}

// demo stands in for the nodes' agents. Its tasks exit as soon as they are asked to.
type demo struct {
	store     *statestore.Store
	scheduler *sched.Scheduler
	exited    []volume.AllocID
}

func (d *demo) Start(id volume.AllocID, node volume.NodeID) { fmt.Println(id, "starts on", node) }

func (d *demo) Stop(id volume.AllocID) {
	fmt.Println(id, "exits")
	d.exited = append(d.exited, id)
}

func (d *demo) submit(ctx context.Context, task sched.Task, version string, replicas int) {
	for task.Index = range replicas {
		task.ID = volume.AllocID(fmt.Sprintf("%s-%d-%s", task.Job, task.Index, version))
		d.scheduler.Add(task, "")
		d.settle(ctx)
		if why := d.scheduler.WhyUnplaced(task.ID); why != nil {
			fmt.Printf("%s has no node: %v\n", task.ID, why)
		}
	}
}

// settle schedules until no task exits and no step is due.
func (d *demo) settle(ctx context.Context) {
	for {
		seen := d.store.View()
		check(d.scheduler.Schedule(ctx))
		exited := d.exited
		d.exited = nil
		for _, id := range exited {
			check(d.scheduler.Release(ctx, id))
		}
		if len(slices.Collect(seen.Steps())) > 0 {
			_, err := d.store.WaitNext(ctx, seen)
			check(err)
		} else if len(exited) == 0 && d.store.View() == seen {
			return
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
