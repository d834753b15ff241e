package statestore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var (
	errDiskFull = fmt.Errorf("%w: the disk is full", statestore.ErrNotWritten)
	errTimedOut = errors.New("timed out")
)

// mayTakeEffect checks the error of a batch that was part of an append in doubt.
func mayTakeEffect(t *testing.T, err error) {
	t.Helper()
	must.ErrorIs(t, err, statestore.ErrInDoubt)
	must.False(t, errors.Is(err, statestore.ErrNotWritten), must.Sprint(err))
}

func TestNothingIsPublishedUntilItsAppendReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		s := openWithDisk(t, log)
		before := s.View()
		placing := startCommit(t.Context(), t, s, write("a", "n1"))
		entry := log.holds(1)[0]
		placing.stillWaits()
		must.EqOp(t, before, s.View())

		log.answer(nil)
		must.NoError(t, placing.returned())
		must.Eq(t, statestore.Result{Index: before.Index() + 1, Startable: []volume.AllocID{"a"}}, placing.result)
		must.EqOp(t, before.Version(), entry.Base())
		must.EqOp(t, s.View().Version(), entry.Version())
	})
}

func TestBatchesThatArriveDuringAnAppendShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		s := openWithDisk(t, log)
		start := s.View().Index()
		commits := []*commit{
			startCommit(t.Context(), t, s, write("a", "n1")),
			startCommit(t.Context(), t, s, statestore.Stop{Alloc: "a"}),
			startCommit(t.Context(), t, s, write("b", "n2")),
			startCommit(t.Context(), t, s, statestore.Release{Alloc: "a"}),
		}
		log.holds(1)
		log.answer(nil)
		version := s.View().Version()
		for _, entry := range log.holds(3) {
			must.EqOp(t, version, entry.Base())
			version = entry.Version()
		}
		commits[1].stillWaits()
		log.answer(nil)

		for i, c := range commits {
			must.NoError(t, c.returned())
			must.EqOp(t, start+1+uint64(i), c.result.Index)
		}
		must.SliceEmpty(t, commits[2].result.Startable)
		must.Eq(t, []volume.AllocID{"b"}, commits[3].result.Startable)
		must.EqOp(t, version, s.View().Version())
	})
}

func TestABatchThatIsRefusedOrChangesNothingIsNotAppended(t *testing.T) {
	appends := 0
	s := openWithDisk(t, statestore.LogFunc(func(context.Context, []statestore.Entry) error {
		appends++
		return nil
	}))
	index := s.Do(write("a", "n1")).Index
	s.Refuses(volume.InUse, write("b", "n2"))
	for _, idle := range [][]statestore.Command{nil, {write("a", "n1")}, {addNode("n1")}, {addNode("n3"), statestore.RemoveNode{Node: "n3"}}} {
		must.Eq(t, statestore.Result{Index: index}, s.Do(idle...))
	}
	must.EqOp(t, 1, appends)
	must.EqOp(t, index, s.View().Index())
}

// startGroup leaves the log in an append that is shared by a placement, a rival that is refused for
// it, and a repeat that changes nothing.
func startGroup(t *testing.T, log *heldLog) (before *statestore.View, store *statestore.Store, placing, rival, repeat *commit) {
	s := openWithDisk(t, log)
	startCommit(t.Context(), t, s, addNode("n3"))
	placing = startCommit(t.Context(), t, s, write("a", "n1"))
	rival = startCommit(t.Context(), t, s, write("b", "n2"))
	repeat = startCommit(t.Context(), t, s, write("a", "n1"))
	log.holds(1)
	log.answer(nil)
	log.holds(1)
	return s.View(), s.Store, placing, rival, repeat
}

func TestAnAnswerThatRestsOnUnpublishedStateIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		_, _, placing, rival, repeat := startGroup(t, log)
		rival.stillWaits()
		repeat.stillWaits()

		log.answer(nil)
		must.NoError(t, placing.returned())
		must.ErrorIs(t, rival.returned(), volume.InUse)
		must.NoError(t, repeat.returned())
		must.Eq(t, statestore.Result{Index: placing.result.Index}, repeat.result)
	})
}

func TestAFailedAppendFailsAllThatWasDecidedOnTopOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		before, store, placing, rival, repeat := startGroup(t, log)
		log.answer(errDiskFull)
		for _, c := range []*commit{placing, rival, repeat} {
			must.ErrorIs(t, c.returned(), errDiskFull)
			must.False(t, errors.Is(c.err, statestore.ErrInDoubt))
			must.Zero(t, volume.ReasonOf(c.err))
			must.Eq(t, statestore.Result{Index: before.Index()}, c.result)
		}
		must.EqOp(t, before, store.View())
	})
}

