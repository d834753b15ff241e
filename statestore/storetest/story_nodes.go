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
	if node, ok := choose(away, e.subject); ok &&
		w.apply(statestore.UnfenceNode{Node: node.ID}, statestore.SetNodeStatus{Node: node.ID, Status: fingerprint.Ready}) {
		w.tell("%s is ready again", node.ID)
	}
}

// flap turns over the health of a node's CSI plugin or, if first is 2, of its controller.
func (w *world) flap(e event) {
	node := w.node(e).Fingerprint
	report, serves := node.CSINodes[storyCSIPlugin]
	controller, controls := node.CSIControllers[storyCSIPlugin]
	part, healthy := "plugin", &report.Healthy
	if e.first == 2 && controls {
		part, healthy = "controller", &controller.Healthy
	}
	if *healthy = !*healthy; !serves {
		return
	}
	if node.CSINodes[storyCSIPlugin] = report; controls {
		node.CSIControllers[storyCSIPlugin] = controller
	}
	if w.apply(statestore.PutNode{Node: node}) {
		w.tell("the CSI %s on %s turns %s", part, node.ID, map[bool]string{true: "healthy", false: "unhealthy"}[*healthy])
	}
}

// performSteps does every step that can be done, and those that follow from them.
func (w *world) performSteps(event) {
	var done []claims.Step
	for progress := true; progress; {
		progress = false
		for step := range w.store.View().Steps() {
			if w.perform(step) {
				done, progress = append(done, step), true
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
		batch = append(batch, reportVolume(view, step.Volume.Spec))
	}
	return (step.OnController() || view.Node(step.Node).Status != fingerprint.Down) && w.apply(batch...)
}
