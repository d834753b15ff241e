package model

import (
	"cmp"
	"slices"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Candidates returns the nodes that could take a new host volume, the best to spread over first,
// or why there are none.
func (m *Model) Candidates(spec volume.Spec) ([]placement.Candidate, Reasons) {
	spec = fullSpec(spec)
	if spec.Kind != volume.Host || badNewSpec(spec, volume.Created) {
		return nil, because(volume.Invalid)
	}
	var list []placement.Candidate
	for id := range m.nodes {
		spec.Node = id
		if m.creates(spec) == none {
			volumes := m.volumesWhere(func(v *record) bool { return v.spec.Node == id })
			list = append(list, placement.Candidate{Node: id, FreeBytes: m.Bytes(id, spec.Plugin).Free, Volumes: len(volumes)})
		}
	}
	slices.SortFunc(list, func(a, b placement.Candidate) int {
		return cmp.Or(cmp.Compare(b.FreeBytes, a.FreeBytes), cmp.Compare(a.Volumes, b.Volumes), cmp.Compare(a.Node, b.Node))
	})
	return list, when(len(list) == 0, volume.NoNode)
}

// Submit returns the node on which a new host volume is created, given a policy with one finding.
func (m *Model) Submit(spec volume.Spec, level placement.Level, override bool) (volume.NodeID, Reasons) {
	candidates, refused := m.Candidates(spec)
	if refused != none {
		return "", (refused | m.taken(fullSpec(spec))).foremost()
	}
	spec.Node = candidates[0].Node
	_, refused = m.Apply(statestore.CreateVolume{Spec: spec})
	return spec.Node, refused | when(level == placement.HardMandatory || level == placement.SoftMandatory && !override, volume.PolicyDenied)
}
