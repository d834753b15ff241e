package server

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestReadsAndRefusalsAppendNothing(t *testing.T) {
	a, _, c := startMembers(t)
	a.mustPut("n")
	before := a.raft.LastIndex()
	readAndBeRefused := func() {
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				test.EqOp(t, http.StatusOK, a.answer("GET", "/v1/nodes"))
				test.EqOp(t, http.StatusNotFound, a.answer("GET", "/v1/volume/absent"))
				test.EqOp(t, http.StatusNotFound, a.answer("DELETE", "/v1/volume/absent"))
			})
		}
		readers.Wait()
	}
	readAndBeRefused()
	c.web.Close() // two of three are enough
	readAndBeRefused()
	must.EqOp(t, before, a.raft.LastIndex())
}

func TestTheLogHoldsChanges(t *testing.T) {
	a, b, _ := startMembers(t)
	a.mustPut("n")
	var last raft.Log
	must.NoError(t, a.entries.GetLog(a.raft.LastIndex(), &last))
	must.EqOp(t, changesEntry, entryKind(last.Data[0]))
	eventually(t, func() bool { return b.fsm.store.View().Node("n").Known })
}

func TestADeposedLeaderAnswersNothing(t *testing.T) {
	for name, isolate := range map[string]func(a, b, c *member){
		"its peers are in a later term": func(_, _, _ *member) {},
		"its peers do not answer": func(_, b, c *member) {
			b.web.Close()
			c.web.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, c := startMembers(t)
			a.mustPut("old")
			a.awaitFollowers(b, c)
			a.leave(b, c)
			b.elect()
			b.mustPut("new")
			isolate(a, b, c)

			must.EqOp(t, api.NotDone, a.answer("GET", "/v1/nodes"))
			must.EqOp(t, api.NotDone, a.answer("DELETE", "/v1/volume/absent"))
			// These pass by the check that begins a request, as one does that was deposed halfway.
			_, err := a.commit(t.Context(), statestore.SetNodeStatus{Node: "new"})
			must.True(t, api.HasStatus(err, api.NotDone), must.Sprint("a refusal: ", err))
			must.Zero(t, volume.ReasonOf(err))
			_, err = a.commit(t.Context())
			must.True(t, api.HasStatus(err, api.NotDone), must.Sprint("a batch that changes nothing: ", err))
			must.EqOp(t, raft.Leader, a.raft.State(), must.Sprint("Raft itself found out, so nothing was tested"))
		})
	}
}

func TestAServerIsNotCountedUnderAnothersName(t *testing.T) {
	a, b, _ := startMembers(t)
	a.mustPut("n")
	misaddressed := newQuorum("a", map[volume.NodeID]*api.Client{"b": a.clients["a"], "c": a.clients["a"]})
	must.ErrorContains(t, misaddressed.confirm(t.Context(), b.raft.CurrentTerm()), "answers at the address of")
}

func TestALeaderCatchesUpAgainInEachTerm(t *testing.T) {
	a, b, c := startMembers(t)
	a.mustPut("first")
	a.awaitFollowers(b, c)
	a.leave(b, c)
	b.elect()
	b.mustPut("second")
	a.join(b, c)
	b.awaitFollowers(a, c)
	b.leave(a, c)
	a.elect()

	must.NoError(t, a.confirmLeadership(t.Context()))
	must.True(t, a.fsm.store.View().Node("second").Known)
	a.requireBarrierLast()
}

func TestAWriteInDoubtIsSettledBeforeTheNextRead(t *testing.T) {
	a, _, _ := startMembers(t)
	a.mustPut("first")

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	resume := make(chan struct{})
	stall := func() {
		giveUp()
		<-resume
	}
	a.logged.before.Store(&stall)
	err := a.raftLog.write(ctx, encodeClusterID(7))
	close(resume)
	must.ErrorIs(t, err, context.Canceled)

	must.NoError(t, a.confirmLeadership(t.Context()))
	must.EqOp(t, 7, a.fsm.clusterID.Load())
	a.requireBarrierLast()
}

func (m *member) requireBarrierLast() {
	m.t.Helper()
	var last raft.Log
	must.NoError(m.t, m.entries.GetLog(m.raft.LastIndex(), &last))
	must.EqOp(m.t, raft.LogBarrier, last.Type)
}

func TestAFailedWriteSaysWhetherItMayTakeEffect(t *testing.T) {
	a, b, c := startMembers(t)
	a.mustPut("first")
	a.awaitFollowers(b, c)
	_, err := b.commit(t.Context(), putNode("on a follower"))
	must.True(t, api.HasStatus(err, api.NotDone), must.Sprint(err))

	a.leave(b, c)
	before := a.raft.LastIndex()
	outcome := make(chan error, 1)
	go func() {
		_, err := a.commit(t.Context(), putNode("lost"))
		outcome <- err
	}()
	eventually(t, func() bool { return a.raft.LastIndex() > before })
	b.elect()
	b.mustPut("second")
	a.join(b, c)
	err = <-outcome
	must.True(t, api.HasStatus(err, api.InDoubt), must.Sprint(err))

	// The same store commits again once it leads again, on top of what was really written.
	b.awaitFollowers(a, c)
	b.leave(a, c)
	a.elect()
	a.mustPut("third")
	must.False(t, a.fsm.store.View().Node("lost").Known)
	must.True(t, a.fsm.store.View().Node("second").Known)
}

func TestASkippedBatchMayBeSentAgain(t *testing.T) {
	a, _, _ := startMembers(t)
	must.NoError(t, a.confirmLeadership(t.Context()))
	rival := newReplica(t)
	rival.mustCommit(t, putNode("rival"))
	overtake := func() {
		_, err := a.fsm.store.Follower().Apply(rival.appended[0])
		test.NoError(t, err)
	}
	a.logged.before.Store(&overtake)

	_, err := a.commit(t.Context(), putNode("skipped"))
	must.True(t, api.HasStatus(err, api.NotDone), must.Sprint(err))
	must.False(t, a.fsm.store.View().Node("skipped").Known)
}
