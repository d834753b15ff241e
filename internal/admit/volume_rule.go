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
	case n.request.Sticky && !pinAllows(n.request, n.pin != nil, n.only == nodeIndex, facts.Pinned || n.earlierPins):
		return volume.Pinned
	case facts.State != volume.Ready && (facts.State != volume.Pending || n.request.Template == nil):
		return volume.VolumeNotReady
	case facts.Offers&n.wants == 0:
		return volume.NoCapability
	case !facts.Live.Join(n.usage).Sound():
		return volume.InUse
	}
	return 0
}

// pinAllows is the rule for a sticky request, given whether it is pinned, whether to this volume,
// and whether any pin holds this volume.
func pinAllows(request *volume.Request, pinned, toThis, held bool) bool {
	if pinned {
		return toThis
	}
	return !held || request.ReadOnly || request.Access == volume.SingleNodeMultiWriter
}

// FindVolume returns the volume that one of an alloc's requests finds from a node.
func FindVolume(s *state.State, alloc *claims.Alloc, request *volume.Request, node volume.NodeID) (volume.Ref, bool) {
	source := request.SourceFor(alloc.Index)
	if request.Kind == volume.Host {
		return s.FindHostVolume(alloc.Namespace, node, source)
	}
	key := volume.Key{Namespace: alloc.Namespace, ID: source}
	row := s.Volume(key)
	return volume.Ref{Key: key}, row != nil && row.Spec.Kind == volume.CSI
}
