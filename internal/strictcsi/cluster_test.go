package strictcsi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

const (
	pluginID    = "strict"
	password    = "hunter2-hunter2"
	mountSecret = "sesame-sesame"
	callTimeout = 30 * time.Second
)

// cluster is a host built from a store, a runner, a router and CSI clients, on a network that loses
// things. Only the test's goroutine changes it, but for what the mutex guards.
type cluster struct {
	t        *testing.T
	layout   layout
	plugin   *strictcsi.Plugin
	store    *statestore.Store
	machines []*machine
	ledger   ledger
	// formerNodes are the IDs that renamed machines had, until they are fenced.
	formerNodes []volume.NodeID
	namesGiven  int
	stopRunner  func()
	log         bytes.Buffer

	mu      sync.Mutex
	agents  map[volume.NodeID]agent // of the nodes that can be reached
	luck    *rand.Rand
	faulty  bool
	reports []statestore.Command // every one that the runner sent, delivered or not
	counts  map[string]int
}

// layout is a plugin, and how it is deployed on three machines.
type layout struct {
	strictcsi.Features
	// Controllers is how many of the machines run one.
	Controllers int
}

func (l layout) zones() []string {
	if l.Local {
		return []string{"a", "b", "c"}
	}
	return []string{"a", "a", "b"}
}

func newCluster(t *testing.T, l layout, luck *rand.Rand) *cluster {
	c := &cluster{
		t:      t,
		layout: l,
		plugin: strictcsi.New(t, l.Features),
		store:  statestore.New(),
		ledger: ledger{},
		agents: map[volume.NodeID]agent{},
		luck:   luck,
		counts: map[string]int{},
	}
	dir := t.TempDir()
	for i, zone := range l.zones() {
		m := &machine{
			node:     volume.NodeID(c.newName("n")),
			zone:     zone,
			dir:      filepath.Join(dir, strconv.Itoa(i)),
			controls: i < l.Controllers,
		}
		c.machines = append(c.machines, m)
		c.install(m)
		c.boot(m)
	}
	c.plugin.Inject(c.fateOfCall)
	c.startRunner()
	t.Cleanup(func() {
		c.stopRunner()
		if t.Failed() {
			t.Logf("%+v\n%s", l, strings.Join(c.plugin.History(), "\n"))
		}
	})
	return c
}

// newName returns a name that has not been used.
func (c *cluster) newName(prefix string) string {
	c.namesGiven++
	return prefix + strconv.Itoa(c.namesGiven)
}

func (c *cluster) apply(commands ...statestore.Command) {
	c.t.Helper()
	_, err := c.store.Apply(commands...)
	must.NoError(c.t, err)
}

// try applies commands that the rules may refuse, and reports whether they passed.
func (c *cluster) try(commands ...statestore.Command) bool {
	c.t.Helper()
	_, err := c.store.Apply(commands...)
	must.False(c.t, errors.Is(err, volume.Invalid), must.Sprint(err))
	return err == nil
}

func (c *cluster) startRunner() {
	ctx, cancel := context.WithCancel(c.t.Context())
	r := runner.Runner{
		Store:      c.store,
		Commit:     c.commit,
		Performer:  &runner.Router{Store: c.store, Reach: c.reach},
		MaxBackoff: 8 * time.Second,
		Logger:     slog.New(slog.NewTextHandler(&c.log, nil)),
	}
	ended := make(chan error, 1)
	go func() { ended <- r.Run(ctx) }()
	c.stopRunner = sync.OnceFunc(func() {
		cancel()
		must.NoError(c.t, <-ended)
		synctest.Wait()
	})
}

// restartFromSnapshot cuts off the calls in flight, and keeps nothing but the snapshot's bytes.
func (c *cluster) restartFromSnapshot() {
	c.stopRunner()
	var snapshot bytes.Buffer
	must.NoError(c.t, c.store.View().Save(&snapshot))
	c.store = statestore.New()
	must.NoError(c.t, c.store.Restore(&snapshot))
	c.startRunner()
}

// reach is the host's own RPC. It can tell a node that is off from an answer.
func (c *cluster) reach(ctx context.Context, node volume.NodeID, step claims.Step) (claims.Outcome, error) {
	c.mu.Lock()
	agent, connected := c.agents[node]
	c.mu.Unlock()
	if !connected {
		return claims.Outcome{}, runner.ErrNotReached
	}
	outcome, err := agent.Perform(ctx, step)
	if err != nil {
		answer := claims.FailureOf(err)
		return claims.Outcome{}, &answer
	}
	return outcome, nil
}

func (c *cluster) volumes() []statestore.VolumeInfo {
	return slices.Collect(c.store.View().Volumes(statestore.Filter{AllNamespaces: true}))
}

func (c *cluster) snapshots() []volume.Snapshot {
	return slices.Collect(c.store.View().Snapshots(statestore.SnapshotFilter{AllNamespaces: true}))
}

func (c *cluster) allocs() []claims.Alloc { return slices.Collect(c.store.View().Allocs()) }

func (c *cluster) count(what string) {
	c.locked(func() { c.counts[what]++ })
}

func (c *cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// pass lets the bubble's clock run, and returns once all that is due by then has happened.
func (c *cluster) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// settle ends the faults and outages, and waits until no step is due.
func (c *cluster) settle() {
	c.t.Helper()
	c.locked(func() { c.faulty = false })
	for _, m := range c.machines {
		if m.off {
			c.boot(m)
		}
	}
	for len(c.formerNodes) > 0 {
		c.fenceFormerNode()
	}
	for range 120 {
		c.mend()
		c.pass(5 * time.Second)
		c.requireNothingLost()
		if len(slices.Collect(c.store.View().Steps())) == 0 {
			return
		}
	}
	var due []string
	for step := range c.store.View().Steps() {
		due = append(due, fmt.Sprintf("%s (%s)", step, step.Failure.Message))
	}
	c.t.Fatalf("still due ten minutes after the last fault: %q", due)
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
