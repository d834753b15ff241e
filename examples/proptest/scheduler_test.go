package proptest

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/berth/berth/examples/scheduler/sched"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
	"github.com/berth/berth/statestore/storetest"
	"github.com/berth/berth/volume"
)

// connect is all the glue that it takes. The world stands in for the agents, and puts hazards in the way of commits.
func connect(world *storetest.World, store *statestore.Store) storetest.Scheduler {
	s := sched.New(store, world.Commit, world)
	schedule := func(ctx context.Context) error {
		for _, retire := range world.Retired() {
			if _, err := world.Commit(ctx, retire); err != nil {
				return err
			}
		}
		for _, task := range world.Tasks() {
			if err := report(ctx, s, task); err != nil {
				return err
			}
		}
		return s.Schedule(ctx)
	}
	fits := func(task storetest.Task, node volume.NodeID) bool { return s.Fits(task.Size, node) }
	return storetest.Scheduler{Store: store, Schedule: schedule, Fits: fits}
}

// report tells the scheduler what has become of a task.
func report(ctx context.Context, s *sched.Scheduler, task storetest.Task) error {
	if task.State == storetest.Ended {
		return s.Release(ctx, task.ID)
	}
	s.Add(sched.Task{Alloc: task.Alloc, CPU: task.Size, Priority: uint32(task.Priority)}, task.Node)
	if task.State == storetest.Unwanted || task.State == storetest.Stopping {
		return s.Stop(ctx, task.ID)
	}
	return nil
}

// These tests fix their seeds. Leave Seed out of your own, and each run tells new stories.

func openInMemory(world *storetest.World) (storetest.Scheduler, error) {
	return connect(world, world.MemoryStore()), nil
}

func TestScheduler(t *testing.T) {
	if err := storetest.CheckWholeScheduler(storetest.Options{Stories: 100, Seed: 1}, openInMemory); err != nil {
		t.Fatal(err)
	}
}

// The seed that a failure prints makes a test of that one story.
func TestRareStories(t *testing.T) {
	for about, seed := range map[string]uint64{
		"a crash while a task with no volumes is evicted":   90438,
		"an eviction for CPU that takes a shared slot away": 92402,
	} {
		if err := storetest.CheckWholeScheduler(storetest.Options{Stories: 1, Seed: seed}, openInMemory); err != nil {
			t.Errorf("%s: %v", about, err)
		}
	}
}

// A store in a file waits for the disk at each commit, so it gets fewer stories.
func TestSchedulerOnBoltstore(t *testing.T) {
	err := storetest.CheckWholeScheduler(storetest.Options{Stories: 5, Seed: 1}, func(world *storetest.World) (storetest.Scheduler, error) {
		store, err := boltstore.Open(filepath.Join(world.Dir(), "volumes.db"))
		if err != nil {
			return storetest.Scheduler{}, err
		}
		return connect(world, store), nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A replica whose node is drained stays pending, since its data is there. Unpinning it gets it running again.
func Example_unpinningWhatIsStuck() {
	fmt.Println(storetest.CheckWholeScheduler(storetest.Options{Stories: 500, Seed: 1}, func(world *storetest.World) (storetest.Scheduler, error) {
		scheduler := connect(world, world.MemoryStore())
		schedule := scheduler.Schedule
		scheduler.Schedule = func(ctx context.Context) error {
			if err := schedule(ctx); err != nil {
				return err
			}
			var unpins []statestore.Command
			for _, task := range world.Tasks() {
				if _, placed := scheduler.Store.View().Alloc(task.ID); task.State == storetest.Wanted && !placed {
					unpins = append(unpins, statestore.Unpin{Replica: task.Replica()})
				}
			}
			_, err := world.Commit(ctx, unpins...)
			return err
		}
		return scheduler, nil
	}))
	// Output:
	// the scheduler starts an alloc on an empty volume in place of its data:
	//   n1 joins in zone a
	//   n2 joins in zone a
	//   job web wants [web0.v1], with a sticky host volume cache, made on demand
	//     the scheduler places web0.v1 on n1
	//   the plugins create cache@n1
	//     the scheduler starts web0.v1
	//   n1 is drained; web0.v2 is to replace web0.v1
	//     the scheduler stops web0.v1, tells web0.v1 to stop, unpins web.app[0], places web0.v2 on n2
	//   the plugins create cache@n2
	//     the scheduler starts web0.v2
	//   but cache@n2 is empty, and web0.v2 needs what web0.v1 wrote to cache
	// to repeat this, set Options.Seed to 3
}
