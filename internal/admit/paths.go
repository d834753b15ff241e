package admit

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// rivalUses says which uses of a directory count against a dynamic volume's path. Another dynamic
// volume's record always does, and so does a claim that writes there.
type rivalUses struct{ dynamicReports, staticReports bool }

// RequireOwnPath refuses, for a dynamic volume, a path that is another volume's on its node.
func RequireOwnPath(s *state.State, spec *volume.Spec, path string) error {
	if problem := PathProblem(s, spec, path); problem != "" {
		refusal := Refuse(volume.Exists, spec.Key(), problem)
		refusal.Node = spec.Node
		return refusal
	}
	return nil
}

// PathProblem says whose a path is, if it is another volume's on a dynamic volume's node, or returns "".
func PathProblem(s *state.State, spec *volume.Spec, path string) string {
	return pathProblem(s, spec, path, rivalUses{dynamicReports: true, staticReports: true})
}

func pathProblem(s *state.State, spec *volume.Spec, path string, rivals rivalUses) string {
	if !s.Has(rules.OneDirectory) {
		return ""
	}
	for use := range s.Overlaps(spec.Node, state.CleanPath(path)) {
		switch {
		case use.Name == spec.Name:
		case use.Recorded, use.Reported && rivals.dynamicReports:
			other := "a volume of another namespace"
			if key := s.NodeEntry(spec.Node).Volumes.Get(use.Name); key.Namespace == spec.Key().Namespace {
				other = "volume " + key.ID
			}
			return fmt.Sprintf("the path %.512q equals, holds or lies in that of %s", path, other)
		case use.Equal && (use.Writers > 0 || use.Static && rivals.staticReports):
			return fmt.Sprintf("the path %.512q is that of the static volume %q", path, use.Name)
		}
	}
	return ""
}

// siftOwnDirectories drops, of some nodes on which a request finds a static volume, those where an earlier
// request finds another at the same path, and one would keep the other waiting for as long as the alloc lasts.
func (m *Matcher) siftOwnDirectories(n *need, s *sieve, nodes uint64) {
	for i := range n.position {
		earlier := &m.needs[i]
		if earlier.request.Kind != volume.Host || earlier.first == n.first {
			continue
		}
		ifShared := state.VolumeFacts{
			PathForbidsWriters:  claims.UsageOf(*earlier.request).WantsOneWriter(),
			PathHasOtherWriters: !earlier.request.ReadOnly,
		}
		if reason := judgeSharedPath(&ifShared, n.request.ReadOnly, claims.UsageOf(*n.request)); reason != 0 {
			s.dropEach(nodes, reason, func(nodeIndex int) bool { return m.sharesDirectory(earlier, n, nodeIndex) })
		}
	}
}

// sharesDirectory reports whether an earlier request finds a static volume on a node, at the path of a later one's.
func (m *Matcher) sharesDirectory(earlier, later *need, nodeIndex int) bool {
	if cell := earlier.column.Find(nodeIndex); cell == nil || cell.Holder != state.StaticVolume {
		return false
	}
	reports := m.columns.FingerprintAt(nodeIndex).HostVolumes
	path := state.CleanPath(reports[earlier.source].Path)
	return path != "" && path == state.CleanPath(reports[later.source].Path)
}
