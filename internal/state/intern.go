package state

import (
	"maps"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// InternTopology makes a row that is not yet published use maps that the state has already. Most
// volumes lie in one of a few places, and a small map takes as much memory as the rest of a row.
func (s *State) InternTopology(row *VolumeRow) {
	plugin := s.Plugin(row.Spec.Plugin)
	row.internTopology(func(segments volume.Segments) volume.Segments {
		nodes := plugin.NodesWithRarest(segments)
		if nodes == nil {
			return segments
		}
		theirs := s.columns.FingerprintAt(nodes.Nth(0)).CSINodes[row.Spec.Plugin].Topology
		if maps.Equal(theirs, segments) {
			return theirs
		}
		return segments
	})
}

// topologyInterner is InternTopology for rows that are being read in.
type topologyInterner struct {
	seen    map[string]volume.Segments
	scratch wire.Scratch
}

// internRow changes a row that is not yet published, if it is a volume's.
func (t *topologyInterner) internRow(row Row) {
	if volumeRow, isVolume := row.(*VolumeRow); isVolume {
		volumeRow.internTopology(t.intern)
	}
}

func (t *topologyInterner) intern(segments volume.Segments) volume.Segments {
	wire.StringMap(t.scratch.Start(), &segments)
	if first, seen := t.seen[string(t.scratch.Written())]; seen {
		return first
	}
	if t.seen == nil {
		t.seen = map[string]volume.Segments{}
	}
	t.seen[string(t.scratch.Written())] = segments
	return segments
}

func (r *VolumeRow) internTopology(intern func(volume.Segments) volume.Segments) {
	for i, segments := range r.Spec.Topology {
		r.Spec.Topology[i] = intern(segments)
	}
	if r.Status.Topology.Equal(r.Spec.Topology) {
		r.Status.Topology = r.Spec.Topology
	}
}

// segmentsSignature is the same for equal segments only.
func segmentsSignature(segments volume.Segments) string {
	var scratch wire.Scratch
	wire.StringMap(scratch.Start(), &segments)
	return string(scratch.Written())
}
