package storetest

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// putMachine adds a machine or changes it, and has it report.
func (w *world) putMachine(node fingerprint.Node) {
	w.machines[node.ID] = node
	w.require(w.storage.PutNode(context.Background(), node))
}

// join adds a node in the zone first, with the attach limit second, and with the static volume
// unless third is 0. Only the first two have a controller.
func (w *world) join(e event) {
	node := memplugin.Node(volume.NodeID(fmt.Sprint("n", len(w.nodes)+1)), zones[e.first])
	words := fmt.Sprintf("%s joins in zone %s", node.ID, zones[e.first])
	if len(w.nodes) >= 2 {
		node.CSIControllers = nil
	}
	if e.second > 0 {
		changeCSI(node, func(plugin *fingerprint.CSINode) { plugin.AttachLimit = int64(e.second) })
		words += fmt.Sprintf(", with an attach limit of %d", e.second)
	}
	if e.third > 0 {
		node.HostVolumes = map[string]fingerprint.HostVolume{staticName: {Path: staticPath}}
		words += ", with the host volume " + staticName
	}
	w.putMachine(node)
	w.nodes = append(w.nodes, node.ID)
	w.tell("%s", words)
}

const staticPath = "/srv/" + staticName

func changeCSI(node fingerprint.Node, change func(*fingerprint.CSINode)) {
	plugin := node.CSINodes[memplugin.CSI]
	change(&plugin)
	node.CSINodes[memplugin.CSI] = plugin
}

// pageSize is how many nodes the store scans at a time.
const pageSize = 64

// crowdJoins fills second+1 pages with nodes, whose IDs come before those of the others. They have no
// plugins if first is 0, so that every volume lies beyond them.
func (w *world) crowdJoins(e event) {
	count := pageSize * (e.second + 1)
	w.together(func() {
		for i := range count {
			node := fingerprint.Node{ID: volume.NodeID(fmt.Sprintf("m%03d", i+1))}
			if e.first > 0 {
				node = memplugin.Node(node.ID, zones[i%len(zones)])
				node.CSIControllers = nil
			}
			w.putMachine(node)
		}
	})
	w.tell("%d nodes join, m001 to m%03d, %s", count, count, []string{"with no plugins", "in zones a and b"}[e.first])
}

// node returns the event's node, which is not Known if there is none. A whole story favours busy nodes.
func (w *world) node(e event) statestore.NodeInfo {
	nodes := w.nodes
	if w.whole {
		nodes = slices.Concat(w.busyNodes(), w.nodes)
	}
	id, _ := choose(nodes, e.subject)
	return w.view().Node(id)
}

// troubledNode returns one of the nodes that are not ready and that suit.
func (w *world) troubledNode(e event, suits func(statestore.NodeInfo) bool) (statestore.NodeInfo, bool) {
	var nodes []statestore.NodeInfo
	for _, id := range w.troubled {
		if node := w.view().Node(id); suits(node) {
			nodes = append(nodes, node)
		}
	}
	return choose(nodes, e.subject)
}

func (w *world) drain(e event) { w.evacuate(w.node(e).ID, fingerprint.Draining, "%s is drained") }

func (w *world) lose(e event) {
	w.evacuate(w.node(e).ID, fingerprint.Down, "%s is lost, though its allocs may run on")
}

// evacuate worsens a node's status and replaces its allocs, or reports that it is no better now.
func (w *world) evacuate(id volume.NodeID, status fingerprint.Status, format string) bool {
	if w.view().Node(id).Status >= status || !w.apply(statestore.SetNodeStatus{Node: id, Status: status}) {
		return false
	}
	if !slices.Contains(w.troubled, id) {
		w.troubled = append(w.troubled, id)
	}
	w.tell(format, id)
	for _, t := range w.tasks {
		if t.node == id && t.active() {
			w.replace(t)
		}
	}
	return true
}

// killTasks ends the tasks that run on a node.
func (w *world) killTasks(id volume.NodeID) {
	for _, t := range w.tasks {
		if t.node == id && t.stage == running {
			t.stage = exited
			w.replace(t)
		}
	}
}

func (w *world) turnOff(id volume.NodeID) {
	w.off[id] = true
	w.require(w.storage.PowerOff(id))
	w.killTasks(id)
}

func (w *world) powerOff(e event) {
	if node, ok := w.troubledNode(e, func(n statestore.NodeInfo) bool { return n.Status == fingerprint.Down && !w.off[n.ID] }); ok {
		w.tell("%s is powered off", node.ID)
		w.turnOff(node.ID)
	}
}

