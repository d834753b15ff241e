package statestore_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file has the logs that the tests commit through.

// openWithDisk returns a store on a log, in the state that withDisk leaves. The log has had no call.
func openWithDisk(t *testing.T, log statestore.Log) fixture.Store {
	s := fixture.NewStore(t)
	s.Store = open(t, statestore.Config{Log: log, Rows: yieldRows(slices.Collect(withDisk(t).View().Rows()))})
	return s
}

// heldLog is a log whose every append waits for the test to answer it. It needs a synctest bubble.
type heldLog struct {
	t       *testing.T
	appends chan []statestore.Entry
	answers chan error
}

func newHeldLog(t *testing.T) *heldLog {
	return &heldLog{t: t, appends: make(chan []statestore.Entry, 1), answers: make(chan error)}
}

func (l *heldLog) Append(ctx context.Context, entries []statestore.Entry) error {
	l.appends <- entries
	select {
	case err := <-l.answers:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the context of an append ended: %w", ctx.Err())
	}
}

// holds returns the entries of the append in progress, which must have so many.
func (l *heldLog) holds(count int) []statestore.Entry {
	l.t.Helper()
	synctest.Wait()
	must.EqOp(l.t, 1, len(l.appends), must.Sprint("no append is in progress"))
	entries := <-l.appends
	must.Len(l.t, count, entries)
	return entries
}

// answer ends the append in progress.
func (l *heldLog) answer(err error) {
	l.answers <- err
	synctest.Wait()
}

func (l *heldLog) isIdle() {
	l.t.Helper()
	synctest.Wait()
	must.Zero(l.t, len(l.appends), must.Sprint("an append is in progress"))
}

// commit is a call of Commit in a goroutine of its own.
type commit struct {
	t      *testing.T
	done   chan struct{}
	result statestore.Result
	err    error
}

// startCommit returns once the commit has ended or is blocked, so commits queue in the order started.
func startCommit(ctx context.Context, t *testing.T, s fixture.Store, batch ...statestore.Command) *commit {
	c := &commit{t: t, done: make(chan struct{}, 1)}
	go func() {
		c.result, c.err = s.Commit(ctx, batch...)
		c.done <- struct{}{}
	}()
	synctest.Wait()
	return c
}

func (c *commit) stillWaits() {
	c.t.Helper()
	must.Zero(c.t, len(c.done), must.Sprint("the commit has returned"))
}

func (c *commit) returned() error {
	c.t.Helper()
	must.EqOp(c.t, 1, len(c.done), must.Sprint("the commit has not returned"))
	return c.err
}

// sharedLog is one sequence of entries that several replicas append to. A replica sees the entries
// of the others only when it appends, or asks for a barrier.
type sharedLog struct {
	t       *testing.T
	entries [][]byte
}

// replica is a store, with its end of a sharedLog.
type replica struct {
	fixture.Store
	shared *sharedLog
	read   int // how many of the entries its follower has had

	// beforeAppend, if set, can hold up or fail an append. afterWrite can fail one that was written.
	beforeAppend, afterWrite, beforeBarrier func() error
	barriers                                int
}

func (l *sharedLog) join() *replica {
	succeed := func() error { return nil }
	r := &replica{shared: l, beforeAppend: succeed, afterWrite: succeed, beforeBarrier: succeed}
	r.Store = openWithDisk(l.t, r)
	return r
}

func (r *replica) Append(_ context.Context, entries []statestore.Entry) error {
	if err := r.beforeAppend(); err != nil {
		return err
	}
	for _, entry := range entries {
		data, err := entry.MarshalBinary()
		must.NoError(r.shared.t, err)
		r.shared.entries = append(r.shared.entries, data)
	}
	if err := r.afterWrite(); err != nil {
		return err
	}
	r.catchUp()
	return nil
}

func (r *replica) Barrier(context.Context) error {
	r.barriers++
	if err := r.beforeBarrier(); err != nil {
		return err
	}
	r.catchUp()
	return nil
}

// catchUp gives the follower the entries that it has not had, and returns what it did with each.
func (r *replica) catchUp() (results []statestore.Result) {
	for ; r.read < len(r.shared.entries); r.read++ {
		entry, err := statestore.DecodeEntry(r.shared.entries[r.read])
		must.NoError(r.shared.t, err)
		result, err := r.Follower().Apply(entry)
		must.NoError(r.shared.t, err)
		results = append(results, result)
	}
	return results
}

// failOnce returns a hook that fails its first call.
func failOnce(err error) func() error {
	return func() error {
		defer func() { err = nil }()
		return err
	}
}

// addNode is a change that conflicts with nothing.
func addNode(id volume.NodeID) statestore.Command {
	return statestore.PutNode{Node: fixture.Node(id, "a")}
}
