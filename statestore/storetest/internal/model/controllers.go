package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Controllers".

// reached returns, by ID, the nodes that report a plugin and lie inside a topology.
func (m *Model) reached(plugin volume.PluginID, topology volume.Topology) []volume.NodeID {
	return where(slices.Sorted(maps.Keys(m.nodes)), func(id volume.NodeID) bool {
		report, reported := m.nodes[id].report.CSINodes[plugin]
		return reported && inside(topology, report.Topology)
	})
}

func (m *Model) segmentsOf(id volume.NodeID, plugin volume.PluginID) volume.Segments {
	return m.node(id).report.CSINodes[plugin].Topology
}

func (m *Model) controllerOnEachNode(plugin volume.PluginID) bool {
	totals := m.Plugin(plugin)
	return totals.Nodes > 0 && totals.NodesWithController == totals.Nodes
}

func (m *Model) hasHealthyController(id volume.NodeID, plugin volume.PluginID) bool {
	return m.node(id).up() && m.node(id).report.CSIControllers[plugin].Healthy
}

// homeIn returns the home of a volume with that topology, which is zero if it has none.
func (m *Model) homeIn(plugin volume.PluginID, topology volume.Topology) volume.Home {
	nodes := m.reached(plugin, topology)
	up := where(nodes, func(id volume.NodeID) bool { return m.node(id).up() })
	if !m.controllerOnEachNode(plugin) || len(topology) == 0 || len(nodes) == 0 || len(up) > 1 {
		return volume.Home{}
	}
	id := append(up, nodes...)[0]
	segments := m.segmentsOf(id, plugin)
	differs := func(other volume.NodeID) bool {
		others := m.segmentsOf(other, plugin)
		return !inside(volume.Topology{segments}, others) || !inside(volume.Topology{others}, segments)
	}
	if len(segments) == 0 || slices.ContainsFunc(nodes, differs) {
		return volume.Home{}
	}
	return volume.Home{Node: id, Segments: segments}
}

// homeOf judges a volume that has no recorded home by its topology.
func (m *Model) homeOf(v volume.Volume) volume.Home {
	if v.Status.Home.Node != "" {
		return v.Status.Home
	}
	return m.homeIn(v.Spec.Plugin, v.Status.Topology)
}

// homesForCreate returns the homes that are equally good for a create.
func (m *Model) homesForCreate(v *record) []volume.Home {
	plugin := v.spec.Plugin
	within := v.status.Topology
	if topology := m.sourceTopology(v.spec); len(topology) > 0 {
		within = topology
	}
	merit := func(id volume.NodeID) int64 {
		segments := m.segmentsOf(id, plugin)
		allowed := m.cordoned(plugin, id) == none && m.canHold(m.poolOf(v.spec, segments), v.spec)
		serves := m.node(id).ready() && m.hasHealthyController(id, plugin)
		preferred := len(v.spec.Preferred) > 0 && inside(v.spec.Preferred, segments)
		asked := inside(v.status.Topology, segments)
		return int64(8*oneIf(asked) + 4*oneIf(allowed) + 2*oneIf(serves) + oneIf(preferred))
	}
	var homes []volume.Home
	for _, id := range best(m.reached(plugin, within), merit) {
		homes = append(homes, m.homeIn(plugin, volume.Topology{m.segmentsOf(id, plugin)}))
	}
	if len(homes) == 0 {
		return []volume.Home{{}}
	}
	return homes
}

// followTopology is for a volume that has been made or registered, and has been given a topology. A home
// that lies inside that may stay.
func (m *Model) followTopology(v *record) {
	topology := v.status.Topology
	if len(topology) > 0 && len(m.reached(v.spec.Plugin, topology)) == 0 {
		return
	}
	v.homesToChoose = []volume.Home{m.homeIn(v.spec.Plugin, topology)}
	if v.status.Home.Node != "" && len(topology) > 0 && inside(topology, v.status.Home.Segments) {
		v.homesToChoose = append(v.homesToChoose, v.status.Home)
	}
}

// Controllers returns the nodes whose controllers may take a step, the best first.
func (m *Model) Controllers(token claims.Token) []volume.NodeID {
	c, stale := m.callFor(token)
	if stale != none {
		return nil
	}
	return m.controllersOf(m.step(c))
}

func (m *Model) controllersOf(step claims.Step) []volume.NodeID {
	v := step.Volume
	if v.Spec.Kind == volume.Host || claims.Stage <= step.Token.Kind && step.Token.Kind <= claims.Unstage {
		return nil
	}
	plugin := v.Spec.Plugin
	home := m.homeOf(v)
	if home.Node == "" && m.controllerOnEachNode(plugin) && len(m.reached(plugin, v.Status.Topology)) == 0 {
		return nil
	}
	var healthy, rest []volume.NodeID
	for _, id := range slices.Sorted(maps.Keys(m.nodes)) {
		_, reported := m.nodes[id].report.CSIControllers[plugin]
		switch {
		case m.hasHealthyController(id, plugin):
			healthy = append(healthy, id)
		case reported && m.nodes[id].up():
			rest = append(rest, id)
		}
	}
	if home.Node == "" {
		return append(healthy, rest...)
	}
	twins := where(healthy, func(id volume.NodeID) bool {
		return id != home.Node && inside(volume.Topology{home.Segments}, m.segmentsOf(id, plugin))
	})
	if m.hasHealthyController(home.Node, plugin) {
		return slices.Insert(twins, 0, home.Node)
	}
	return append(twins, home.Node)
}

// PluginNeeded reports whether a claim on the node uses a CSI plugin, or its controller is the last
// healthy one for a due step or for an attachment.
func (m *Model) PluginNeeded(id volume.NodeID, plugin volume.PluginID) bool {
	isLast := func(nodes []volume.NodeID) bool {
		standsIn := func(other volume.NodeID) bool { return other != id && m.hasHealthyController(other, plugin) }
		_, hasController := m.node(id).report.CSIControllers[plugin]
		return hasController && slices.Contains(nodes, id) && !slices.ContainsFunc(nodes, standsIn)
	}
	needed := len(m.slotsTaken(id, plugin, func(*claims.Claim) bool { return true })) > 0
	for _, step := range m.Steps() {
		needed = needed || step.Volume.Spec.Plugin == plugin && isLast(m.controllersOf(step))
	}
	for at, a := range m.attachments {
		needed = needed || m.volumes[at.volume].spec.Plugin == plugin && a.attaches && m.node(id).up() && isLast(slices.Collect(maps.Keys(m.nodes)))
	}
	return needed
}
