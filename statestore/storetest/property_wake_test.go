package storetest_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
	"github.com/berth/berth/volume"
)

// sleeper is a call that must have returned exactly when its condition has held.
type sleeper struct {
	holds    func(*statestore.View) bool
	returned chan struct{}
}

// sleepers starts, on one store, the waits that would block on its present view.
type sleepers struct {
	store  *statestore.Store
	calls  sync.WaitGroup
	asleep map[string]sleeper
}

func (s *sleepers) start(about string, holds func(*statestore.View) bool, wait func()) {
	if _, started := s.asleep[about]; !started && !holds(s.store.View()) {
		one := sleeper{holds, make(chan struct{}, 1)}
		s.asleep[about] = one
		s.calls.Go(func() {
			wait()
			one.returned <- struct{}{}
		})
	}
}

func (s *sleepers) startAll(ctx context.Context, t *rapid.T) {
	alloc := storetest.Alloc(s.store.View()).Draw(t, "waiter")
	s.start(fmt.Sprintf("a node for %+v", alloc),
		func(v *statestore.View) bool {
			return v.Ended(alloc.ID) || feasibility.NewPlan(v).Match(alloc).Explain().Feasible > 0
		},
		func() { _, _ = feasibility.Wait(ctx, s.store, alloc) })
	for placed := range s.store.View().Allocs() {
		s.start(fmt.Sprint("the start of ", placed.ID), func(v *statestore.View) bool {
			waits := v.WaitsFor(placed.ID)
			for _, wait := range waits {
				if !wait.Phase.Live() || wait.Failure.Final {
					return true
				}
			}
			return len(waits) == 0
		}, func() { _, _ = s.store.WaitCanStart(ctx, placed.ID) })
	}
	for info := range s.store.View().Volumes(statestore.Filter{AllNamespaces: true}) {
		s.start(fmt.Sprint("the volume ", info.Spec.Key()), func(v *statestore.View) bool {
			now, _ := v.Volume(info.Spec.Key())
			return now.Status.State != volume.Pending && now.Status.State != volume.Unavailable
		}, func() { _, _ = s.store.WaitReady(ctx, info.Spec.Key()) })
	}
}

// checkWakeUps commits a history to one store, and checks the waits on another, which may be the same.
func checkWakeUps(t *rapid.T, committer, watched *statestore.Store) {
	s := sleepers{store: watched, asleep: map[string]sleeper{}}
	defer s.calls.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for _, command := range storetest.Commands().Draw(t, "history") {
		s.startAll(ctx, t)
		synctest.Wait()
		_, _ = committer.Apply(command)
		synctest.Wait()
		must.EqOp(t, committer.View().Version(), watched.View().Version())
		for about, one := range s.asleep {
			must.EqOp(t, one.holds(watched.View()), len(one.returned) == 1, must.Sprintf("waiting for %s, after %#v", about, command))
			if len(one.returned) == 1 {
				delete(s.asleep, about)
			}
		}
	}
}

func TestNoWakeUpIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			store := statestore.NewOn(statestore.Tree())
			checkWakeUps(t, store, store)
		})
	})
}

func TestNoWakeUpIsLostThroughALog(t *testing.T) {
	for _, watched := range []string{"leader", "follower"} {
		t.Run(watched, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				rapid.SyncTest(t, func(t *rapid.T) {
					follower := statestore.NewOn(statestore.Tree())
					leader, err := statestore.Open(statestore.Config{Log: storetest.FeedingLog(follower, func(statestore.Result) {})})
					must.NoError(t, err)
					checkWakeUps(t, leader, map[string]*statestore.Store{"leader": leader, "follower": follower}[watched])
				})
			})
		})
	}
}
