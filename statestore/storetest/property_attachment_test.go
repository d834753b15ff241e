package storetest

import (
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Whatever the order of readers, writers, steps and fences, a plugin is never asked to keep a
// multi-node-single-writer volume attached read-write to two machines.
func TestOneMachineAtMostIsAttachedReadWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := sharedDiskCluster(t)
		writable := map[volume.NodeID]bool{} // as the plugin's calls have left it
		repeat(t, 40, func(t *rapid.T) {
			applyEach(store, drawUseOfSharedDisk(t, survey(store.View())))
			for step := range store.View().Steps() {
				// An attach may have happened as soon as it is due, and a detach only once it is done.
				if step.Token.Kind == claims.Attach && !step.ReadOnly {
					writable[step.Node] = true
				}
				must.LessEq(t, 1, len(writable), must.Sprint("attached read-write to ", writable))
				if chance(t, 40) {
					continue
				}
				_, err := store.Apply(statestore.CompleteStep{Token: step.Token})
				must.NoError(t, err)
				if step.Token.Kind == claims.Detach {
					delete(writable, step.Node)
				}
			}
		})
	})
}

func sharedDiskCluster(t *rapid.T) *statestore.Store {
	batch := []statestore.Command{statestore.RegisterVolume{Spec: volume.Spec{
		Kind: volume.CSI, ID: "db", ExternalID: "db", Plugin: "ebs", Capabilities: []volume.Capability{{Access: volume.MultiNodeSingleWriter}},
	}}}
	for _, id := range nodeIDs {
		batch = append(batch, statestore.PutNode{Node: fingerprint.Node{
			ID:             id,
			CSINodes:       map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true, ExternalNodeID: "i-" + string(id)}},
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": {Healthy: true, Attaches: true, AttachesReadOnly: true}},
		}})
	}
	store := statestore.New()
	_, err := store.Apply(batch...)
	must.NoError(t, err)
	return store
}

func drawUseOfSharedDisk(t *rapid.T, s *scene) []statestore.Command {
	if chance(t, 60) {
		return []statestore.Command{oneOf(t, s.stop, s.stop, s.release, s.release, s.release, s.fence, s.unfence)(t)}
	}
	request := volume.Request{Name: "r", Kind: volume.CSI, Source: "db", Access: volume.MultiNodeSingleWriter, ReadOnly: chance(t, 40)}
	alloc := claims.Alloc{ID: s.newAllocID(t), Requests: []volume.Request{request}}
	return []statestore.Command{statestore.Place{Alloc: alloc, Node: s.node(t)}, statestore.Mount{Alloc: alloc.ID}}
}
