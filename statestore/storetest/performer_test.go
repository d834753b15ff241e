package storetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
	"github.com/berth/berth/volume/hostplugin"
)

var specWithSecret = volume.Spec{
	Kind: volume.CSI, ID: "db", Plugin: memplugin.CSI, MinBytes: gib, MutableParameters: map[string]string{"iops": "3000"},
	Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}, Secrets: volume.NewSecrets(map[string]string{"token": "hunter2"}),
}

func pluginOn(t *testing.T, node fingerprint.Node) *memplugin.Plugin {
	plugin := memplugin.New(statestore.New().Commit)
	must.NoError(t, plugin.PutNode(t.Context(), node))
	return plugin
}

func TestCheckPerformerPassesTheMemoryPlugin(t *testing.T) {
	node := memplugin.Node("n1", "a")
	changeCSI(node, func(plugin *fingerprint.CSINode) { plugin.AttachLimit = 2 })
	plugin := pluginOn(t, node)
	must.NoError(t, CheckPerformer(plugin, node, specWithSecret))
	must.NoError(t, CheckPerformer(plugin, node, volume.Spec{Kind: volume.Host, ID: "cache", Plugin: memplugin.Host, MinBytes: gib}))
	must.NoError(t, plugin.Misuse())
	must.SliceEmpty(t, plugin.Disks())
	must.SliceEmpty(t, plugin.Snapshots())
}

func TestCheckPerformerPassesTheHostPlugin(t *testing.T) {
	dir := t.TempDir()
	agent, err := hostplugin.Open(t.Context(), hostplugin.Config{NodeID: "n1", StateDir: filepath.Join(dir, "state"), VolumesDir: filepath.Join(dir, "volumes")})
	must.NoError(t, err)
	defer func() { must.NoError(t, agent.Close()) }()
	node := fingerprint.Node{ID: "n1", HostPlugins: agent.Report().HostPlugins}
	must.NoError(t, CheckPerformer(agent, node, volume.Spec{Kind: volume.Host, ID: "cache", Plugin: hostplugin.Mkdir}))
	must.MapEmpty(t, agent.Report().HostVolumes)
}

func TestCheckPerformerPassesTheCSIClient(t *testing.T) {
	plugin := strictcsi.New(t, strictcsi.Features{
		Attaches: true, Stages: true, ExpandsOnline: true, ExpandsOnNodes: true, Modifies: true, Snapshots: true, SnapshotPolls: 1,
	})
	client := func(config csiplugin.Config) *csiplugin.Client {
		config.Plugin, config.Cluster = "ebs", "test"
		client, err := csiplugin.New(config)
		must.NoError(t, err)
		t.Cleanup(func() { must.NoError(t, client.Close()) })
		return client
	}
	controller := client(csiplugin.Config{Dial: plugin.ServeController()})
	local := client(csiplugin.Config{Dial: plugin.ServeNode("i-1", ""), MountDir: t.TempDir()})
	node := fingerprint.Node{ID: "n1"}
	must.NoError(t, controller.FingerprintController(t.Context(), &node))
	must.NoError(t, local.FingerprintNode(t.Context(), &node))
	route := runner.PerformerFunc(func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
		if step.OnController() {
			return controller.Perform(ctx, step)
		}
		return local.Perform(ctx, step)
	})
	spec := specWithSecret
	spec.Plugin = "ebs"
	must.NoError(t, CheckPerformer(route, node, spec))
	must.SliceEmpty(t, plugin.Remains())
}

// middleware stands between a caller and a correct performer.
type middleware func(context.Context, claims.Step, runner.Performer) (claims.Outcome, error)

func (m middleware) around(next runner.Performer) runner.Performer {
	return runner.PerformerFunc(func(ctx context.Context, step claims.Step) (claims.Outcome, error) { return m(ctx, step, next) })
}