func TestAfterAnAppendThatWroteNothingTheStoreGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		s := openWithDisk(t, log)
		before := s.View().Version()
		failing := startCommit(t.Context(), t, s, write("a", "n1"))
		queued := startCommit(t.Context(), t, s, write("b", "n2"))
		log.holds(1)
		log.answer(errDiskFull)
		must.ErrorIs(t, failing.returned(), statestore.ErrNotWritten)

		must.EqOp(t, before, log.holds(1)[0].Base())
		log.answer(nil)
		must.NoError(t, queued.returned())
		must.True(t, s.View().CanStart("b"))
	})
}

func TestAStoreInDoubtWithNoBarrierCommitsNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		before, store, placing, rival, _ := startGroup(t, log)
		log.answer(errTimedOut)
		mayTakeEffect(t, placing.returned())
		must.ErrorIs(t, placing.err, errTimedOut)
		must.Zero(t, volume.ReasonOf(rival.returned()))
		must.Error(t, rival.err)

		staged, err := store.Stage(write("b", "n2"))
		must.NoError(t, err)
		for _, err := range []error{
			errorOf(store.Apply(write("b", "n2"))),
			errorOf(store.Apply(write("b", "unknown"))),
			errorOf(store.ApplyAt(99)),
			errorOf(staged.CommitTo(t.Context(), log)),
			store.Restore(bytes.NewReader(withDisk(t).Snapshot())),
		} {
			must.ErrorIs(t, err, statestore.ErrInDoubt)
			must.ErrorIs(t, err, statestore.ErrNotWritten)
			must.ErrorContains(t, err, "must be opened again: timed out")
		}
		log.isIdle()
		must.EqOp(t, before, store.View())
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestAnAppendThatPanicsLeavesTheStoreInDoubtAndUnlocked(t *testing.T) {
	s := openWithDisk(t, statestore.LogFunc(func(context.Context, []statestore.Entry) error { panic("bug") }))
	must.Panic(t, func() { _, _ = s.Apply(write("a", "n1")) })
	must.ErrorIs(t, errorOf(s.Apply(write("b", "n2"))), statestore.ErrInDoubt)
	must.False(t, s.View().CanStart("a"))
	must.NoError(t, s.Close())
}

func TestACommitThatGivesUpBeforeItsTurnNeverTakesEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		s := openWithDisk(t, log)
		ctx, cancel := context.WithCancel(t.Context())
		startCommit(t.Context(), t, s, addNode("n3"))
		queued := startCommit(ctx, t, s, write("a", "n1"))
		cancel()
		late := startCommit(ctx, t, s, write("a", "n1"))
		for _, c := range []*commit{queued, late} {
			must.ErrorIs(t, c.returned(), context.Canceled)
			must.ErrorIs(t, c.err, statestore.ErrNotWritten)
		}
		log.holds(1)
		log.answer(nil)

		rival := startCommit(t.Context(), t, s, write("b", "n2"))
		log.holds(1)
		log.answer(nil)
		must.NoError(t, rival.returned())
	})
}

func TestGivingUpDuringAnAppendNeitherEndsItNorDeniesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newHeldLog(t)
		s := openWithDisk(t, log)
		ctx, cancel := context.WithCancel(t.Context())
		startCommit(t.Context(), t, s, addNode("n3"))
		sharing := []*commit{startCommit(ctx, t, s, addNode("n4")), startCommit(ctx, t, s, addNode("n5"))}
		log.holds(1)
		log.answer(nil)
		log.holds(2)
		cancel()
		synctest.Wait()
		log.answer(nil)

		// One of the two was making the append for both, and saw it through.
		must.True(t, (sharing[0].returned() == nil) != (sharing[1].returned() == nil))
		err := errors.Join(sharing[0].err, sharing[1].err)
		mayTakeEffect(t, err)
		must.ErrorIs(t, err, context.Canceled)
		must.True(t, s.View().Node("n4").Known && s.View().Node("n5").Known)
	})
}

