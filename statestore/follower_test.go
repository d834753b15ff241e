package statestore_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var errDeposed = errors.New("no longer the leader")

func TestOfTwoLeadersTheOneWhoseEntryIsSkippedIsStale(t *testing.T) {
	shared := &sharedLog{t: t}
	first, second, follower := shared.join(), shared.join(), shared.join()
	won := first.Do(write("a", "n1"))
	result, err := second.Apply(write("b", "n2"))
	must.ErrorIs(t, err, volume.Stale)
	must.Eq(t, statestore.Result{Index: won.Index}, result)

	skipped := statestore.Result{Index: won.Index, Skipped: true}
	must.Eq(t, []statestore.Result{skipped}, first.catchUp())
	must.Eq(t, []statestore.Result{won, skipped}, follower.catchUp())
	must.Eq(t, first.Snapshot(), second.Snapshot())
	must.Eq(t, first.Snapshot(), follower.Snapshot())
	second.Refuses(volume.InUse, write("b", "n2"))
}

// The loser's second entry has a base at the very index that the winner's entry reached.
func TestAllThatIsDecidedOnASkippedEntryIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &sharedLog{t: t}
		winner, loser := shared.join(), shared.join()
		proceed := make(chan error)
		loser.beforeAppend = func() error { return <-proceed }
		startCommit(t.Context(), t, loser.Store, addNode("n3"))
		commits := []*commit{
			startCommit(t.Context(), t, loser.Store, write("x", "unknown")),
			startCommit(t.Context(), t, loser.Store, addNode("n4")),
			startCommit(t.Context(), t, loser.Store, write("b", "n2")),
			startCommit(t.Context(), t, loser.Store, write("c", "n2")),
			startCommit(t.Context(), t, loser.Store, write("b", "n2")),
		}
		proceed <- nil
		synctest.Wait()
		winner.catchUp()
		winner.Do(write("a", "n1"))
		proceed <- nil
		synctest.Wait()

		for _, c := range commits {
			must.ErrorIs(t, c.returned(), volume.Stale)
		}
		must.Len(t, 2, winner.catchUp())
		must.SliceEmpty(t, winner.View().ClaimsOfAlloc("b"))
		must.Eq(t, winner.Snapshot(), loser.Snapshot())
	})
}

func TestALaggingLeaderCatchesUpBeforeItRefusesOrDoesNothing(t *testing.T) {
	shared := &sharedLog{t: t}
	lagging, other := shared.join(), shared.join()
	lagging.Do(write("a", "n1"))
	must.Zero(t, lagging.barriers)
	other.catchUp()

	other.Do(statestore.Release{Alloc: "a"})
	must.Eq(t, []volume.AllocID{"b"}, lagging.Do(write("b", "n2")).Startable)

	other.catchUp()
	other.Do(statestore.Release{Alloc: "b"}, write("c", "n1"))
	must.ErrorIs(t, errorOf(lagging.Apply(write("b", "n2"))), volume.Stale)
	must.EqOp(t, 2, lagging.barriers)
}

func TestADeposedLeaderAnswersNothingFromItsOldState(t *testing.T) {
	deposed := (&sharedLog{t: t}).join()
	deposed.Do(write("a", "n1"))
	deposed.beforeBarrier = func() error { return errDeposed }
	for _, command := range []statestore.Command{write("b", "n2"), write("a", "n1")} {
		_, err := deposed.Apply(command)
		must.ErrorIs(t, err, errDeposed)
		must.ErrorIs(t, err, statestore.ErrNotWritten)
		must.Zero(t, volume.ReasonOf(err))
	}
}