// changing returns middleware that changes the replies to one kind of step, or to all if that is zero.
func changing(kind claims.StepKind, change func(claims.Step, *reply)) middleware {
	return func(ctx context.Context, step claims.Step, next runner.Performer) (claims.Outcome, error) {
		var r reply
		r.outcome, r.err = next.Perform(ctx, step)
		if kind == 0 || kind == step.Token.Kind {
			change(step, &r)
		}
		return r.outcome, r.err
	}
}

func TestCheckPerformerCatchesWrongPerformers(t *testing.T) {
	var serial atomic.Int64
	var deleted, published sync.Map
	for name, c := range map[string]struct {
		wrong middleware
		want  string
	}{
		"makes a disk for each call": {changing(claims.Create, func(_ claims.Step, r *reply) {
			r.outcome.ExternalID += fmt.Sprint(serial.Add(1))
		}), "when it is repeated"},
		"takes a snapshot for each call": {changing(claims.TakeSnapshot, func(_ claims.Step, r *reply) {
			r.outcome.ExternalID += fmt.Sprint(serial.Add(1))
		}), "take-snapshot db-1-snapshot: it gives"},
		"cannot modify": {changing(claims.Modify, func(_ claims.Step, r *reply) { r.err = errors.New("no such step") }), "modify db-1: it fails"},
		"fails to delete what is gone": {changing(claims.Delete, func(step claims.Step, r *reply) {
			if r.err == nil {
				if _, again := deleted.LoadOrStore(step.Token, true); again {
					r.err = errors.New("not found")
				}
			}
		}), "delete db-1: when it is repeated: it fails: not found"},
		"fails to undo what it has not done": {changing(0, func(step claims.Step, r *reply) {
			if step.Token.Kind == claims.Publish {
				published.Store(step.Alloc, true)
			}
			if _, known := published.Load(step.Alloc); step.Token.Kind == claims.Unpublish && !known {
				r.err = errors.New("not mounted")
			}
		}), "was never performed: unpublish db-5"},
		"gives no external ID":      {changing(claims.Create, func(_ claims.Step, r *reply) { r.outcome.ExternalID = "" }), "gives no external ID"},
		"gives an invalid outcome":  {changing(claims.Create, func(_ claims.Step, r *reply) { r.outcome.Bytes = -1 }), "does not accept its outcome"},
		"grows a volume too little": {changing(claims.Expand, func(_ claims.Step, r *reply) { r.outcome.Bytes = gib }), "does not accept its outcome"},
		"gives no mount path":       {changing(claims.Publish, func(_ claims.Step, r *reply) { r.outcome.Path = "" }), "gives no path"},
		"panics":                    {changing(claims.Stage, func(claims.Step, *reply) { panic("out of cheese") }), "panic: out of cheese"},
		"tells its secrets": {changing(0, func(step claims.Step, r *reply) {
			if r.err != nil {
				r.err = fmt.Errorf("%v: %w", step.Volume.Spec.Secrets.Reveal(), r.err)
			}
		}), "holds one of the volume's secrets"},
	} {
		t.Run(name, func(t *testing.T) {
			node := memplugin.Node("n1", "a")
			err := CheckPerformer(c.wrong.around(pluginOn(t, node)), node, specWithSecret)
			must.ErrorContains(t, err, c.want)
			must.StrNotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestCheckPerformerCatchesSharedStorage(t *testing.T) {
	onePath := runner.PerformerFunc(func(context.Context, claims.Step) (claims.Outcome, error) { return claims.Outcome{Path: "/data"}, nil })
	err := CheckPerformer(onePath, memplugin.Node("n1", "a"), volume.Spec{Kind: volume.Host, ID: "cache", Plugin: memplugin.Host})
	must.ErrorContains(t, err, `it gives the path "/data", which it gave cache-`)
}

func TestCheckPerformerCatchesACallThatOutlivesItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := runner.PerformerFunc(func(context.Context, claims.Step) (claims.Outcome, error) {
			<-t.Context().Done()
			return claims.Outcome{}, nil
		})
		must.ErrorContains(t, CheckPerformer(stuck, memplugin.Node("n1", "a"), specWithSecret), "has not returned 10s after")
	})
}

// overTheWire is a correct relay, as far as one process can show that.
func overTheWire(ctx context.Context, step claims.Step, plugin runner.Performer) (claims.Outcome, error) {
	arrived, err := statestore.DecodeStep(statestore.EncodeStep(step))
	if err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := plugin.Perform(ctx, arrived)
	if err != nil {
		failure, jsonErr := throughJSON(claims.FailureOf(err))
		return claims.Outcome{}, errors.Join(&failure, jsonErr)
	}
	return throughJSON(outcome)
}

func throughJSON[T any](value T) (copied T, err error) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	return copied, err
}

