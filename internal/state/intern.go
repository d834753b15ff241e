package state

import (
	"maps"
	"slices"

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

// internTopologies is InternTopology for rows that are being read in. The caller may share them with
// others, so it changes copies.
func internTopologies(rows []Change) []Change {
	seen := map[string]volume.Segments{}
	intern := func(segments volume.Segments) volume.Segments {
		signature := segmentsSignature(segments)
		if seen[signature] == nil {
			seen[signature] = segments
		}
		return seen[signature]
	}
	for i, change := range rows {
		if row, isVolume := change.Row.(*VolumeRow); isVolume && len(row.Spec.Topology) > 0 {
			copied := *row
			copied.internTopology(intern)
			rows[i].Row = &copied
		}
	}
	return rows
}

func (r *VolumeRow) internTopology(intern func(volume.Segments) volume.Segments) {
	r.Spec.Topology = slices.Clone(r.Spec.Topology)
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
