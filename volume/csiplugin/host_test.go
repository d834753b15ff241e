package csiplugin_test

import (
	"slices"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// host is a store whose nodes each have a fake plugin that serves both services. It takes steps only when told to.
type host struct {
	*statestore.Store
	t       *testing.T
	plugins map[volume.NodeID]*fake
}

// newHost gives the node n1 the plugin ID i-n1, and so on.
func newHost(t *testing.T, nodes ...volume.NodeID) *host {
	h := &host{Store: statestore.New(), t: t, plugins: map[volume.NodeID]*fake{}}
	for _, id := range nodes {
		h.plugins[id] = newFake(t)
		h.plugins[id].reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "i-" + string(id)})
		h.report(id)
	}
	return h
}

// placeApart gives each node a place of its own, as a plugin whose disks live on one node does.
func (h *host) placeApart() {
	for id, f := range h.plugins {
		f.reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "i-" + string(id), AccessibleTopology: &csi.Topology{Segments: placeOf(id)}})
		h.report(id)
	}
}

func placeOf(id volume.NodeID) volume.Segments { return volume.Segments{"node": string(id)} }

func (h *host) report(id volume.NodeID) {
	node := fingerprint.Node{ID: id}
	must.NoError(h.t, h.plugins[id].FingerprintNode(h.t.Context(), &node))
	must.NoError(h.t, h.plugins[id].FingerprintController(h.t.Context(), &node))
	h.apply(statestore.PutNode{Node: node})
}

func (h *host) apply(commands ...statestore.Command) {
	h.t.Helper()
	_, err := h.Apply(commands...)
	must.NoError(h.t, err)
}

func specOf(id string) volume.Spec {
	spec := stepOf(claims.Create).Volume.Spec
	spec.ID = id
	spec.MaxBytes = 0
	return spec
}

func (h *host) register(id, externalID string) volume.Key {
	spec := specOf(id)
	spec.ExternalID = externalID
	h.apply(statestore.RegisterVolume{Spec: spec})
	return spec.Key()
}

func (h *host) volume(id string) volume.Volume {
	info, found := h.View().Volume(volume.Key{ID: id})
	must.True(h.t, found)
	return info.Volume
}

// mountDB returns a placement on the volume db, and then the command that has it mounted.
func mountDB(node volume.NodeID, alloc volume.AllocID) []statestore.Command {
	request := volume.Request{Name: "data", Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter}
	return []statestore.Command{
		statestore.Place{Alloc: claims.Alloc{ID: alloc, Requests: []volume.Request{request}}, Node: node},
		statestore.Mount{Alloc: alloc},
	}
}

// settle applies commands, and takes steps until none is due. Each must succeed.
func (h *host) settle(commands ...statestore.Command) {
	h.t.Helper()
	if len(commands) > 0 {
		h.apply(commands...)
	}
	for len(h.due()) > 0 {
		must.NoError(h.t, h.takeStep())
	}
}

func (h *host) due() []claims.Step { return slices.Collect(h.View().Steps()) }

// takeStep performs the oldest due step on its node or its best controller, and reports how it went.
func (h *host) takeStep() error {
	step := h.due()[0]
	node := step.Node
	if step.OnController() {
		node = slices.Collect(h.View().Controllers(step.Token))[0]
	}
	outcome, err := h.plugins[node].Perform(h.t.Context(), step)
	if err != nil {
		h.apply(statestore.FailStep{Token: step.Token, Failure: claims.FailureOf(err)})
		return err
	}
	h.apply(statestore.CompleteStep{Token: step.Token, Outcome: outcome})
	return nil
}
