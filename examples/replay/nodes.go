package main

import (
	"cmp"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *words) node() volume.NodeID { return volume.NodeID(a.next("a node")) }

func (a *words) plugin() volume.PluginID { return volume.PluginID(a.next("a plugin")) }

func (a *words) segments(text string) volume.Segments {
	segments := volume.Segments{}
	a.addPairs(segments, split(text, ","), ":")
	return segments
}

// fingerprintOf returns the scenario's copy of a node's fingerprint, to amend and submit.
func (w *world) fingerprintOf(id volume.NodeID) *fingerprint.Node {
	if w.nodes[id] == nil {
		w.nodes[id] = &fingerprint.Node{
			ID: id, Attributes: map[string]string{}, Meta: map[string]string{},
			HostVolumes:    map[string]fingerprint.HostVolume{},
			HostPlugins:    map[volume.PluginID]fingerprint.HostPlugin{},
			CSINodes:       map[volume.PluginID]fingerprint.CSINode{},
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{},
		}
	}
	return w.nodes[id]
}

func (w *world) node(a *words) (string, error) {
	node := w.fingerprintOf(a.node())
	node.Pool, node.BootID = cmp.Or(a.value("pool"), node.Pool), cmp.Or(a.value("boot"), node.BootID)
	a.addPairs(node.Attributes, a.after("attr."), "=")
	a.addPairs(node.Meta, a.after("meta."), "=")
	put := statestore.PutNode{Node: *node}
	status := a.value("status")
	if status == "" {
		return w.apply(put)
	}
	set := statestore.SetNodeStatus{Node: node.ID}
	a.fail(set.Status.UnmarshalText([]byte(status)))
	return w.apply(put, set)
}

func (w *world) csiNode(a *words) (string, error) {
	node, plugin := w.fingerprintOf(a.node()), a.plugin()
	node.CSINodes[plugin] = fingerprint.CSINode{
		Healthy: !a.flag("unhealthy"), ExternalNodeID: cmp.Or(a.value("id"), string(node.ID)), AttachLimit: a.number("limit"),
		Topology: a.segments(a.value("topology")), Stages: a.flag("stages"),
		HasController: a.flag("controller"), SingleNodeMultiWriter: !a.flag("legacy"),
	}
	return w.apply(statestore.PutNode{Node: *node})
}

func (w *world) csiController(a *words) (string, error) {
	node, plugin := w.fingerprintOf(a.node()), a.plugin()
	online := a.flag("expands-online")
	node.CSIControllers[plugin] = fingerprint.CSIController{
		Healthy: !a.flag("unhealthy"), Attaches: a.flag("attaches"), Creates: a.flag("creates"),
		Expands: a.flag("expands") || online, ExpandsOnline: online,
	}
	return w.apply(statestore.PutNode{Node: *node})
}

func (w *world) hostPlugin(a *words) (string, error) {
	node, plugin := w.fingerprintOf(a.node()), a.plugin()
	node.HostPlugins[plugin] = fingerprint.HostPlugin{Version: "0.0.1", Bytes: a.number("bytes")}
	return w.apply(statestore.PutNode{Node: *node})
}

func (w *world) report(a *words) (string, error) {
	node, name := w.fingerprintOf(a.node()), a.next("a name")
	id := a.value("id")
	node.HostVolumes[name] = fingerprint.HostVolume{
		Path: "/volumes/" + cmp.Or(id, name), ID: id, Namespace: a.value("ns"), ReadOnly: a.flag("read-only"),
	}
	return w.apply(statestore.PutNode{Node: *node})
}

func (w *world) unreport(a *words) (string, error) {
	node := w.fingerprintOf(a.node())
	delete(node.HostVolumes, a.next("a name"))
	return w.apply(statestore.PutNode{Node: *node})
}

func (w *world) removeNode(a *words) (string, error) {
	id := a.node()
	delete(w.nodes, id)
	return w.apply(statestore.RemoveNode{Node: id})
}

func (w *world) fence(a *words) (string, error) {
	id := a.node()
	return w.apply(statestore.FenceNode{Node: id, Epoch: w.store.View().Node(id).Epoch})
}

func (w *world) unfence(a *words) (string, error) {
	node := w.store.View().Node(a.node())
	return w.apply(statestore.UnfenceNode{Node: node.ID, Epoch: &node.Epoch})
}

func (w *world) dismiss(a *words) (string, error) {
	return w.apply(statestore.DismissOrphan{Node: a.node(), Name: a.next("a name")})
}
