package runner_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

// node has two CSI plugins that attach and stage, "a" and "b", and one that only publishes, "nfs".
func node(id string) statestore.Command {
	attaching := fingerprint.CSINode{Healthy: true, ExternalNodeID: id, Stages: true, HasController: true}
	controller := fingerprint.CSIController{Healthy: true, Creates: true, Attaches: true, Snapshots: true}
	return statestore.PutNode{Node: fingerprint.Node{
		ID:             volume.NodeID(id),
		HostPlugins:    map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "1"}},
		CSINodes:       map[volume.PluginID]fingerprint.CSINode{"a": attaching, "b": attaching, "nfs": {Healthy: true}},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{"a": controller, "b": controller},
	}}
}

func csiSpec(id string, plugin volume.PluginID) volume.Spec {
	return volume.Spec{Kind: volume.CSI, ID: id, Plugin: plugin, Capabilities: []volume.Capability{{Access: volume.MultiNodeMultiWriter}}}
}

func createCSI(id string, plugin volume.PluginID) statestore.Command {
	return statestore.CreateVolume{Spec: csiSpec(id, plugin)}
}

func registerCSI(id string, plugin volume.PluginID) statestore.Command {
	spec := csiSpec(id, plugin)
	spec.ExternalID = "disk-" + id
	return statestore.RegisterVolume{Spec: spec}
}

func createHost(id, node string) statestore.Command {
	return statestore.CreateVolume{Spec: volume.Spec{Kind: volume.Host, ID: id, Name: id, Plugin: "mkdir", Node: volume.NodeID(node)}}
}

func mount(alloc, source, node string) []statestore.Command {
	request := volume.Request{Name: "data", Kind: volume.CSI, Source: source, Access: volume.MultiNodeMultiWriter}
	id := volume.AllocID(alloc)
	return []statestore.Command{
		statestore.Place{Alloc: claims.Alloc{ID: id, Requests: []volume.Request{request}}, Node: volume.NodeID(node)},
		statestore.Mount{Alloc: id},
	}
}

func name(prefix string, i int) string { return fmt.Sprint(prefix, i) }

func succeed(_ context.Context, step claims.Step) (claims.Outcome, error) {
	return claims.Outcome{ExternalID: "disk-" + step.Token.Volume.ID, Path: "/data/" + step.Token.Volume.ID}, nil
}

func hang(ctx context.Context, _ claims.Step) (claims.Outcome, error) {
	<-ctx.Done()
	return claims.Outcome{}, ctx.Err()
}

func failWith(err error) runner.PerformerFunc {
	return func(context.Context, claims.Step) (claims.Outcome, error) { return claims.Outcome{}, err }
}

// rig is a runner on a store with nodes n0 to n3, in a bubble of fake time. It records calls and commits.
type rig struct {
	runner.Runner
	t    *testing.T
	stop func()

	mu      sync.Mutex
	calls   []call
	commits int

	// Read these only after stop.
	log         bytes.Buffer
	lastFailure claims.Failure
}

type call struct {
	step claims.Step
	at   time.Time
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.Store = statestore.New()
		r.Commit, r.Logger = r.Store.Commit, slog.New(slog.NewTextHandler(&r.log, nil))
		r.apply(node("n0"), node("n1"), node("n2"), node("n3"))
		test(t, r)
	})
}

func (r *rig) start(perform runner.PerformerFunc) {
	recording, commit := r.Runner, r.Commit
	recording.Performer = runner.PerformerFunc(func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
		r.mu.Lock()
		r.calls = append(r.calls, call{step, time.Now()})
		r.mu.Unlock()
		return perform(ctx, step)
	})
	recording.Commit = func(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
		r.mu.Lock()
		r.commits++
		if report, failed := commands[0].(statestore.FailStep); failed {
			r.lastFailure = report.Failure
		}
		r.mu.Unlock()
		return commit(ctx, commands...)
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	stopped := make(chan error)
	go func() { stopped <- recording.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		must.NoError(r.t, <-stopped)
	})
	r.t.Cleanup(r.stop)
	synctest.Wait()
}

// apply commits, and lets the runner do all that takes no time.
func (r *rig) apply(commands ...statestore.Command) {
	r.t.Helper()
	_, err := r.Store.Apply(commands...)
	must.NoError(r.t, err)
	synctest.Wait()
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) save() *bytes.Buffer {
	var snapshot bytes.Buffer
	must.NoError(r.t, r.Store.View().Save(&snapshot))
	return &snapshot
}

func (r *rig) due() []claims.Step { return slices.Collect(r.Store.View().Steps()) }

func (r *rig) called() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var steps []string
	for _, c := range r.calls {
		steps = append(steps, c.step.String())
	}
	return steps
}

func (r *rig) committed() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.commits
}

// finalFailure returns the message of the one step there is, which must have failed for good.
func (r *rig) finalFailure() string {
	r.t.Helper()
	due := r.due()
	must.Len(r.t, 1, due)
	must.True(r.t, due[0].Failure.Final)
	return due[0].Failure.Message
}
