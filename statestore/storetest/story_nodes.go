package storetest

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// join adds a node in the zone first, with the attach limit second, and with the static volume
// unless third is 0.
func (w *world) join(e event) {
	id := volume.NodeID(fmt.Sprint("n", len(w.nodes)+1))
	node := fingerprint.Node{
		ID:          id,
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{storyHostPlugin: {Version: "1.0.0"}},
		CSINodes: map[volume.PluginID]fingerprint.CSINode{storyCSIPlugin: {
			Healthy: true, HasController: true, Stages: true, AttachLimit: int64(e.second), Topology: volume.Segments{"zone": zones[e.first]},
		}},
	}
	words := fmt.Sprintf("%s joins in zone %s", id, zones[e.first])
	if len(w.nodes) < 2 {
		put(&node.CSIControllers, storyCSIPlugin, fingerprint.CSIController{Healthy: true, Creates: true, Attaches: true})
	}
	if e.second > 0 {
		words += fmt.Sprintf(", with an attach limit of %d", e.second)
	}
	if e.third > 0 {
		put(&node.HostVolumes, staticName, fingerprint.HostVolume{Path: "/srv/" + staticName})
		words += ", with the host volume " + staticName
	}
	if w.apply(statestore.PutNode{Node: node}) {
		w.nodes = append(w.nodes, id)
		w.tell("%s", words)
	}
}

// node returns the event's node, which is not Known if there is none.
func (w *world) node(e event) statestore.NodeInfo {
	id, _ := choose(w.nodes, e.subject)
	return w.store.View().Node(id)
}

func (w *world) drain(e event) { w.evacuate(w.node(e).ID, fingerprint.Draining, "%s is drained") }

func (w *world) lose(e event) {
	w.evacuate(w.node(e).ID, fingerprint.Down, "%s is lost, though its allocs may run on")
}

// evacuate worsens a node's status and replaces its allocs, or reports that it is no better now.
func (w *world) evacuate(id volume.NodeID, status fingerprint.Status, format string) bool {
	if w.store.View().Node(id).Status >= status || !w.apply(statestore.SetNodeStatus{Node: id, Status: status}) {
		return false
	}
	w.tell(format, id)
	for _, t := range w.tasks {
		if t.node == id && t.active() {
			w.replace(t)
		}
	}
	return true
}

func (w *world) fence(e event) {
	node := w.node(e)
	if node.Status != fingerprint.Down || node.Fenced || !w.apply(statestore.FenceNode{Node: node.ID, Epoch: node.Epoch}) {
		return
	}
	w.tell("%s is powered off and fenced", node.ID)
	for _, t := range w.tasks {
		if t.node == node.ID {
			t.stage = exited
		}
	}
}

func (w *world) restoreNode(e event) {
	away := where(slices.Collect(w.store.View().Nodes()), func(n statestore.NodeInfo) bool { return n.Status != fingerprint.Ready })
	node, ok := choose(away, e.subject)
	if !ok {
		return
	}
	unfence := statestore.UnfenceNode{Node: node.ID, Epoch: &node.Epoch}
	if w.apply(unfence, statestore.SetNodeStatus{Node: node.ID, Status: fingerprint.Ready}) {
		w.tell("%s is ready again", node.ID)
	}
}

// flap turns over the health of a part of a node. If the node has them, that is the disk of its dynamic
// host volume if first is 1, and its CSI controller if first is 2. Otherwise it is its CSI plugin.
func (w *world) flap(e event) {
	info := w.node(e)
	if !info.Known {
		return
	}
	node := info.Fingerprint
	dynamic, hasDynamic := node.HostVolumes[dynamicName]
	controller, controls := node.CSIControllers[storyCSIPlugin]
	var part string
	var healthy bool
	switch {
	case e.first == 1 && hasDynamic:
		part = "host volume " + dynamicName
		healthy = dynamic.Problem != ""
		dynamic.Problem = missingDisk
		if healthy {
			dynamic.Problem = ""
		}
		node.HostVolumes[dynamicName] = dynamic
	case e.first == 2 && controls:
		part = "CSI controller"
		healthy = !controller.Healthy
		controller.Healthy = healthy
		node.CSIControllers[storyCSIPlugin] = controller
	default:
		plugin := node.CSINodes[storyCSIPlugin]
		part = "CSI plugin"
		healthy = !plugin.Healthy
		plugin.Healthy = healthy
		node.CSINodes[storyCSIPlugin] = plugin
	}
	health := "unhealthy"
	if healthy {
		health = "healthy"
	}
	if w.apply(statestore.PutNode{Node: node}) {
		w.tell("the %s on %s turns %s", part, node.ID, health)
	}
}

// performSteps does every step that can be done, and those that follow from them.
func (w *world) performSteps(event) {
	var done []claims.Step
	for progress := true; progress; {
		progress = false
		for step := range w.store.View().Steps() {
			if w.perform(step) {
				done = append(done, step)
				progress = true
			}
		}
	}
	if len(done) > 0 {
		w.tell("the plugins finish %q", done)
	}
}

func (w *world) perform(step claims.Step) bool {
	view := w.store.View()
	batch := []statestore.Command{statestore.CompleteStep{Token: step.Token, Outcome: success(step)}}
	if step.Volume.Spec.Kind == volume.Host && step.Token.Kind != claims.Delete {
		batch = append(batch, reportVolume(view, step.Volume))
	}
	return (step.OnController() || view.Node(step.Node).Status != fingerprint.Down) && w.apply(batch...)
}
