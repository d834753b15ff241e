package feasibility_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func putController(healthy bool) statestore.Command {
	report := fingerprint.CSIController{Healthy: healthy, Creates: true}
	return statestore.PutNode{Node: fingerprint.Node{ID: "controller", CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": report}}}
}

func drawPlace(t *rapid.T) volume.Segments {
	place := volume.Segments{}
	if zone := oneOf(t, "zone", "a", "b", ""); zone != "" {
		place[oneOf(t, "spelling", "zone", "Zone")] = zone
	}
	if rack := oneOf(t, "rack", "", "1", "2"); rack != "" {
		place["rack"] = rack
	}
	return place
}

func drawLimitedNode(t *rapid.T, id volume.NodeID) statestore.Command {
	node := fixture.Node(id, oneOf(t, "meta", "a", "a", "b"))
	node.Pool = oneOf(t, "pool", "", "", "other")
	node.HostPlugins["mkdir"] = fingerprint.HostPlugin{Version: "1.0", Bytes: oneOf[int64](t, "bytes", 0, 30, 60)}
	node.CSINodes["ebs"] = fingerprint.CSINode{
		Healthy: oneOf(t, "healthy", true, true, true, false), AttachLimit: oneOf[int64](t, "limit", 0, 1, 2, 3), Topology: drawPlace(t),
	}
	return statestore.PutNode{Node: node}
}

// drawMaker draws an alloc whose requests all have templates.
func drawMaker(t *rapid.T, id volume.AllocID) claims.Alloc {
	request := rapid.Custom(func(t *rapid.T) volume.Request {
		source := oneOf(t, "source", "x", "y", "z")
		r := fixture.UseCSI(source, oneOf(t, "mode", volume.MultiNodeMultiWriter, volume.MultiNodeMultiWriter, volume.SingleNodeWriter))
		r.Template = &volume.Template{Plugin: "ebs", Topology: oneOf(t, "topology", nil, nil, volume.Topology{drawPlace(t)})}
		if rapid.Bool().Draw(t, "host") {
			r = fixture.UseHost(source)
			r.Template = &volume.Template{Plugin: "mkdir", Pool: oneOf(t, "pool", "", "default")}
			r.Template.Constraints = oneOf(t, "constraints", nil, []volume.Constraint{{Attribute: "${meta.zone}", Value: "a"}})
		}
		r.Template.MinBytes = oneOf[int64](t, "size", 10, 25, 0)
		r.Scratch = rapid.Bool().Draw(t, "scratch")
		r.Sticky = r.Kind == volume.Host && !r.Scratch && rapid.Bool().Draw(t, "sticky")
		return r
	})
	return fixture.Alloc(id, rapid.SliceOfN(request, 1, 3).Draw(t, "requests")...)
}

// drawLimit draws a command that tightens or eases what templates may make. It may be refused.
func drawLimit(t *rapid.T, view *statestore.View, nodes int) statestore.Command {
	node, plugin := nodeID(rapid.IntRange(0, nodes-1).Draw(t, "node")), oneOf[volume.PluginID](t, "plugin", "ebs", "mkdir")
	alloc := oneOf[volume.AllocID](t, "alloc", "a", "b", "c")
	switch rapid.IntRange(0, 9).Draw(t, "kind") {
	case 0, 1:
		// A node lies in one narrowest pool at most.
		place := oneOf(t, "place", nil, volume.Segments{"zone": "a"}, volume.Segments{"ZONE": "b"}, volume.Segments{"zone": "a", "rack": "1"})
		pool := fingerprint.StoragePool{Place: place, FreeBytes: oneOf[int64](t, "free", 0, 20, 40, 100)}
		return statestore.ReportPool{Plugin: "ebs", Pool: pool, AsOf: view.Index()}
	case 2:
		return statestore.SetQuota{Volumes: oneOf(t, "volumes", 0, 2, 4), Bytes: oneOf[int64](t, "bytes", 0, 30, 60)}
	case 3:
		where := oneOf(t, "where", node, node, "")
		return oneOf[statestore.Command](t, "cordon", statestore.Cordon{Plugin: plugin, Node: where}, statestore.Uncordon{Plugin: plugin, Node: where})
	case 4:
		return drawLimitedNode(t, node)
	case 5:
		return statestore.SetNodeStatus{Node: node, Status: oneOf(t, "status", fingerprint.Ready, fingerprint.Draining)}
	case 6:
		return oneOf[statestore.Command](t, "end", statestore.Forget{Alloc: alloc}, statestore.Stop{Alloc: alloc})
	case 7:
		return putController(oneOf(t, "healthy", true, true, false))
	}
	return statestore.Place{Alloc: drawMaker(t, alloc), Node: node}
}

func drawLimitedStore(t *rapid.T, nodes int) *statestore.Store {
	store := statestore.NewOn(statestore.Tree())
	batch := []statestore.Command{putController(true)}
	for i := range nodes {
		batch = append(batch, drawLimitedNode(t, nodeID(i)))
	}
	_, err := store.Apply(batch...)
	must.NoError(t, err)
	for range 10 {
		_, _ = store.Apply(drawLimit(t, store.View(), nodes))
	}
	return store
}

// A scan reads columns and judges like nodes together, where a commit judges its one node.
func TestAScanAgreesWithCommitsUnderPoolsQuotasAndCordons(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const nodes = 70
		store := drawLimitedStore(t, nodes)
		for range 3 {
			alloc := drawMaker(t, "new")
			match := feasibility.NewPlan(store.View()).Match(alloc)
			var feasible []volume.NodeID
			refused := map[volume.Reason]int{}
			for node := range store.View().Nodes() {
				err := feasibility.NewPlan(store.View()).Place(alloc, node.ID)
				must.Eq(t, err == nil, match.Fits(node.ID))
				if err == nil {
					feasible = append(feasible, node.ID)
				} else {
					refused[volume.ReasonOf(err)]++
				}
			}
			must.Eq(t, feasible, slices.Sorted(match.Nodes()))
			explained := map[volume.Reason]int{}
			for _, cause := range match.Explain().Causes {
				explained[cause.Example.Reason] += cause.Nodes
			}
			must.Eq(t, refused, explained)
			_, _ = store.Apply(drawLimitedNode(t, nodeID(rapid.IntRange(0, nodes-1).Draw(t, "changed"))))
		}
	})
}

