package state

import (
	"cmp"
	"maps"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// InternTopology makes a row that is not yet published use maps that the state has already. Most
// volumes lie in one of a few places, and a small map takes as much memory as the rest of a row.
func (s *State) InternTopology(row *VolumeRow) {
	plugin := s.Plugin(row.Spec.Plugin)
	row.internTopology(func(segments volume.Segments) volume.Segments {
		if shared := s.sharedSegments(plugin, row.Spec.Plugin, segments); shared != nil {
			return shared
		}
		return segments
	})
}

// sharedSegments returns a map of the state's that equals the segments, or nil if it finds none at once.
func (s *State) sharedSegments(plugin *PluginEntry, id volume.PluginID, segments volume.Segments) volume.Segments {
	nodes := plugin.NodesWithRarest(segments)
	if nodes == nil {
		return nil
	}
	theirs := s.columns.FingerprintAt(nodes.Nth(0)).CSINodes[id].Topology
	if !maps.Equal(theirs, segments) {
		return nil
	}
	return theirs
}

// InternFingerprint returns a normalized copy of a fingerprint for a node's row. It shares the maps that have
// not changed with the row's present fingerprint or, for a new node, those that are alike with its neighbour's.
func (s *State) InternFingerprint(node *fingerprint.Node, row *NodeRow) *fingerprint.Node {
	like := row.Reports()
	if neighbour := s.columns.fingerprints.Find(max(row.NodeIndex-1, 0)); !row.Known() && neighbour != nil {
		like = *neighbour
	}
	own := *node
	own.Pool = cmp.Or(own.Pool, fingerprint.DefaultPool)
	own.Attributes = shareOrClone(own.Attributes, like.Attributes)
	own.Meta = shareOrClone(own.Meta, like.Meta)
	own.HostVolumes = shareOrClone(own.HostVolumes, like.HostVolumes)
	own.HostPlugins = shareOrClone(own.HostPlugins, like.HostPlugins)
	own.CSIControllers = shareOrClone(own.CSIControllers, like.CSIControllers)
	own.CSINodes = check.CloneMap(own.CSINodes)
	for id, report := range own.CSINodes {
		known := like.CSINodes[id].Topology
		if !maps.Equal(known, report.Topology) {
			known = s.sharedSegments(s.Plugin(id), id, report.Topology)
		}
		report.Topology = shareOrClone(report.Topology, known)
		own.CSINodes[id] = report
	}
	return &own
}

func shareOrClone[M ~map[K]V, K, V comparable](given, stored M) M {
	if SameMap(given, stored) {
		return stored
	}
	return check.CloneMap(given)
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
	r.shareTopology()
}

func (r *VolumeRow) shareTopology() {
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
