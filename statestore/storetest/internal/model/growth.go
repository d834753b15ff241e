package model

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Growth".

// growth is how far a volume has got with growing.
type growth struct {
	metMinimum   int64 // stands for the real size while that is unknown
	wanted       bool  // expand is owed
	refusedInUse bool
	// unconfirmed is the size that the volume has once an expand-node has succeeded, if only nodes grow it.
	unconfirmed int64
	// owedAnywhere says that no expand-node has succeeded since an expand asked for them.
	owedAnywhere bool
}

func (v *record) sizeToGrowFrom() int64 { return cmp.Or(v.status.Bytes, v.metMinimum) }

// noteMinimum begins or takes back a growth, after an update of a spec that had the given minimum.
func (m *Model) noteMinimum(v *record, before int64) Reasons {
	minimum := v.spec.MinBytes
	if minimum != before && v.unconfirmed > 0 {
		v.unconfirmed = 0
		v.wanted = true
		m.owesExpandOnNodes(v, false)
	}
	switch {
	case v.spec.Plugin == "" || v.owes == claims.Create || minimum <= v.sizeToGrowFrom():
		v.growth = growth{metMinimum: minimum, owedAnywhere: v.owedAnywhere}
	case minimum > before:
		v.wanted = true
		totals := m.Plugin(v.spec.Plugin)
		expands := totals.Expanding > 0 || totals.ExpandingOnline > 0 && totals.ExpandingNodes > 0
		return when(v.spec.Kind == volume.CSI && !expands, volume.Unsupported)
	}
	return none
}

func (m *Model) expandsOffline(v *record) bool {
	totals := m.Plugin(v.spec.Plugin)
	return v.spec.Kind == volume.CSI && (v.refusedInUse || totals.Expanding > 0 && totals.ExpandingOnline == 0)
}

// growthAwaitsHolders reports whether an offline expand would be due if no claim held.
func (m *Model) growthAwaitsHolders(v *record) bool {
	return v.wanted && m.expandsOffline(v) && slices.ContainsFunc(m.claimsOn(v.ref()), holds)
}

// growthKeepsClaimsOut reports whether an offline expand is due, and has not failed permanently.
func (m *Model) growthKeepsClaimsOut(v *record) bool {
	step := m.due[call{kind: claims.Expand, volume: keyOf(v.spec)}]
	return m.owedFor(v) == claims.Expand && m.expandsOffline(v) && (step == nil || !step.failure.Final)
}

// growthIsUnderWay reports whether a step of a growth that is not yet real is due, and has not failed.
func (m *Model) growthIsUnderWay(v *record) bool {
	for c, o := range m.due {
		grows := c.kind == claims.Expand || c.kind == claims.ExpandNode && v.unconfirmed > 0
		if c.volume == keyOf(v.spec) && grows && o.failure == (claims.Failure{}) {
			return true
		}
	}
	return false
}

// expanded takes in the outcome of an expand, and reports whether that was enough.
func (m *Model) expanded(v *record, outcome claims.Outcome) bool {
	const mib = 1 << 20
	size := cmp.Or(outcome.Bytes, v.spec.MinBytes)
	csi := v.spec.Kind == volume.CSI
	if csi && outcome.OnlyOnNodes {
		size = v.spec.MinBytes
	}
	enough := size >= v.spec.MinBytes || !csi && size >= v.spec.MinBytes/mib*mib
	if csi && outcome.OnlyOnNodes {
		v.unconfirmed = size
	} else {
		v.status.Bytes = size
	}
	if csi && (outcome.ExpandOnNodes || outcome.OnlyOnNodes) {
		m.owesExpandOnNodes(v, true)
	}
	if enough {
		v.wanted = false
		v.refusedInUse = v.refusedInUse && v.unconfirmed > 0
	}
	m.renew(func(c call) bool { return c.kind == claims.ExpandNode && c.volume == keyOf(v.spec) })
	return enough
}

func (m *Model) owesExpandOnNodes(v *record, owes bool) {
	v.owedAnywhere = owes
	for at, a := range m.attachments {
		if at.volume == keyOf(v.spec) {
			a.owesExpand = owes
		}
	}
}

// expander returns the claim whose mount an attachment's expand-node uses, or nil if that is not due.
func (m *Model) expander(at site) *claims.Claim {
	report, reported := m.pluginAt(at)
	if !m.attachments[at].owesExpand && !m.volumes[at.volume].owedAnywhere || reported && !report.Expands {
		return nil
	}
	for _, c := range m.holdersAt(at) {
		if c.Mount == claims.Published && writes(c) {
			return c
		}
	}
	return nil
}

func (m *Model) expandedOnNode(at site) {
	v := m.volumes[at.volume]
	if v.unconfirmed > 0 {
		v.status.Bytes = v.unconfirmed
		v.unconfirmed = 0
		v.refusedInUse = false
		m.owesExpandOnNodes(v, true)
	}
	m.attachments[at].owesExpand = false
	v.owedAnywhere = false
}
