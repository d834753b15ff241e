package strictcsi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

const (
	pluginID    = "strict"
	password    = "hunter2-hunter2"
	mountSecret = "sesame-sesame"
	callTimeout = 30 * time.Second
)

// cluster is a host built from a store, a runner and CSI clients, on a network that loses things.
// Only the test's goroutine changes it, but for what the mutex guards.
type cluster struct {
	t          *testing.T
	plugin     *strictcsi.Plugin
	store      *statestore.Store
	controller *csiplugin.Client
	machines   []*machine
	stopRunner func()
	log        bytes.Buffer

	mu      sync.Mutex
	luck    *rand.Rand
	faulty  bool
	reports []statestore.Command // every one that the runner sent, delivered or not
	counts  map[string]int
}

type machine struct {
	id     volume.NodeID
	dir    string
	client *csiplugin.Client
	boots  int
	off    bool
}

// externalID is the plugin's ID for the machine.
func (m *machine) externalID() string { return "i-" + string(m.id) }

func newCluster(t *testing.T, features strictcsi.Features, luck *rand.Rand) *cluster {
	c := &cluster{t: t, plugin: strictcsi.New(t, features), store: statestore.New(), luck: luck, counts: map[string]int{}}
	c.controller = c.connect(c.plugin.ServeController(), "")
	for i, zone := range []string{"a", "a", "b"} {
		m := &machine{id: volume.NodeID("n" + strconv.Itoa(i)), dir: t.TempDir()}
		m.client = c.connect(c.plugin.ServeNode(m.externalID(), zone), m.dir)
		c.machines = append(c.machines, m)
		c.boot(m)
	}
	c.plugin.Inject(c.fateOfCall)
	c.startRunner()
	t.Cleanup(func() { c.stopRunner() })
	return c
}

func (c *cluster) connect(dial strictcsi.Dialer, dir string) *csiplugin.Client {
	client, err := csiplugin.New(csiplugin.Config{Plugin: pluginID, Cluster: "chaos", Dial: dial, MountDir: dir, Timeout: callTimeout})
	must.NoError(c.t, err)
	c.t.Cleanup(func() { must.NoError(c.t, client.Close()) })
	return client
}

func (c *cluster) machine(id volume.NodeID) *machine {
	return c.machines[slices.IndexFunc(c.machines, func(m *machine) bool { return m.id == id })]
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

// boot reports a machine's new boot ID before it takes any step, as a host must.
func (c *cluster) boot(m *machine) {
	c.plugin.PowerOn(m.externalID())
	m.off = false
	m.boots++
	node := fingerprint.Node{ID: m.id, BootID: strconv.Itoa(m.boots)}
	must.NoError(c.t, m.client.FingerprintNode(c.t.Context(), &node))
	must.NoError(c.t, c.controller.FingerprintController(c.t.Context(), &node))
	c.apply(statestore.PutNode{Node: node}, statestore.UnfenceNode{Node: m.id})
}

func (c *cluster) powerOff(m *machine) {
	c.plugin.PowerOff(m.externalID())
	m.off = true
}

func (c *cluster) fence(m *machine) {
	c.plugin.Fence(m.externalID())
	m.off = true
	// A fence skips the steps that remove a node's directories, and leaves them to the host.
	for _, name := range []string{"staging", "targets"} {
		must.NoError(c.t, os.RemoveAll(filepath.Join(m.dir, name)))
	}
	c.apply(statestore.FenceNode{Node: m.id, Epoch: c.store.View().Node(m.id).Epoch})
}

func (c *cluster) startRunner() {
	ctx, cancel := context.WithCancel(c.t.Context())
	r := runner.Runner{
		Store: c.store, Commit: c.commit, Performer: runner.PerformerFunc(c.perform),
		MaxBackoff: 8 * time.Second, Logger: slog.New(slog.NewTextHandler(&c.log, nil)),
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

// perform sends a step over the host's own RPC.
func (c *cluster) perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	step, err := statestore.DecodeStep(statestore.EncodeStep(step))
	if err != nil {
		return claims.Outcome{}, err
	}
	if step.OnController() {
		return c.controller.Perform(ctx, step)
	}
	return c.machine(step.Node).client.Perform(ctx, step)
}

// commit loses some reports on the way to the store, and some answers on the way back.
func (c *cluster) commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports = append(c.reports, commands...)
	if c.strikes("lost report", 10) {
		return statestore.Result{}, errors.New("no leader")
	}
	result, err := c.store.Commit(ctx, commands...)
	if c.strikes("lost acknowledgement", 10) {
		return statestore.Result{}, errors.New("leadership lost")
	}
	return result, err
}

func (c *cluster) fateOfCall(call strictcsi.Call) strictcsi.Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[call.Method]++
	fault := strictcsi.Fault{Delay: time.Duration(1+c.luck.IntN(2000)) * time.Millisecond}
	switch {
	case c.strikes("failed call", 8):
		fault.Code = pick(c.luck, codes.Unavailable, codes.Internal, codes.Aborted, codes.ResourceExhausted, codes.Unknown, codes.PermissionDenied)
	case c.strikes("lost reply", 8):
		fault.Code, fault.Applied = pick(c.luck, codes.Unavailable, codes.DeadlineExceeded), true
	case c.strikes("hung call", 40):
		fault.Delay, fault.Applied = 2*callTimeout, c.luck.IntN(2) == 0
	case call.Method != "CreateVolume" && c.strikes("refused call", 25):
		// To refuse a create says that there is no volume, which after a lost reply would be a lie.
		fault.Code = pick(c.luck, codes.Unauthenticated, codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition)
	}
	return fault
}

// strikes reports whether a fault with odds of one in n happens now. The caller holds the mutex.
func (c *cluster) strikes(fault string, n int) bool {
	strikes := c.faulty && c.luck.IntN(n) == 0
	if strikes {
		c.counts[fault]++
	}
	return strikes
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

// retryFinal is the operator, who has mended whatever made a step fail for good.
func (c *cluster) retryFinal() (retried bool) {
	for step := range c.store.View().Steps() {
		if step.Failure.Final {
			retried = c.try(statestore.RetryStep{Token: step.Token}) || retried
		}
	}
	return retried
}

// settle ends the faults and outages, and waits until no step is due.
func (c *cluster) settle() {
	c.t.Helper()
	c.locked(func() { c.faulty = false })
	for _, m := range c.machines {
		if m.off {
			c.boot(m)
			synctest.Wait()
		}
	}
	for range 120 {
		c.retryFinal()
		if c.pass(5 * time.Second); len(slices.Collect(c.store.View().Steps())) == 0 {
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