// checkWaiters has allocs wait through some commands. Each must return exactly when it has a node.
func checkWaiters(t *rapid.T, store *statestore.Store, drawAlloc func(*rapid.T, volume.AllocID) claims.Alloc, drawCommand func() statestore.Command) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	waiting := map[*claims.Alloc]chan error{}
	for i := range 30 {
		if alloc := drawAlloc(t, volume.AllocID(fmt.Sprint("waiter-", i))); alloc.Validate() == nil {
			returned := make(chan error, 1)
			waiting[&alloc] = returned
			go func() {
				_, err := feasibility.Wait(ctx, store, alloc)
				returned <- err
			}()
		}
		synctest.Wait()
		for alloc, returned := range waiting {
			hasNode := feasibility.NewPlan(store.View()).Match(*alloc).Explain().Feasible > 0
			must.Eq(t, hasNode, len(returned) == 1, must.Sprint(alloc.ID))
			if hasNode {
				delete(waiting, alloc)
			}
		}
		_, _ = store.Apply(drawCommand())
		synctest.Wait()
	}
}

func TestAWaiterHearsOfEveryLimitThatIsLifted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			store := drawLimitedStore(t, 2)
			checkWaiters(t, store, drawMaker, func() statestore.Command { return drawLimit(t, store.View(), 2) })
		})
	})
}

func TestAWaiterHearsOfEveryVolumeAndSlotThatIsFreed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			store := drawCrowdedStore(t)
			checkWaiters(t, store, drawSharer, func() statestore.Command {
				id := oneOf(t, "alloc", append(liveAllocs(store.View()), "b", "c", "d", "e")...)
				alloc, node := drawSharer(t, id), oneOf(t, "node", crowdedNodes...)
				return oneOf[statestore.Command](t, "command",
					statestore.Place{Alloc: alloc, Node: node}, statestore.Import{Alloc: alloc, Node: node}, statestore.Stop{Alloc: id}, statestore.Forget{Alloc: id})
			})
		})
	})
}
