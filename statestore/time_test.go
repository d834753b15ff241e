package statestore_test

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// at sets the clock to a second of 1970.
func at(second int64) statestore.SetClock { return statestore.SetClock{Now: stamp(second)} }

func stamp(second int64) volume.Timestamp { return volume.TimestampOf(time.Unix(second, 0)) }

func TestAClaimHasTheTimeOfItsPhase(t *testing.T) {
	s := withControlledDisk(t)
	since := func(id volume.AllocID) volume.Timestamp { return s.View().ClaimsOfAlloc(id)[0].SinceTime }
	s.Do(at(1), write("a", "n1"), at(2), statestore.Mount{Alloc: "a"})
	must.EqOp(t, stamp(1), since("a"))
	s.Do(at(3), statestore.Stop{Alloc: "a"}, write("b", "n1"))
	must.EqOp(t, stamp(3), since("a"))
	s.Do(at(4), statestore.Forget{Alloc: "a"})
	must.EqOp(t, stamp(4), since("b"))
	s.Do(statestore.Stop{Alloc: "b"})
	must.Zero(t, since("b"))
}

func TestAStepKeepsItsTimeThroughRetries(t *testing.T) {
	s := withControlledDisk(t)
	s.Do(at(1), statestore.DeleteVolume{Volume: fixture.Key("db")})
	s.Fail("delete db", "denied", true)
	s.Do(at(2), statestore.RetryStep{Token: newestToken(s)})
	must.EqOp(t, stamp(1), s.Steps("delete db")[0].DueSince)
}

func TestAVolumeWasLastUsedWhenItsLastClaimWent(t *testing.T) {
	for _, end := range []statestore.Command{statestore.Forget{Alloc: "a"}, statestore.FenceNode{Node: "n1"}} {
		s := withControlledDisk(t)
		s.Do(at(1), write("a", "n1"), statestore.Mount{Alloc: "a"})
		s.Do(at(2), end)
		must.EqOp(t, stamp(2), s.Volume("db").Status.LastUsed)
		s.Do(statestore.UnfenceNode{Node: "n1"}, write("b", "n1"), statestore.Release{Alloc: "b"})
		must.Zero(t, s.Volume("db").Status.LastUsed)
	}
}

func TestAStoresClockDatesABatchUnlessThatSetsItsOwn(t *testing.T) {
	s := fixture.NewStore(t)
	s.Store = open(t, statestore.Config{Clock: func() time.Time { return time.Unix(7, 0) }})
	addControlledDisk(s)
	must.EqOp(t, stamp(7), s.Volume("db").Status.LastUsed)
	s.Do(at(3), takeOfDB("nightly"))
	snapshot, _ := s.View().Snapshot(nightly)
	must.EqOp(t, stamp(3), snapshot.Status.Added)

	// Replicas that apply one log must agree, so their own clocks are not read.
	_, err := s.ApplyAt(s.View().Index()+1, write("a", "n1"))
	must.NoError(t, err)
	must.Zero(t, s.View().ClaimsOfAlloc("a")[0].SinceTime)

	_, err = s.Apply(at(-1))
	must.Eq(t, []string{"Now"}, fixture.BadFields(t, err))
}

func TestStuckIsWhatHasNotMovedSince(t *testing.T) {
	s := withControlledDisk(t)
	s.Do(takeOfDB("undated"))
	s.Do(at(1), write("a", "n1"))
	must.Eq(t, statestore.Stuck{}, s.View().Stuck(time.Unix(9, 0)))

	s.Do(at(2), statestore.Stop{Alloc: "a"}, takeOfDB("early"), at(3), write("b", "n1"), takeOfDB("late"))
	stuck := s.View().Stuck(time.Unix(3, 0))
	must.Eq(t, s.View().ClaimsOfAlloc("a"), stuck.Claims)
	must.Len(t, 1, stuck.Steps)
	must.EqOp(t, "take-snapshot early", stuck.Steps[0].String())
	must.Len(t, 2, s.View().Stuck(time.Unix(4, 0)).Claims)
}
