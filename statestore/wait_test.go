package statestore_test

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestWaitReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, spec := withDisk(t), fixture.Host("data", "n1", 0)
		ready := func(ctx context.Context) (statestore.VolumeInfo, error) {
			return s.WaitReady(ctx, volume.Key{ID: "data"})
		}
		_, err := ready(t.Context())
		must.ErrorIs(t, err, volume.NotFound)

		s.Do(statestore.CreateVolume{Spec: spec})
		w := fixture.Start(t, ready)
		s.Fail("create data on n1", "busy", false)
		w.StillWaits()
		limited, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = ready(limited)
		must.ErrorIs(t, err, context.DeadlineExceeded)
		must.ErrorContains(t, err, "status says: busy")
		s.Fail("create data on n1", "no such pool", true)
		must.EqError(t, w.Returned(), "volume-not-ready: volume data: it is failed: no such pool")

		s.Do(statestore.UpdateVolume{Spec: spec})
		w = fixture.Start(t, ready)
		s.Complete("create data on n1", claims.Outcome{})
		w.StillWaits()
		s.Report("n1", "data", true)
		must.NoError(t, w.Returned())

		s.Do(statestore.RemoveNode{Node: "n1"})
		w = fixture.Start(t, ready)
		s.Do(statestore.DeregisterVolume{Volume: spec.Key()})
		must.ErrorIs(t, w.Returned(), volume.NotFound)
	})
}

func TestWaitCanStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withDisk(t)
		wait := func(id volume.AllocID) fixture.Waiter {
			return fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitCanStart(ctx, id) })
		}
		s.Do(write("a", "n1"), statestore.Stop{Alloc: "a"}, write("b", "n2"))
		w := wait("b")
		s.Do(statestore.Stop{Alloc: "b"}, write("c", "n2"), statestore.Mount{Alloc: "c"})
		must.ErrorIs(t, w.Returned(), volume.NotFound)

		w = wait("c")
		s.Do(statestore.Release{Alloc: "a"})
		staged, err := s.Stage(statestore.CompleteStep{Token: s.Steps("publish db on n2 for c")[0].Token})
		must.NoError(t, err)
		w.StillWaits()
		_, err = staged.Commit()
		must.NoError(t, err)
		must.NoError(t, w.Returned())
	})
}

func TestWaitChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withDisk(t)
		index := s.View().Index()
		w := fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitChange(ctx, index+1) })
		s.Do()
		w.StillWaits()
		s.Do()
		must.NoError(t, w.Returned())

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := s.WaitChange(ctx, index+2)
		must.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestARestoreLosesNoWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withDisk(t)
		s.Do(write("b", "n2"))
		early := s.Snapshot()
		s.Do(statestore.Forget{Alloc: "b"}, write("a", "n1"), statestore.Stop{Alloc: "a"}, write("b", "n2"))
		seen := s.View()
		waiters := []fixture.Waiter{
			fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitCanStart(ctx, "b") }),
			fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitChange(ctx, seen.Index()) }),
			fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitNext(ctx, seen) }),
		}
		must.NoError(t, s.Restore(bytes.NewReader(early)))
		for _, w := range waiters {
			must.NoError(t, w.Returned())
		}
		s.Do()
		next, err := s.WaitNext(t.Context(), seen)
		must.NoError(t, err)
		must.EqOp(t, seen.Index(), next.Index())
		must.EqOp(t, seen.Restores()+1, next.Restores())
	})
}
