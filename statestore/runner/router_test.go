package runner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

var (
	refuseConnection = failWith(fmt.Errorf("%w: connection refused", runner.ErrNotReached))
	dropConnection   = failWith(errors.New("connection reset"))
)

// fleet is the nodes that a router reaches. One that has no behaviour succeeds.
type fleet struct {
	mu         sync.Mutex
	behaviours map[volume.NodeID]runner.PerformerFunc
	tried      []volume.NodeID
}

func (f *fleet) reach(ctx context.Context, node volume.NodeID, step claims.Step) (claims.Outcome, error) {
	f.mu.Lock()
	f.tried = append(f.tried, node)
	behave := f.behaviours[node]
	f.mu.Unlock()
	if behave == nil {
		behave = succeed
	}
	return behave(ctx, step)
}

func (f *fleet) set(node volume.NodeID, behave runner.PerformerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.behaviours[node] = behave
}

// route returns the nodes that were tried, in order, each once for a run of calls.
func (f *fleet) route() []volume.NodeID {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Compact(slices.Clone(f.tried))
}

// startRouter has a call time out after a minute, and a failure be retried within a second.
func (r *rig) startRouter() *fleet {
	f := &fleet{behaviours: map[volume.NodeID]runner.PerformerFunc{}}
	r.Timeout = time.Minute
	r.MaxBackoff = time.Second
	router := &runner.Router{Store: r.Store, Reach: f.reach}
	r.start(router.Perform)
	return f
}

func placeOf(node string) volume.Segments { return volume.Segments{"host": node} }

// localNode has a CSI plugin, "lvm", whose volumes live on the node.
func localNode(id string) statestore.Command {
	report := fingerprint.CSINode{Healthy: true, ExternalNodeID: id, HasController: true, Topology: placeOf(id)}
	return statestore.PutNode{Node: fingerprint.Node{
		ID:             volume.NodeID(id),
		CSINodes:       map[volume.PluginID]fingerprint.CSINode{"lvm": report},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{"lvm": {Healthy: true, Creates: true, Snapshots: true}},
	}}
}

func createLocal(id, node string) statestore.Command {
	spec := csiSpec(id, "lvm")
	spec.Topology = volume.Topology{placeOf(node)}
	return statestore.CreateVolume{Spec: spec}
}

func TestRouterSendsEachStepToItsNodeOrTheBestController(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		r.apply(createCSI("db", "a"))
		r.apply(mount("web", "db", "n2")...)
		r.apply(createHost("dir", "n3"))
		must.Eq(t, []volume.NodeID{"n0", "n0", "n2", "n2", "n3"}, f.tried)
		must.SliceEmpty(t, r.due())
	})
}

func TestRouterPassesAControllerThatIsNotReached(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		f.set("n0", refuseConnection)
		f.set("n1", refuseConnection)
		r.apply(createCSI("db", "a"))
		must.Eq(t, []volume.NodeID{"n0", "n1", "n2"}, f.route())
		must.Eq(t, 1, r.committed())
		must.SliceEmpty(t, r.due())
	})
}

func TestRouterLeavesAControllerThatAnsweredOnlyWhenTheStoreDoes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		f.set("n0", failWith(&claims.Failure{Message: "busy"}))
		r.apply(createCSI("db", "a"))
		r.pass(10 * time.Second)
		must.Eq(t, []volume.NodeID{"n0"}, f.route())

		r.apply(statestore.SetNodeStatus{Node: "n0", Status: fingerprint.Down})
		r.pass(time.Second)
		must.SliceEmpty(t, r.due())
	})
}

func TestRouterWaitsOutACallThatMayBeRunning(t *testing.T) {
	panics := func(context.Context, claims.Step) (claims.Outcome, error) { panic("in reach") }
	for name, test := range map[string]struct {
		first, later runner.PerformerFunc
		down         bool
		message      string
	}{
		"hangs":             {first: hang, later: hang},
		"keeps dropping":    {first: dropConnection, later: dropConnection, message: "connection reset"},
		"drops, then hangs": {first: dropConnection, later: hang, message: "connection reset"},
		"drops, then gone":  {first: dropConnection, later: refuseConnection, message: "n0 may still be running an earlier call"},
		"drops, then down":  {first: dropConnection, down: true, message: "or for a fence of that node"},
		"panics, then down": {first: panics, down: true, message: "or for a fence of that node"},
	} {
		for _, fenced := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, fenced %t", name, fenced), func(t *testing.T) {
				withRig(t, func(t *testing.T, r *rig) {
					f := r.startRouter()
					f.set("n0", test.first)
					r.apply(createCSI("db", "a"))
					f.set("n0", test.later)
					if test.down {
						r.apply(statestore.SetNodeStatus{Node: "n0", Status: fingerprint.Down})
					}
					r.pass(55 * time.Second)
					must.Eq(t, []volume.NodeID{"n0"}, f.route())
					must.StrContains(t, r.due()[0].Failure.Message, test.message)

					if fenced {
						r.apply(statestore.FenceNode{Node: "n0"})
					} else {
						r.pass(5 * time.Second)
					}
					r.pass(2 * time.Second)
					must.Eq(t, []volume.NodeID{"n0", "n1"}, f.route())
					must.SliceEmpty(t, r.due())
				})
			})
		}
	}
}

func TestRouterKeepsAnUndoFromOvertakingOnAnotherController(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		f.set("n0", dropConnection)
		r.apply(registerCSI("db", "a"))
		r.apply(mount("web", "db", "n2")...)
		f.set("n0", refuseConnection)
		r.apply(statestore.Release{Alloc: "web"})
		r.pass(59 * time.Second)
		must.Eq(t, claims.Detach, r.due()[0].Token.Kind)
		must.Eq(t, []volume.NodeID{"n0"}, f.route())
		r.pass(3 * time.Second)
		must.SliceEmpty(t, r.due())
	})
}

func TestRouterSaysWhatItWaitsFor(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		all := []volume.NodeID{"n0", "n1", "n2", "n3"}
		for _, node := range all {
			f.set(node, refuseConnection)
		}
		r.apply(createCSI("db", "a"))
		must.StrHasPrefix(t, "waiting for any of 4 controllers of a", r.due()[0].Failure.Message)

		for _, node := range all {
			r.apply(statestore.SetNodeStatus{Node: node, Status: fingerprint.Down})
		}
		r.pass(time.Second)
		must.Eq(t, "waiting for a node that is up to report a controller of a", r.due()[0].Failure.Message)
	})
}

func TestRouterWaitsForAVolumesHome(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.startRouter()
		f.set("l1", refuseConnection)
		r.apply(localNode("l0"), localNode("l1"), createLocal("db", "l1"))
		r.apply(statestore.RemoveNode{Node: "l1"})
		r.pass(5 * time.Minute)
		must.StrHasPrefix(t, "waiting for the node l1, whose controller of lvm alone may", r.due()[0].Failure.Message)

		f.set("l1", succeed)
		r.pass(time.Second)
		must.SliceEmpty(t, r.due())
		must.Eq(t, []volume.NodeID{"l1"}, f.route())
	})
}

func TestRouterNeedsItsFields(t *testing.T) {
	_, err := new(runner.Router).Perform(t.Context(), claims.Step{})
	must.ErrorContains(t, err, "a Store and a Reach")
}
