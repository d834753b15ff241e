package model

import (
	"cmp"
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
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
	for at, a := range m.attachments {
		if kind := a.owes(); kind != 0 {
			calls = append(calls, call{kind: kind, volume: at.volume, node: at.node})
		} else if m.expander(at) != nil {
			calls = append(calls, call{kind: claims.ExpandNode, volume: at.volume, node: at.node})
		}
	}
	for _, c := range m.claims {
		if c.Mount == claims.Publishing && m.attachments[siteOf(c)].open() {
			calls = append(calls, call{claims.Publish, c.Volume.Key, c.Node, c.Alloc, c.Request})
		} else if c.Mount == claims.Unpublishing {
			calls = append(calls, call{claims.Unpublish, c.Volume.Key, c.Node, c.Alloc, c.Request})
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
	case !v.wanted || m.growthAwaitsHolders(v):
		return 0
	}
	return claims.Expand
}

// listSteps runs after every command. A call that is still owed keeps its token and failure.
func (m *Model) listSteps() {
	due := map[call]*occurrence{}
	for _, c := range m.owed() {
		due[c] = cmp.Or(m.due[c], &occurrence{})
	}
	m.due = due
}

// renew ends the occurrences of some calls. Those that are still owed come back with new tokens.
func (m *Model) renew(which func(call) bool) {
	maps.DeleteFunc(m.due, func(c call, _ *occurrence) bool { return which(c) })
}

func (m *Model) retryFailed(which func(call) bool) {
	m.renew(func(c call) bool { return which(c) && m.due[c].failure != claims.Failure{} })
}

func (m *Model) callFor(token claims.Token) (call, Reasons) {
	for c, o := range m.due {
		if token == (claims.Token{Kind: c.kind, Volume: c.volume, Serial: o.serial}) {
			return c, none
		}
	}
	return call{}, because(volume.Stale)
}

func (m *Model) retry(token claims.Token) Reasons {
	c, refused := m.callFor(token)
	m.retryFailed(func(other call) bool { return other == c })
	return refused
}

func (m *Model) fail(token claims.Token, failure claims.Failure) Reasons {
	c, refused := m.callFor(token)
	if refused != none {
		return refused
	}
	v := m.volumes[c.volume]
	failure.Final = failure.Final || failure.NoRoom && c.kind == claims.Create
	if m.due[c].failure.Final && !failure.Final {
		return none
	}
	failure.Message = cmp.Or(failure.Message, OwnWords)
	m.due[c].failure = failure
	switch {
	case v.spec.Kind == volume.Host:
	case c.kind == claims.Create:
		m.createFailed(v, failure)
	case c.kind == claims.Expand && failure.InUse:
		v.refusedInUse = true
	}
	return none
}

// OwnWords stands for a message that the store itself words. Any text after it must be part of that message.
const OwnWords = "(the store's own words)"

// AnyWords stands for a message that the rules leave open. It may be empty.
const AnyWords = "(any words, or none)"

func (m *Model) complete(report statestore.CompleteStep) Reasons {
	token, outcome := report.Token, report.Outcome
	c, refused := m.callFor(token)
	refused |= when(badOutcome(outcome), volume.Invalid)
	if refused != none {
		return refused
	}
	v := m.volumes[c.volume]
	at := site{c.volume, c.node}
	a := m.attachments[at]
	switch c.kind {
	case claims.Create, claims.Adopt:
		if v.spec.Kind == volume.CSI && outcome.ExternalID == "" {
			return because(volume.Invalid)
		}
		if v.spec.Kind == volume.CSI && m.externalIDTaken(v.spec.Plugin, outcome.ExternalID) {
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
	delete(m.due, c)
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
	v.mayExist = false
	v.warning = outcome.Warning
	if len(outcome.Topology) > 0 {
		v.status.Topology = outcome.Topology
	}
	m.followTopology(v)
}