func TestABarrierSettlesAnAppendInDoubt(t *testing.T) {
	for name, written := range map[string]bool{"it was written": true, "it was lost": false} {
		t.Run(name, func(t *testing.T) {
			shared := &sharedLog{t: t}
			leader := shared.join()
			if written {
				leader.afterWrite = failOnce(errTimedOut)
			} else {
				leader.beforeAppend = failOnce(errTimedOut)
			}
			mayTakeEffect(t, errorOf(leader.Apply(write("a", "n1"))))
			must.False(t, leader.View().CanStart("a"))

			appended := len(shared.entries)
			leader.beforeBarrier = failOnce(errDeposed)
			_, err := leader.Apply(write("b", "n2"))
			must.ErrorIs(t, err, errDeposed)
			must.ErrorIs(t, err, statestore.ErrInDoubt)
			must.ErrorIs(t, err, statestore.ErrNotWritten)
			must.Len(t, appended, shared.entries)

			_, err = leader.Apply(write("b", "n2"))
			must.EqOp(t, written, errors.Is(err, volume.InUse))
			must.EqOp(t, written, leader.View().CanStart("a"))
			must.EqOp(t, !written, leader.View().CanStart("b"))

			barriers := leader.barriers
			leader.Do(addNode("n3"))
			must.EqOp(t, barriers, leader.barriers)
		})
	}
}

func TestARestoreGoesThroughTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &sharedLog{t: t}
		leader, follower := shared.join(), shared.join()
		leader.Do(write("a", "n1"))
		backup := leader.Snapshot()
		leader.Do(statestore.Release{Alloc: "a"}, addNode("n3"), write("b", "n3"))
		follower.catchUp()
		waiter := fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return follower.WaitChange(ctx, 100) })

		before := leader.View()
		leader.beforeAppend = failOnce(errDiskFull)
		must.ErrorIs(t, leader.Restore(bytes.NewReader(backup)), errDiskFull)
		must.EqOp(t, before, leader.View())

		must.NoError(t, leader.Restore(bytes.NewReader(backup)))
		must.Len(t, 1, follower.catchUp())
		must.NoError(t, waiter.Returned())
		for _, r := range []*replica{leader, follower} {
			must.Eq(t, backup, r.Snapshot())
			must.EqOp(t, 1, r.View().Restores())
		}

		leader.Do(statestore.Stop{Alloc: "a"}, write("b", "n2"))
		follower.catchUp()
		must.Eq(t, leader.Snapshot(), follower.Snapshot())
	})
}

func TestWhatTheLogHandsToAFollowerIsNotAppended(t *testing.T) {
	source, shared := withDisk(t), &sharedLog{t: t}
	source.Do(write("a", "n1"))
	r := shared.join()
	before := r.View()
	must.ErrorIs(t, r.Follower().Install(bytes.NewReader(source.Snapshot()[:40])), volume.Invalid)
	must.EqOp(t, before, r.View())
	must.NoError(t, r.Follower().Install(bytes.NewReader(source.Snapshot())))

	for _, batch := range []struct {
		index   uint64
		command statestore.Command
	}{{20, write("b", "n2")}, {21, statestore.Release{Alloc: "a"}}, {21, write("c", "n2")}, {30, write("b", "n2")}} {
		want, wantErr := source.ApplyAt(batch.index, batch.command)
		got, err := r.Follower().Replay(batch.index, batch.command)
		must.Eq(t, want, got)
		must.Eq(t, wantErr, err)
	}
	must.Eq(t, source.Snapshot(), r.Snapshot())
	must.SliceEmpty(t, shared.entries)
}

func TestAFollowerWhoseBackendFailsStaysWhereItWas(t *testing.T) {
	staged, err := statestore.New().Stage(addNode("n1"))
	must.NoError(t, err)
	follower := statestore.NewOn(fullBackend{statestore.Tree()})
	result, err := follower.Follower().Apply(staged.Entry())
	must.ErrorIs(t, err, errFull)
	must.Eq(t, statestore.Result{}, result)
	must.False(t, follower.View().Node("n1").Known)
}

func TestTheZeroEntryChangesNoStore(t *testing.T) {
	must.ErrorIs(t, errorOf(statestore.Entry{}.MarshalBinary()), volume.Invalid)
	must.SliceEmpty(t, statestore.Entry{}.Changes())
	for _, s := range []fixture.Store{fixture.NewStore(t), withDisk(t)} {
		before := s.View()
		result, err := s.Follower().Apply(statestore.Entry{})
		must.True(t, result.Skipped || errors.Is(err, volume.Invalid))
		must.EqOp(t, before, s.View())
	}
}