func TestCheckRelayPassesARouter(t *testing.T) {
	must.NoError(t, CheckRelay(func(store *statestore.Store, plugin runner.Performer) (runner.Performer, error) {
		reach := func(ctx context.Context, _ volume.NodeID, step claims.Step) (claims.Outcome, error) {
			return overTheWire(ctx, step, plugin)
		}
		return &runner.Router{Store: store, Reach: reach}, nil
	}))
}

func TestCheckRelayCatchesWrongRelays(t *testing.T) {
	onError := func(change func(claims.Step, error) error) middleware {
		return changing(0, func(step claims.Step, r *reply) {
			if r.err != nil {
				r.err = change(step, r.err)
			}
		})
	}
	for name, c := range map[string]struct {
		wrong middleware
		want  string
	}{
		"sends JSON": {func(ctx context.Context, step claims.Step, plugin runner.Performer) (claims.Outcome, error) {
			arrived, err := throughJSON(step)
			if err != nil {
				return claims.Outcome{}, err
			}
			return plugin.Perform(ctx, arrived)
		}, "without its secrets"},
		"drops a field of the step": {func(ctx context.Context, step claims.Step, plugin runner.Performer) (claims.Outcome, error) {
			step.PublishContext = nil
			return plugin.Perform(ctx, step)
		}, "stage prod/db-1 on n1: it fails: the step has reached the plugin changed"},
		"drops a field of the outcome": {changing(0, func(_ claims.Step, r *reply) { r.outcome.ExpandOnNodes = false }), "the plugin gives"},
		"sends errors as text":         {onError(func(_ claims.Step, err error) error { return errors.New(err.Error()) }), "the plugin fails with"},
		"makes every error final": {onError(func(_ claims.Step, err error) error {
			return &claims.Failure{Message: err.Error(), Final: true}
		}), "the plugin fails with"},
		"swallows errors": {onError(func(claims.Step, error) error { return nil }), "the relay succeeds"},
		"quotes its request": {onError(func(step claims.Step, err error) error {
			return fmt.Errorf("%s: %w", statestore.EncodeStep(step), err)
		}), "holds one of the volume's secrets"},
		"ignores its context": {func(ctx context.Context, step claims.Step, plugin runner.Performer) (claims.Outcome, error) {
			return plugin.Perform(context.WithoutCancel(ctx), step)
		}, "has not returned"},
		"leaves the call running": {func(ctx context.Context, step claims.Step, plugin runner.Performer) (claims.Outcome, error) {
			replies := make(chan reply, 1)
			go func() {
				outcome, err := plugin.Perform(context.WithoutCancel(ctx), step)
				replies <- reply{outcome, err}
			}()
			select {
			case r := <-replies:
				return r.outcome, r.err
			case <-ctx.Done():
				return claims.Outcome{}, ctx.Err()
			}
		}, "goes on, with no deadline"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				connect := func(_ *statestore.Store, plugin runner.Performer) (runner.Performer, error) {
					return c.wrong.around(plugin), nil
				}
				must.ErrorContains(t, CheckRelay(connect), c.want)
			})
		})
	}
}