func mayFence(node statestore.NodeInfo) bool { return node.Status == fingerprint.Down && !node.Fenced }

// fence fences the event's node if that is lost, and fenceLost any that is.
func (w *world) fence(e event) { w.fenceNode(w.node(e)) }

func (w *world) fenceLost(e event) {
	node, _ := w.troubledNode(e, mayFence)
	w.fenceNode(node)
}

func (w *world) fenceNode(node statestore.NodeInfo) {
	if !mayFence(node) || !w.apply(statestore.FenceNode{Node: node.ID, Epoch: node.Epoch, Off: true}) {
		return
	}
	w.tell("%s is powered off and fenced", node.ID)
	w.turnOff(node.ID)
	for _, t := range w.tasks {
		if t.node == node.ID {
			t.stage = exited
		}
	}
}

func (w *world) removeNode(e event) {
	node, ok := w.troubledNode(e, func(n statestore.NodeInfo) bool { return n.Known && w.off[n.ID] })
	if ok && w.apply(statestore.RemoveNode{Node: node.ID}) {
		w.tell("%s is removed", node.ID)
	}
}

func (w *world) restoreNode(e event) {
	node, ok := w.troubledNode(e, func(statestore.NodeInfo) bool { return true })
	if !ok {
		return
	}
	if w.off[node.ID] {
		delete(w.off, node.ID)
		w.require(w.storage.Reboot(context.Background(), node.ID))
	}
	w.apply(statestore.UnfenceNode{Node: node.ID, Epoch: &node.Epoch}, statestore.SetNodeStatus{Node: node.ID, Status: fingerprint.Ready})
	w.troubled = slices.DeleteFunc(w.troubled, func(id volume.NodeID) bool { return id == node.ID })
	w.tell("%s is ready again", node.ID)
}

func isUp(node statestore.NodeInfo) bool {
	return node.Known && node.Status != fingerprint.Down && !node.Fenced
}

// reboot also replaces the machine, unless first is 0: the plugin then knows it by a new ID.
func (w *world) reboot(e event) {
	node := w.node(e)
	if !isUp(node) {
		return
	}
	machine := w.machines[node.ID]
	if _, hasCSI := machine.CSINodes[memplugin.CSI]; hasCSI && e.first > 0 {
		w.require(w.storage.PowerOff(node.ID))
		changeCSI(machine, func(plugin *fingerprint.CSINode) { plugin.ExternalNodeID += "+" })
		w.putMachine(machine)
		w.tell("%s comes back as a new machine", node.ID)
	} else {
		w.tell("%s reboots", node.ID)
	}
	w.require(w.storage.Reboot(context.Background(), node.ID))
	w.killTasks(node.ID)
}

func (w *world) remount(e event) {
	node := w.node(e)
	if isUp(node) && w.apply(statestore.Remount{Node: node.ID, Plugin: memplugin.CSI}) {
		w.require(w.storage.DropMounts(node.ID))
		w.tell("the CSI plugin on %s restarts, and loses its mounts", node.ID)
	}
}

// flap turns over the health of a part of a node. If the node has them, that is the disk of its dynamic
// host volume if first is 1, and its CSI controller if first is 2. Otherwise it is its CSI plugin.
func (w *world) flap(e event) {
	node := w.node(e)
	machine := w.machines[node.ID]
	if len(machine.CSINodes) == 0 || w.off[node.ID] {
		return
	}
	dynamic, hasDynamic := node.Fingerprint.HostVolumes[dynamicName]
	controller, controls := machine.CSIControllers[memplugin.CSI]
	switch {
	case e.first == 1 && hasDynamic:
		problem := missingDisk
		if dynamic.Problem != "" {
			problem = ""
		}
		w.require(w.storage.SetProblem(context.Background(), node.ID, dynamicName, problem))
		w.tellHealth("host volume "+dynamicName, node.ID, problem == "")
	case e.first == 2 && controls:
		controller.Healthy = !controller.Healthy
		machine.CSIControllers[memplugin.CSI] = controller
		w.putMachine(machine)
		w.tellHealth("CSI controller", node.ID, controller.Healthy)
	default:
		changeCSI(machine, func(plugin *fingerprint.CSINode) { plugin.Healthy = !plugin.Healthy })
		w.putMachine(machine)
		w.tellHealth("CSI plugin", node.ID, machine.CSINodes[memplugin.CSI].Healthy)
	}
}

func (w *world) tellHealth(part string, node volume.NodeID, healthy bool) {
	health := "unhealthy"
	if healthy {
		health = "healthy"
	}
	w.tell("the %s on %s turns %s", part, node, health)
}
