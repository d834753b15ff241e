package state

import (
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// maxNarrowTopology is the most entries of a topology that a commit or a step goes through.
const maxNarrowTopology = 64

// placeIndex lists each entry of a wide topology under the one of its segments that the fewest entries have.
type placeIndex struct {
	topology volume.Topology
	entries  map[segment][]int // an empty entry is under the zero segment
}

func newPlaceIndex(topology volume.Topology) *placeIndex {
	uses := map[segment]int{}
	for _, place := range topology {
		for key, value := range place {
			uses[segment{check.Fold(key), value}]++
		}
	}
	index := &placeIndex{topology: topology, entries: map[segment][]int{}}
	for i, place := range topology {
		var rarest segment
		for key, value := range place {
			if at := (segment{check.Fold(key), value}); rarest.key == "" || uses[at] < uses[rarest] {
				rarest = at
			}
		}
		index.entries[rarest] = append(index.entries[rarest], i)
	}
	return index
}

// entryFor returns the position of the first entry that reaches a node with these segments, or 0 if none does.
func (x *placeIndex) entryFor(node volume.Segments) int {
	first := len(x.topology)
	consider := func(at segment) {
		for _, i := range x.entries[at] {
			if i < first && node.Contains(x.topology[i]) {
				first = i
			}
		}
	}
	consider(segment{})
	for key, value := range node {
		consider(segment{check.Fold(key), value})
	}
	return first % len(x.topology)
}

// indexTopology follows the replacement of a volume's row. Either may be nil.
func (d *Draft) indexTopology(key volume.Key, old, row *VolumeRow) {
	before, after := old.wideTopology(), row.wideTopology()
	switch {
	case after == nil && before != nil:
		d.places = d.places.Delete(key)
	case after != nil && (len(before) != len(after) || &before[0] != &after[0]):
		d.places = d.places.Set(key, newPlaceIndex(after))
	}
}

// wideTopology returns nil for a row that is nil, or whose topology is narrow.
func (r *VolumeRow) wideTopology() volume.Topology {
	if r == nil || len(r.Status.Topology) <= maxNarrowTopology {
		return nil
	}
	return r.Status.Topology
}

// TopologyFor returns a short topology that reaches a node exactly if a stored volume's does.
func (s *State) TopologyFor(row *VolumeRow, node volume.NodeID) volume.Topology {
	if row.wideTopology() == nil {
		return row.Status.Topology
	}
	at := s.places.Get(row.ID()).entryFor(s.Node(node).Reports().CSINodes[row.Spec.Plugin].Topology)
	return row.Status.Topology[at : at+1]
}

// seenFrom returns a copy of a volume for a step of its attachment on a node.
func (s *State) seenFrom(row *VolumeRow, node volume.NodeID) volume.Volume {
	seen := row.Volume
	seen.Status.Topology = s.TopologyFor(row, node)
	if max(len(seen.Spec.Topology), len(seen.Spec.Preferred)) > maxNarrowTopology {
		seen.Spec.Topology = nil
		seen.Spec.Preferred = nil
	}
	return seen.Clone()
}
