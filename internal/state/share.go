package state

import (
	"maps"

	"github.com/berth/berth/volume"
)

// shareTopology makes a row that is not yet published use maps that the state has already. Most
// volumes lie in one of a few places, and a small map takes as much memory as the rest of a row.
func (s *State) shareTopology(row *volumeRow) {
	for i, entry := range row.Spec.Topology {
		row.Spec.Topology[i] = s.sharedSegments(row.Spec.Plugin, entry)
	}
	if row.Status.Topology.Equal(row.Spec.Topology) {
		row.Status.Topology = row.Spec.Topology
	}
}

// sharedSegments returns a node's equal of the segments, if the first node that it tries has one.
func (s *State) sharedSegments(plugin volume.PluginID, segments volume.Segments) volume.Segments {
	if seats := s.plugin(plugin).rarest(segments); seats != nil {
		if theirs := s.printAt(seats.Nth(0)).CSINodes[plugin].Topology; maps.Equal(theirs, segments) {
			return theirs
		}
	}
	return segments
}