func TestConcurrentCommitsMakeOneChainOfEntries(t *testing.T) {
	const writers, commitsEach = 8, 25
	shared := &sharedLog{t: t}
	leader, follower := shared.join(), shared.join()
	var group sync.WaitGroup
	errs := make([]error, writers)
	for writer := range writers {
		group.Go(func() {
			for i := range commitsEach {
				id := volume.NodeID(fmt.Sprint(writer, "-", i))
				_, err := leader.Apply(addNode(id))
				if err != nil || !leader.View().Node(id).Known {
					errs[writer] = errors.Join(errs[writer], err, fmt.Errorf("%s is not published", id))
				}
			}
		})
	}
	group.Wait()
	must.NoError(t, errors.Join(errs...))
	must.Len(t, writers*commitsEach, follower.catchUp())
	must.Eq(t, leader.Snapshot(), follower.Snapshot())
}

// closingLog records the order of its calls.
type closingLog struct {
	appending, proceed chan struct{}
	calls              []string
}

func (l *closingLog) Append(context.Context, []statestore.Entry) error {
	close(l.appending)
	<-l.proceed
	l.calls = append(l.calls, "append")
	return nil
}

func (l *closingLog) Close() error {
	l.calls = append(l.calls, "close")
	return errTimedOut
}

func TestCloseWaitsForTheCommitInProgressAndRefusesLaterOnes(t *testing.T) {
	log := &closingLog{appending: make(chan struct{}), proceed: make(chan struct{})}
	s := openWithDisk(t, log)
	committed := make(chan error)
	go func() { committed <- errorOf(s.Apply(write("a", "n1"))) }()
	<-log.appending
	go close(log.proceed)
	must.ErrorIs(t, s.Close(), errTimedOut)
	must.NoError(t, <-committed)
	must.NoError(t, s.Close())
	must.Eq(t, []string{"append", "close"}, log.calls)

	_, err := s.Apply(statestore.Release{Alloc: "a"})
	must.ErrorIs(t, err, statestore.ErrClosed)
	must.ErrorIs(t, err, statestore.ErrNotWritten)
	must.True(t, s.View().CanStart("a"))
}

func TestAStoreWithNoLogClosesToo(t *testing.T) {
	s := withDisk(t)
	must.NoError(t, s.Close())
	must.ErrorIs(t, errorOf(s.Apply(write("a", "n1"))), statestore.ErrClosed)
}

func TestCommitToWritesBeforeItPublishes(t *testing.T) {
	s := withDisk(t)
	before := s.View()
	staged, err := s.Stage(write("a", "n1"))
	must.NoError(t, err)
	var written []statestore.Entry
	outcome := errDiskFull
	transaction := statestore.LogFunc(func(_ context.Context, entries []statestore.Entry) error {
		must.EqOp(t, before, s.View())
		written = entries
		return outcome
	})
	must.ErrorIs(t, errorOf(staged.CommitTo(t.Context(), transaction)), errDiskFull)
	must.EqOp(t, before, s.View())

	outcome = nil
	result, err := staged.CommitTo(t.Context(), transaction)
	must.NoError(t, err)
	must.Eq(t, []volume.AllocID{"a"}, result.Startable)
	must.Len(t, 1, written)
	must.Eq(t, marshal(t, staged.Entry()), marshal(t, written[0]))
	must.EqOp(t, written[0].Version(), s.View().Version())

	written = nil
	must.ErrorIs(t, errorOf(staged.CommitTo(t.Context(), transaction)), volume.Stale)
	must.SliceEmpty(t, written)
}

func TestCommitToShutsOtherCommitsOut(t *testing.T) {
	for range 50 {
		s := withDisk(t)
		staged, err := s.Stage(write("a", "n1"))
		must.NoError(t, err)
		rival := make(chan error)
		_, err = staged.CommitTo(t.Context(), statestore.LogFunc(func(context.Context, []statestore.Entry) error {
			started := make(chan struct{})
			go func() {
				close(started)
				rival <- errorOf(s.Apply(write("b", "n2")))
			}()
			<-started
			return nil
		}))
		must.NoError(t, err)
		must.ErrorIs(t, <-rival, volume.InUse)
	}
}

func TestATransactionInDoubtStopsAStoreThatHasNoLog(t *testing.T) {
	s := withDisk(t)
	staged, err := s.Stage(write("a", "n1"))
	must.NoError(t, err)
	_, err = staged.CommitTo(t.Context(), statestore.LogFunc(func(context.Context, []statestore.Entry) error { return errTimedOut }))
	mayTakeEffect(t, err)
	must.ErrorIs(t, errorOf(s.Apply(write("b", "n2"))), statestore.ErrInDoubt)
}
