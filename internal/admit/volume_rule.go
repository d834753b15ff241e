package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// judgeVolume applies the rules that ask only about the volume that a request finds, of whatever kind.
// Only a sticky request reads the node index.
func (n *need) judgeVolume(facts *state.VolumeFacts, nodeIndex int) volume.Reason {
	switch {
	case facts.ReadOnly && !n.request.ReadOnly:
		return volume.ReadOnly
	case n.request.Sticky && !n.stickyAllows(facts, nodeIndex):
		return volume.Pinned
	case facts.Paused && facts.State != volume.Deleting: // which cannot be resumed
		return volume.Paused
	case facts.State != volume.Ready && (facts.State != volume.Pending || n.request.Template == nil):
		return volume.VolumeNotReady
	case facts.Offers&n.wants == 0:
		return volume.NoCapability
	case !facts.Live.Join(n.usage).Sound():
		return volume.InUse
	case n.mindsPaths && (facts.PathForbidsWriters || facts.PathHasOtherWriters):
		return judgeSharedPath(facts, n.request.ReadOnly, claims.UsageOf(*n.request))
	}
	return 0
}

// factsOfNew returns the facts of a template's new volume as this request finds them. A scratch volume takes
// no claim but the one that makes it.
func (n *need) factsOfNew(facts state.VolumeFacts) state.VolumeFacts {
	facts.Paused = n != n.first && n.first.request.Scratch
	return facts
}

// judgeSharedPath is the rule for one claim on a static volume whose directory may be another's too.
func judgeSharedPath(facts *state.VolumeFacts, readOnly bool, usage claims.Usage) volume.Reason {
	switch {
	case facts.PathForbidsWriters && !readOnly:
		return volume.ReadOnly
	case facts.PathHasOtherWriters && usage.WantsOneWriter():
		return volume.NoCapability
	}
	return 0
}

// FindVolume returns the volume that one of an alloc's requests finds from a node.
func FindVolume(s *state.State, alloc *claims.Alloc, request *volume.Request, node volume.NodeID) (volume.Ref, bool) {
	source := alloc.SourceOf(request)
	if request.Kind == volume.Host {
		ref, found := s.FindHostVolume(alloc.Namespace, node, source)
		if request.Scratch && ref.Key.ID != source { // it finds no volume but its own
			return volume.Ref{Name: source}, false
		}
		return ref, found
	}
	key := volume.Key{Namespace: alloc.Namespace, ID: source}
	row := s.Volume(key)
	return volume.Ref{Key: key}, row != nil && row.Spec.Kind == volume.CSI
}
