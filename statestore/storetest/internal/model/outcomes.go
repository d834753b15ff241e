package model

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file takes in what is reported of a step.

func (m *Model) retry(token claims.Token) Reasons {
	c, refused := m.callFor(token)
	if s := m.snapshots[c.snapshot]; s != nil {
		refused = m.mayTakeAgain(s)
	}
	m.retryFailed(func(other call) bool { return other == c })
	return refused
}

func (m *Model) fail(token claims.Token, failure claims.Failure) Reasons {
	c, refused := m.callFor(token)
	if refused != none {
		return refused
	}
	v := m.volumes[c.volume]
	failure.Final = failure.Final || failure.NoRoom && (c.kind == claims.Create || c.kind == claims.TakeSnapshot)
	if m.due[c].failure.Final && !failure.Final {
		return none
	}
	failure.Message = cmp.Or(failure.Message, OwnWords)
	m.due[c].failure = failure
	switch {
	case c.kind == claims.TakeSnapshot:
		m.takeFailed(m.snapshots[c.snapshot], failure)
	case v == nil || v.spec.Kind == volume.Host:
	case c.kind == claims.Create:
		m.createFailed(v, failure)
	case c.kind == claims.Expand && failure.InUse:
		v.refusedInUse = true
	}
	return none
}

func (m *Model) complete(report statestore.CompleteStep) Reasons {
	token, outcome := report.Token, report.Outcome
	c, refused := m.callFor(token)
	refused |= when(badOutcome(outcome), volume.Invalid)
	if refused != none {
		return refused
	}
	if m.snapshots[c.snapshot] != nil {
		return m.completeSnapshotStep(c, report)
	}
	v := m.volumes[c.volume]
	at := site{c.volume, c.node}
	a := m.attachments[at]
	switch c.kind {
	case claims.Create, claims.Adopt:
		if v.spec.Kind == volume.CSI && outcome.ExternalID == "" {
			return because(volume.Invalid)
		}
		if v.spec.Kind == volume.CSI && m.volumeWithID(v.spec.Plugin, outcome.ExternalID) != nil {
			v.mayExist = false // the disk is known, and is the other volume's
			return m.fail(token, claims.Failure{Message: OwnWords, Final: true})
		}
		if v.spec.Kind == volume.Host && !samePath(outcome.Path, v.status.Path) && m.pathTaken(v.spec, outcome.Path) != none {
			m.due[c].trespassed = true
			return m.fail(token, claims.Failure{Message: OwnWords, Final: true})
		}
		m.made(v, outcome)
		m.renew(func(other call) bool { return other.volume == c.volume }) // an imported claim's lacked the external ID
	case claims.Delete:
		delete(m.volumes, c.volume)
	case claims.Expand:
		if !m.expanded(v, outcome) {
			return m.fail(token, claims.Failure{Message: OwnWords, Final: true})
		}
	case claims.Modify:
		v.status.MutableParameters = v.spec.MutableParameters
		v.owesModify = false
	case claims.Attach:
		a.startAt(claims.Stage)
		a.publishContext = outcome.PublishContext
	case claims.Stage:
		a.at = claims.Publish
		a.stagingPath = cmp.Or(outcome.Path, a.stagingPath)
	case claims.Publish:
		published := m.claimFor(c)
		published.Mount = claims.Published
		published.Path = cmp.Or(outcome.Path, published.Path)
	case claims.ExpandNode:
		m.expandedOnNode(at)
	case claims.Unpublish:
		m.leave(m.claimFor(c))
	case claims.Unstage:
		m.unstaged(at)
	case claims.Detach:
		m.detached(at)
	}
	m.restart(func(other call) bool { return other == c })
	return none
}

func (m *Model) claimFor(c call) *claims.Claim {
	return where(m.claimsOf(c.alloc), func(claim *claims.Claim) bool { return claim.Request == c.request })[0]
}

// made takes in the outcome of a create or adopt.
func (m *Model) made(v *record, outcome claims.Outcome) {
	v.owes = 0
	v.lossAccepted = false
	v.status.Bytes = cmp.Or(outcome.Bytes, v.status.Bytes)
	v.wanted = v.wanted && v.spec.MinBytes > v.sizeToGrowFrom()
	if v.spec.Kind == volume.Host {
		v.status.Path = cmp.Or(outcome.Path, v.status.Path)
		return
	}
	v.status.ExternalID = outcome.ExternalID
	v.status.Context = outcome.Context
	v.madeAt = m.index
	v.mayExist = false
	v.warning = outcome.Warning
	if len(outcome.Topology) > 0 {
		v.status.Topology = outcome.Topology
	}
	m.followTopology(v)
}
