package feasibility_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
	"github.com/berth/berth/volume"
)

func saved(t must.T, view *statestore.View) []byte {
	var snapshot bytes.Buffer
	must.NoError(t, view.Save(&snapshot))
	return snapshot.Bytes()
}

func TestAPlansViewIsWhatItsCommandsGive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := statestore.New()
		_, err := store.Apply(storetest.Cluster().Draw(t, "cluster")...)
		must.NoError(t, err)
		plan, untouched := feasibility.NewPlan(store.View()).Mounting(), saved(t, store.View())
		earlier, earlierSaved := store.View(), untouched
		for range 4 {
			alloc := storetest.Alloc(earlier).Draw(t, "alloc")
			if live := liveAllocs(earlier); len(live) > 0 && rapid.Bool().Draw(t, "stops") {
				must.NoError(t, plan.Stop(live[0]))
			}
			for node := range plan.Match(alloc).Nodes() {
				must.NoError(t, plan.Place(alloc, node))
				break
			}
			if rapid.Bool().Draw(t, "forks") {
				plan = plan.Fork()
			}
			view, err := plan.View()
			must.NoError(t, err)
			staged, err := store.Stage(plan.Commands()...)
			must.NoError(t, err)
			mustShowTheSame(t, staged.View(), view)
			must.NoError(t, statestore.New().Restore(bytes.NewReader(saved(t, view))))
			must.Eq(t, earlierSaved, saved(t, earlier))
			earlier, earlierSaved = view, saved(t, view)
		}
		must.Eq(t, untouched, saved(t, store.View()))
	})
}

func mustShowTheSame(t must.T, want, got *statestore.View) {
	everything := statestore.Filter{AllNamespaces: true}
	must.True(t, slices.EqualFunc(slices.Collect(want.Allocs()), slices.Collect(got.Allocs()), claims.Alloc.Equal))
	must.Eq(t, len(slices.Collect(want.Volumes(everything))), len(slices.Collect(got.Volumes(everything))))
	must.Eq(t, slices.Collect(want.Pins()), slices.Collect(got.Pins()))
	for alloc := range want.Allocs() {
		must.Eq(t, want.WaitsFor(alloc.ID), got.WaitsFor(alloc.ID))
	}
}

func TestAnAllocWithNoRequestsTakesTheSamePathAsAny(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"))
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)})
	for _, alloc := range []claims.Alloc{fixture.Alloc("bare"), fixture.Alloc("writer", useDB)} {
		must.Eq(t, len(alloc.Requests) == 0, s.View().MayStart(alloc))
		view, err := feasibility.Wait(t.Context(), s.Store, alloc)
		must.NoError(t, err)
		plan := feasibility.NewPlan(view)
		match := plan.Match(alloc)
		must.Eq(t, []volume.NodeID{"n1"}, slices.Collect(match.Nodes()))
		must.Positive(t, match.Score("n1"))
		must.False(t, match.WouldWait("n1"))
		eviction, _ := match.CheapestEviction(nil)
		must.Eq(t, feasibility.Eviction{Node: "n1"}, eviction)
		must.NoError(t, plan.Place(alloc, "n1"))
		s.Do(plan.Commands()...)
		view, err = s.WaitMayStart(t.Context(), alloc)
		must.NoError(t, err)
		must.True(t, view.MayStart(alloc))
		s.Do(statestore.Stop{Alloc: alloc.ID}, statestore.Release{Alloc: alloc.ID})
	}
	_, err := s.WaitMayStart(t.Context(), fixture.Alloc("writer", useDB))
	must.ErrorIs(t, err, volume.NotFound)
}
