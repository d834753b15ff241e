package storetest

import (
	"pgregory.net/rapid"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Node generates valid fingerprints of four nodes in two zones. Most have healthy plugins of both
// kinds, with few slots and bytes.
func Node() *rapid.Generator[fingerprint.Node] {
	return rapid.Custom(func(t *rapid.T) fingerprint.Node { return survey(nil).fingerprint(t, pick(t, nodeIDs)) })
}

func (s *scene) fingerprint(t *rapid.T, id volume.NodeID) fingerprint.Node {
	node := fingerprint.Node{
		ID: id, Name: maybe(t, 30, "host-"+string(id)), Pool: maybe(t, 20, "fast"),
		Datacenter: maybe(t, 30, "dc1"), Class: maybe(t, 30, "large"),
		Attributes: maybe(t, 50, map[string]string{"kernel.version": oneOf(t, "6.1.0", "5.4.0")}),
		Meta:       drawMap(t), BootID: maybe(t, 70, "boot"),
	}
	for _, name := range hostNames {
		if chance(t, 25) {
			put(&node.HostVolumes, name, s.hostReport(t, name))
		}
	}
	for i, plugin := range hostPlugins {
		if !chance(t, 10+40*i) {
			put(&node.HostPlugins, plugin, drawHostPlugin(t))
		}
	}
	for i, plugin := range csiPlugins {
		if !chance(t, 8+30*i) {
			put(&node.CSINodes, plugin, drawCSINode(t, id))
		}
		if !chance(t, 35+30*i) {
			put(&node.CSIControllers, plugin, drawController(t))
		}
	}
	return node
}

// makeNodeLocal gives a node's first CSI plugin a controller of its own, and a place that is its machine alone.
func makeNodeLocal(t *rapid.T, node *fingerprint.Node) {
	report := drawCSINode(t, node.ID)
	report.Topology = volume.Segments{machineSegment: report.ExternalNodeID}
	put(&node.CSINodes, csiPlugins[0], report)
	put(&node.CSIControllers, csiPlugins[0], drawController(t))
}

const machineSegment = "machine"

// drawMachine draws a plugin's ID for a node. Now and then it is another node's, as when a machine has come
// back under a new node ID.
func drawMachine(t *rapid.T, id volume.NodeID) string {
	if chance(t, 15) {
		id = nodeIDs[0]
	}
	return "i-" + string(id)
}

// reboot gives a node another boot ID. It may come up before its CSI plugin, or on another machine.
func reboot(t *rapid.T, node *fingerprint.Node) {
	node.BootID = oneOf(t, node.BootID+"+", node.BootID+"+", node.BootID+"+", "boot", "") // going back to the first is stale
	report, reported := node.CSINodes[csiPlugins[0]]
	switch {
	case !reported:
	case chance(t, 20):
		delete(node.CSINodes, csiPlugins[0])
	case chance(t, 40):
		report.ExternalNodeID = drawMachine(t, node.ID) + oneOf(t, "-new", "")
		node.CSINodes[csiPlugins[0]] = report
	}
}

// put sets an entry of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func drawHostPlugin(t *rapid.T) fingerprint.HostPlugin {
	return fingerprint.HostPlugin{Version: "1.0.0", Bytes: 2 * drawBytes(t)}
}

func drawCSINode(t *rapid.T, id volume.NodeID) fingerprint.CSINode {
	report := fingerprint.CSINode{
		Healthy: !chance(t, 8), ExternalNodeID: drawMachine(t, id), AttachLimit: int64(below(t, 4)),
		Stages: chance(t, 70), Expands: chance(t, 70), SingleNodeMultiWriter: !chance(t, 15), HasController: chance(t, 60),
	}
	if !chance(t, 10) {
		report.Topology = drawSegments(t)
	}
	return report
}

func drawController(t *rapid.T) fingerprint.CSIController {
	return fingerprint.CSIController{
		Healthy: !chance(t, 10), Creates: !chance(t, 25), Attaches: chance(t, 70), AttachesReadOnly: chance(t, 40),
		Lists: chance(t, 30), Expands: !chance(t, 20), ExpandsOnline: !chance(t, 40), Clones: chance(t, 30), Snapshots: !chance(t, 30),
		Modifies: !chance(t, 30),
	}
}

func drawSegments(t *rapid.T) volume.Segments {
	segments := volume.Segments{oneOf(t, "zone", "zone", "Zone"): pick(t, zones)}
	if chance(t, 10) {
		segments["rack"] = "1"
	}
	return segments
}

// changeNode alters one report, as a node does between two fingerprints.
func (s *scene) changeNode(t *rapid.T, node *fingerprint.Node) {
	csi := pick(t, csiPlugins)
	host := pick(t, hostPlugins)
	name := pick(t, hostNames)
	switch below(t, 8) {
	case 0:
		report := node.CSINodes[csi]
		report.ExternalNodeID = drawMachine(t, node.ID) + oneOf(t, "-new", "")
		put(&node.CSINodes, csi, report)
	case 1:
		report := node.CSINodes[csi]
		report.Healthy = !report.Healthy
		put(&node.CSINodes, csi, report)
	case 2:
		putOrDelete(t, &node.CSINodes, csi, drawCSINode(t, node.ID))
	case 3:
		putOrDelete(t, &node.CSIControllers, csi, drawController(t))
	case 4:
		putOrDelete(t, &node.HostPlugins, host, drawHostPlugin(t))
	case 5:
		delete(node.HostVolumes, name)
	case 6:
		put(&node.HostVolumes, name, s.hostReport(t, name))
	default:
		node.Pool = oneOf(t, "fast", "")
	}
}

func putOrDelete[V any](t *rapid.T, reports *map[volume.PluginID]V, plugin volume.PluginID, report V) {
	put(reports, plugin, report)
	if chance(t, 30) {
		delete(*reports, plugin)
	}
}
