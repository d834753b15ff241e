package storetest_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
)

// The kit catches a scheduler that does nothing.
func Example() {
	newSchedule := func(*statestore.Store, *storetest.World) func(context.Context) error {
		return func(context.Context) error { return nil }
	}
	options := storetest.Options{Seed: 1} // with no seed, each run tells new stories
	err := storetest.CheckWholeScheduler(options, func(world *storetest.World) (storetest.Scheduler, error) {
		store := world.MemoryStore()
		return storetest.Scheduler{Store: store, Schedule: newSchedule(store, world)}, nil
	})
	mistake, _, _ := strings.Cut(err.Error(), ":")
	fmt.Println(mistake)
	// Output: the scheduler leaves unplaced an alloc that has a feasible node
}

// This scheduler releases an alloc when it wants it gone, not when it has exited.
func ExampleCheckScheduler() {
	fmt.Println(storetest.CheckScheduler(200, func(round *storetest.Round) error {
		plan := feasibility.NewPlan(round.View())
		for _, alloc := range round.Pending {
			for node := range plan.Match(alloc).Nodes() {
				if err := plan.Place(alloc, node); err != nil {
					return err
				}
				break
			}
		}
		commands := plan.Commands()
		for _, id := range append(round.Exited, round.Unwanted...) {
			commands = append(commands, statestore.Release{Alloc: id})
		}
		for _, id := range round.Placed {
			if round.View().CanStart(id) {
				round.Start(id)
			}
		}
		_, err := round.Commit(context.Background(), commands...)
		return err
	}))
	// Output:
	// the scheduler ends the claim of an alloc that still runs:
	//   n1 joins in zone a
	//   job web wants [web0.v1], with the single-writer CSI volume logs
	//     the scheduler places web0.v1 on n1
	//     the scheduler starts web0.v1
	//   n1 is lost, though its allocs may run on
	//     web0.v2 is to replace web0.v1
	//     the scheduler releases web0.v1
	//   but web0.v1 has not exited, and may still be writing
}

func ExampleCheckBackend() {
	fmt.Println(storetest.CheckBackend(statestore.Tree()))
	// Output: <nil>
}

// In a property, draw with Commands().Draw(t, "history").
func ExampleCheckInvariants() {
	store := statestore.New()
	for _, command := range storetest.Commands().Example(1) {
		_, _ = store.Apply(command) // some are refused
	}
	fmt.Println(storetest.CheckInvariants(store.View()))
	// Output: <nil>
}
