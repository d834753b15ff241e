package storetest

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// racetrack is a store with planners racing on it, and a record of what really uses each volume.
type racetrack struct {
	t     *testing.T
	store *statestore.Store

	mu      sync.Mutex
	running map[volume.AllocID][]claims.Claim

	started, lost atomic.Int64
}

func TestEightRacingPlannersNeverBreakAPromise(t *testing.T) {
	onEachBackend(t, func(t *testing.T, empty statestore.Backend) {
		var started, lost int64
		for seed := range (checks(t) + 1) / 2 {
			track := &racetrack{t: t, store: statestore.NewOn(empty), running: map[volume.AllocID][]claims.Claim{}}
			applyEach(track.store, Cluster().Example(seed))
			var group sync.WaitGroup
			for planner := range 8 {
				group.Go(func() { track.run(1000*seed + 100*planner) })
			}
			group.Wait()
			must.NoError(t, CheckInvariants(track.store.View()))
			must.SliceEmpty(t, slices.Collect(track.store.View().Allocs()))
			started, lost = started+track.started.Load(), lost+track.lost.Load()
		}
		t.Logf("%d allocs started, and %d plans lost a race", started, lost)
		must.Positive(t, started)
	})
}

// run is one planner. Each plan stops its last alloc and places the next, which starts if it can
// before or after the last has exited.
func (r *racetrack) run(seed int) {
	last := volume.AllocID("none")
	for i := range 12 {
		view := r.store.View()
		alloc := Alloc(view).Example(seed + i)
		alloc.ID = volume.AllocID(fmt.Sprint("r", seed+i))
		plan := feasibility.NewPlan(view)
		test.NoError(r.t, plan.Stop(last))
		for node := range plan.Match(alloc).Nodes() {
			test.NoError(r.t, plan.Place(alloc, node))
			break
		}
		runtime.Gosched()
		if result, err := r.store.Apply(plan.Commands()...); err != nil {
			test.Greater(r.t, view.Index(), result.Index, test.Sprint("refused with no rival: ", err))
			test.SliceEmpty(r.t, r.store.View().ClaimsOfAlloc(alloc.ID))
			r.lost.Add(1)
			continue
		}
		r.startIfAllowed(alloc.ID)
		runtime.Gosched()
		r.exit(last)
		r.startIfAllowed(alloc.ID)
		if last = alloc.ID; i%6 == 5 {
			test.NoError(r.t, CheckInvariants(r.store.View()))
		}
	}
	r.exit(last)
}

func (r *racetrack) startIfAllowed(id volume.AllocID) {
	view := r.store.View()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[id] != nil || !view.CanStart(id) {
		return
	}
	r.started.Add(1)
	r.running[id] = view.ClaimsOfAlloc(id)
	inUse := slices.Concat(slices.Collect(maps.Values(r.running))...)
	for ref, users := range groupBy(inUse, func(c claims.Claim) volume.Ref { return c.Volume }) {
		test.True(r.t, sound(users), test.Sprintf("conflicting access to %s: %v", ref, users))
	}
}

func (r *racetrack) exit(id volume.AllocID) {
	r.mu.Lock()
	used := r.running[id]
	delete(r.running, id)
	r.mu.Unlock()
	if used != nil {
		test.Len(r.t, len(used), where(r.store.View().ClaimsOfAlloc(id), holds), test.Sprint("only facts end a claim"))
	}
	_, err := r.store.Apply(statestore.Release{Alloc: id})
	test.NoError(r.t, err)
}
