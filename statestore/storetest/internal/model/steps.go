package model

import (
	"cmp"
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// call says which plugin call a step is. Only an attachment's steps have a node, and only publish
// and unpublish a claim.
type call struct {
	kind    claims.StepKind
	volume  volume.Key
	node    volume.NodeID
	alloc   volume.AllocID
	request string
	// snapshot is set, in place of volume, for a snapshot's steps.
	snapshot volume.Key
}

func callOf(kind claims.StepKind, c *claims.Claim) call {
	return call{kind: kind, volume: c.Volume.Key, node: c.Node, alloc: c.Alloc, request: c.Request}
}

func (m *Model) tokenOf(c call) claims.Token {
	return claims.Token{Kind: c.kind, Volume: cmp.Or(c.volume, c.snapshot), Serial: m.due[c].serial}
}

// failureOf is zero for a call that is not due.
func (m *Model) failureOf(c call) claims.Failure {
	if o := m.due[c]; o != nil {
		return o.failure
	}
	return claims.Failure{}
}

// occurrence is one unbroken stretch for which a call is due.
type occurrence struct {
	serial  uint64 // of its token; 0 until it is named
	failure claims.Failure
	// trespassed says that it was completed with the path of another volume.
	trespassed bool
}

// owed works out from the state alone which calls are due.
func (m *Model) owed() []call {
	var calls []call
	for key, v := range m.volumes {
		if kind := m.owedFor(v); kind != 0 {
			calls = append(calls, call{kind: kind, volume: key})
		}
	}
	for _, s := range m.snapshots {
		if c := s.owed(); c.kind != 0 {
			calls = append(calls, c)
		}
	}
	for at, a := range m.attachments {
		if kind := a.owes(); kind != 0 {
			calls = append(calls, call{kind: kind, volume: at.volume, node: at.node})
		} else if m.expander(at) != nil {
			calls = append(calls, call{kind: claims.ExpandNode, volume: at.volume, node: at.node})
		}
	}
	for _, c := range m.claims {
		if c.Mount == claims.Publishing && m.attachments[siteOf(c)].open() {
			calls = append(calls, callOf(claims.Publish, c))
		} else if c.Mount == claims.Unpublishing {
			calls = append(calls, callOf(claims.Unpublish, c))
		}
	}
	return calls
}

func (m *Model) owedFor(v *record) claims.StepKind {
	csi := v.spec.Kind == volume.CSI
	switch {
	case v.gaveUp != "":
		return 0
	case v.owes != 0 && (csi || !v.deleting):
		return v.owes
	case v.deleting:
		return claims.Delete
	case v.wanted && !m.growthAwaitsHolders(v):
		return claims.Expand
	case v.owesModify:
		return claims.Modify
	}
	return 0
}

// listSteps runs after every command. A call that is still owed keeps its token and failure.
func (m *Model) listSteps() {
	due := map[call]*occurrence{}
	dueSince := map[call]volume.Timestamp{}
	for _, c := range m.owed() {
		due[c] = cmp.Or(m.due[c], &occurrence{})
		since, wasDue := m.dueSince[c]
		if !wasDue {
			since = m.now
		}
		dueSince[c] = since
	}
	for c, since := range m.dueSince {
		if v := m.volumes[c.volume]; c.kind == claims.Create && v != nil && v.gaveUp != "" {
			dueSince[c] = since // it is not listed meanwhile, but is the same step when it is tried again
		}
	}
	m.due = due
	m.dueSince = dueSince
}

// renew ends the occurrences of some calls. Those that are still owed come back with new tokens.
func (m *Model) renew(which func(call) bool) {
	maps.DeleteFunc(m.due, func(c call, _ *occurrence) bool { return which(c) })
}

// restart is renew for calls that are owed for a new cause, and so are due from now.
func (m *Model) restart(which func(call) bool) {
	m.renew(which)
	maps.DeleteFunc(m.dueSince, func(c call, _ volume.Timestamp) bool { return which(c) })
}

func (m *Model) retryFailed(which func(call) bool) {
	m.renew(func(c call) bool { return which(c) && m.due[c].failure != claims.Failure{} })
}

func (m *Model) callFor(token claims.Token) (call, Reasons) {
	for c := range m.due {
		if token == m.tokenOf(c) {
			return c, none
		}
	}
	return call{}, because(volume.Stale)
}
