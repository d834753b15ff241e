package proptest

import (
	"context"
	"fmt"
	"testing"

	"github.com/berth/berth/statestore/storetest"
)

// workOf is all the glue that it takes: a round is a Cluster already.
func workOf(round *storetest.Round) Work {
	return Work{Release: round.Exited, Stop: round.Unwanted, Place: round.Pending, Start: round.Placed}
}

func TestSchedule(t *testing.T) {
	err := storetest.CheckScheduler(200, func(round *storetest.Round) error {
		return Schedule(t.Context(), round, workOf(round))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func ExampleScheduleHastily() {
	fmt.Println(storetest.CheckScheduler(200, func(round *storetest.Round) error {
		return ScheduleHastily(context.Background(), round, workOf(round))
	}))
	// Output:
	// the scheduler starts an alloc too early:
	//   n1 joins in zone a
	//   job web wants [web0.v1], with the single-writer CSI volume logs
	//   while the scheduler plans, another places and stops rival1 on n1, with the same requests
	//     the scheduler places web0.v1 on n1
	//     the scheduler starts web0.v1
	//   but its request logs on logs is waiting: in-use, held by rival1
}
