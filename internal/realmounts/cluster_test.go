//go:build linux

package realmounts

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

var nodeIDs = []volume.NodeID{"n1", "n2", "n3"}

// cluster is a host, with its store in a file, and three machines.
type cluster struct {
	t          *testing.T
	driver     driver
	machines   map[volume.NodeID]*machine
	storePath  string
	store      *statestore.Store
	stopRunner func()
	allocs     int // how many have been named

	mu    sync.Mutex
	calls []call
}

// call is a step that a machine was asked to perform.
type call struct {
	kind    claims.StepKind
	failure claims.Failure
}

func startCluster(t *testing.T, d driver) *cluster {
	c := &cluster{t: t, driver: d, machines: map[volume.NodeID]*machine{}, storePath: filepath.Join(newDir(t), "store")}
	for _, id := range nodeIDs {
		c.machines[id] = startMachine(t, id, d.command)
	}
	c.startHost()
	t.Cleanup(c.stopHost)
	for _, id := range nodeIDs {
		c.report(id)
	}
	return c
}

func (c *cluster) startHost() {
	store, err := boltstore.Open(c.storePath)
	must.NoError(c.t, err)
	c.store = store
	steps := runner.Runner{
		Store: store, Commit: store.Commit, Performer: &runner.Router{Store: store, Reach: c.reach},
		MinBackoff: 100 * time.Millisecond, MaxBackoff: 20 * time.Second,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)),
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { test.NoError(c.t, steps.Run(ctx)) })
	c.stopRunner = func() {
		cancel()
		running.Wait()
	}
}

func (c *cluster) stopHost() {
	c.stopRunner()
	test.NoError(c.t, c.store.Close())
}

func (c *cluster) reach(ctx context.Context, node volume.NodeID, step claims.Step) (claims.Outcome, error) {
	outcome, err := c.machines[node].client.Load().Perform(ctx, step)
	made := call{kind: step.Token.Kind}
	if err != nil {
		made.failure = claims.FailureOf(err)
		err = &made.failure
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, made)
	return outcome, err
}

// takeCalls returns the calls made since it was last called.
func (c *cluster) takeCalls() []call {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := c.calls
	c.calls = nil
	return calls
}

func (c *cluster) report(node volume.NodeID) {
	c.apply(statestore.PutNode{Node: c.machines[node].fingerprint(c.t.Context())})
}

func (c *cluster) apply(commands ...statestore.Command) {
	c.t.Helper()
	_, err := c.store.Apply(commands...)
	must.NoError(c.t, err)
}

// settle waits until no step is due.
func (c *cluster) settle() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for {
		view := c.store.View()
		due := slices.Collect(view.Steps())
		if len(due) == 0 {
			return
		}
		failedForGood := slices.ContainsFunc(due, func(step claims.Step) bool { return step.Failure.Final })
		if failedForGood || ctx.Err() != nil {
			for _, step := range due {
				c.t.Errorf("%s is still due: %s", step, step.Failure.Message)
			}
			c.t.FailNow()
		}
		_, _ = c.store.WaitNext(ctx, view) // the next round reports a time-out
	}
}

// tearDown releases every alloc and deletes every snapshot and volume. That must leave nothing on any machine.
func (c *cluster) tearDown() {
	for alloc := range c.store.View().Allocs() {
		c.apply(statestore.Release{Alloc: alloc.ID})
	}
	for snapshot := range c.store.View().Snapshots(statestore.SnapshotFilter{}) {
		c.apply(statestore.DeleteSnapshot{Snapshot: snapshot.Spec.Key()})
	}
	c.settle()
	for info := range c.store.View().Volumes(statestore.Filter{}) {
		c.apply(statestore.DeleteVolume{Volume: info.Spec.Key()})
	}
	c.settle()
	test.SliceEmpty(c.t, slices.Collect(c.store.View().Volumes(statestore.Filter{})))
	test.SliceEmpty(c.t, slices.Collect(c.store.View().Snapshots(statestore.SnapshotFilter{})))
	for _, m := range c.machines {
		m.expectNothingLeft()
	}
}
