package admit

import (
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Controllers yields the nodes whose controllers may take a step of a CSI volume, the best first.
func Controllers(s *state.State, row *state.VolumeRow) iter.Seq[volume.NodeID] {
	home := row.Status.Home
	if home.Node == "" {
		var inside int
		home, inside = homeInside(s, row.Spec.Plugin, row.Status.Topology)
		if inside == 0 && len(row.Status.Topology) > 0 && s.Plugin(row.Spec.Plugin).Totals.ControllerOnEachNode() {
			// It may be on a node that has gone. Any other's controller would call it deleted.
			return slices.Values([]volume.NodeID(nil))
		}
	}
	if home.Node != "" {
		return slices.Values(controllersAtHome(s, row.Spec.Plugin, home))
	}
	return sharedControllers(s, row.Spec.Plugin)
}

// controllersAtHome returns a volume's home, and any controller in the same place: its machine may have
// come back under another node ID.
func controllersAtHome(s *state.State, plugin volume.PluginID, home volume.Home) []volume.NodeID {
	nodes := []volume.NodeID{home.Node}
	for node := range s.NodesInside(plugin, volume.Topology{home.Segments}) {
		if node.ID != home.Node && hasHealthyController(node, plugin) {
			nodes = append(nodes, node.ID)
		}
	}
	if !hasHealthyController(s.Node(home.Node), plugin) {
		nodes = append(nodes[1:], home.Node)
	}
	return nodes
}

// sharedControllers yields the controllers on nodes that are up: the healthy by ID, and then the rest.
func sharedControllers(s *state.State, plugin volume.PluginID) iter.Seq[volume.NodeID] {
	return func(yield func(volume.NodeID) bool) {
		for _, healthy := range []bool{true, false} {
			for id := range s.Plugin(plugin).Controllers.All() {
				node := s.Node(id)
				if node.Up() && hasHealthyController(node, plugin) == healthy && !yield(id) {
					return
				}
			}
		}
	}
}

func hasHealthyController(node *state.NodeRow, plugin volume.PluginID) bool {
	return node.Up() && node.Reports().CSIControllers[plugin].Healthy
}

// HomeInside returns the home of a volume with this topology, which is zero unless the plugin has a
// controller on each node and the topology reaches one machine. It also reports whether it reaches any.
func HomeInside(s *state.State, plugin volume.PluginID, topology volume.Topology) (home volume.Home, reachesAny bool) {
	home, inside := homeInside(s, plugin, topology)
	return home, inside > 0 || len(topology) == 0
}

// homeInside also counts the nodes inside the topology, until it knows that there is no home.
func homeInside(s *state.State, plugin volume.PluginID, topology volume.Topology) (home volume.Home, inside int) {
	if len(topology) == 0 {
		return volume.Home{}, 0
	}
	homeIsUp := false
	for node := range s.NodesInside(plugin, topology) {
		inside++
		segments := node.Fingerprint.CSINodes[plugin].Topology
		// One machine can have two node IDs, if it is down under the old one.
		anotherMachine := inside > 1 && (homeIsUp && node.Up() || !SamePlace(segments, home.Segments))
		if anotherMachine || len(segments) == 0 || !s.Plugin(plugin).Totals.ControllerOnEachNode() {
			return volume.Home{}, inside
		}
		if inside == 1 || node.Up() {
			home = volume.Home{Node: node.ID, Segments: segments}
			homeIsUp = node.Up()
		}
	}
	return home, inside
}

// SamePlace reports whether two places have the same segments, whatever the letter case of their keys.
func SamePlace(a, b volume.Segments) bool { return len(a) == len(b) && a.Contains(b) }

// ChooseHome picks the node whose controller is to make a volume, or returns zero if any may. Successive
// values of turn go round the nodes that are equally good.
func ChooseHome(s *state.State, row *state.VolumeRow, turn uint64) volume.Home {
	plugin := row.Spec.Plugin
	if !s.Plugin(plugin).Totals.ControllerOnEachNode() {
		return volume.Home{}
	}
	within := row.Status.Topology
	if source := s.SourceTopology(&row.Spec); len(source) > 0 {
		within = source
	}
	var best []*state.NodeRow
	bestRank := math.MaxInt
	pools := s.PoolsFor(&row.Spec)
	for node := range s.NodesInside(plugin, within) {
		switch rank := rankAsHome(s, node, row, pools); {
		case rank < bestRank:
			best, bestRank = append(best[:0], node), rank
		case rank == bestRank:
			best = append(best, node)
		}
	}
	if len(best) == 0 {
		return volume.Home{}
	}
	chosen := best[turn%uint64(len(best))]
	home, _ := homeInside(s, plugin, volume.Topology{chosen.Fingerprint.CSINodes[plugin].Topology})
	return home
}

// rankAsHome is lower for a better node: one where the volume is asked to be, then one that may make it and
// has room, then one that can do the work, and then one that is preferred.
func rankAsHome(s *state.State, node *state.NodeRow, row *state.VolumeRow, pools *state.PoolGroup) int {
	spec := &row.Spec
	segments := node.Fingerprint.CSINodes[spec.Plugin].Topology
	rank := slices.IndexFunc(spec.Preferred, segments.Contains)
	if rank < 0 {
		rank = len(spec.Preferred)
	}
	tier := len(spec.Preferred) + 1 // outweighs any preference
	if node.EffectiveStatus() != fingerprint.Ready || !hasHealthyController(node, spec.Plugin) {
		rank += tier
	}
	if cordoned(s, spec.Plugin, node.ID) || !poolHolds(pools.At(segments), spec.MinBytes, 0) {
		rank += 2 * tier
	}
	if !row.Status.Topology.Reaches(segments) {
		rank += 4 * tier
	}
	return rank
}

// ControllerNeeded reports whether a node's controller is the last that could take some step, be that
// due or the detach of a volume that is mounted.
func ControllerNeeded(s *state.State, id volume.NodeID, plugin volume.PluginID) bool {
	if s.Plugin(plugin).Controllers.Find(id) == nil {
		return false
	}
	isLastOf := func(controllers iter.Seq[volume.NodeID]) (last bool) {
		for other := range controllers {
			if other != id && hasHealthyController(s.Node(other), plugin) {
				return false
			}
			last = last || other == id
		}
		return last
	}
	if s.Plugin(plugin).Attachments > 0 && isLastOf(sharedControllers(s, plugin)) {
		return true
	}
	for owner := range s.OwnersAfter(0) {
		row := s.ControlledVolume(owner)
		if row != nil && row.Spec.Plugin == plugin && isLastOf(Controllers(s, row)) {
			return true
		}
	}
	return false
}
