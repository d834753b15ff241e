package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func live(c *claims.Claim) bool        { return c.Phase == claims.Waiting || c.Phase == claims.Granted }
func isWaiting(c *claims.Claim) bool   { return c.Phase == claims.Waiting }
func holds(c *claims.Claim) bool       { return c.Phase != claims.Waiting }
func notStopping(c *claims.Claim) bool { return c.Phase != claims.Stopping }

func (m *Model) claimsOn(ref volume.Ref) []*claims.Claim {
	return where(m.claims, func(c *claims.Claim) bool { return c.Volume == ref })
}

func (m *Model) claimsOf(id volume.AllocID) []*claims.Claim {
	return where(m.claims, func(c *claims.Claim) bool { return c.Alloc == id })
}

func (m *Model) admit(c *claims.Claim, phase claims.Phase) {
	m.claims = append(m.claims, c)
	m.enter(c, phase)
}

func (m *Model) enter(c *claims.Claim, phase claims.Phase) {
	if c.Phase != phase {
		c.Phase = phase
		c.Since = m.index
		c.SinceTime = m.now
	}
}

func (m *Model) drop(c *claims.Claim) {
	m.claims = where(m.claims, func(other *claims.Claim) bool { return other != c })
}

// settle runs after every command, once the claims that it ends have gone.
func (m *Model) settle() {
	m.advanceMounts()
	for m.skipDetach() || m.grantOldest() {
		m.advanceMounts()
	}
}

// grantOldest grants the oldest waiting claim that can be, and reports whether there was one.
func (m *Model) grantOldest() bool {
	for _, c := range where(m.claims, isWaiting) {
		if m.withheld(c) != none {
			continue
		}
		if c.Kind == volume.Host {
			c.Path = m.hostPath(c)
		}
		m.enter(c, claims.Granted)
		return true
	}
	return false
}

// noteLastUse runs after every command.
func (m *Model) noteLastUse(before *Model) {
	for key, v := range m.volumes {
		if before.idle(key) != none && m.idle(key) == none {
			v.status.LastUsed = m.now
		}
	}
}

// noteDoubt runs after every command.
func (m *Model) noteDoubt() {
	for _, c := range where(m.claims, holds) {
		v := m.volumes[c.Volume.Key]
		switch {
		case v == nil:
		case m.state(v) == volume.Ready:
			c.DataInDoubt = false
		case m.problemOf(v) != "", m.wentMissing(v):
			c.DataInDoubt = true
		}
	}
}

// wentMissing reports whether a known node no longer reports a volume that it has vouched for.
func (m *Model) wentMissing(v *record) bool {
	_, reported := m.reportOf(v)
	return v.vouchedFor && m.node(v.spec.Node).known && !reported
}

// withheld says why a waiting claim is not granted.
func (m *Model) withheld(c *claims.Claim) Reasons {
	n := m.node(c.Node)
	refused := when(m.stateOf(c.Volume) != volume.Ready, volume.VolumeNotReady) |
		when(!n.known, volume.NodeUnknown) | when(!n.up(), volume.NodeNotReady) | m.conflicts(c, holds)
	if static(c.Volume) {
		refused |= m.sharesDirectory(c)
	}
	if c.Kind == volume.CSI {
		v := m.volumes[c.Volume.Key]
		report, reported := n.report.CSINodes[c.Plugin]
		refused |= when(!reported, volume.PluginMissing) | m.slotFor(c, holds) | m.attachmentsKeepOut(c) |
			when(!inside(v.status.Topology, report.Topology), volume.OutsideTopology) |
			when(m.growthKeepsClaimsOut(v), volume.VolumeNotReady)
	}
	return refused
}

func (m *Model) eachClaim(id volume.AllocID, change func(*claims.Claim)) Reasons {
	for _, c := range m.claimsOf(id) {
		change(c)
	}
	return when(badID(id), volume.Invalid)
}

func (m *Model) stop(c *claims.Claim) {
	switch c.Phase {
	case claims.Waiting:
		m.drop(c)
	case claims.Granted:
		m.enter(c, claims.Stopping)
	}
}

func (m *Model) release(c *claims.Claim) {
	switch {
	case c.Phase == claims.Releasing:
	case c.Phase == claims.Waiting:
		m.drop(c)
	case c.Mount == claims.Unmanaged || c.Mount == claims.MountWanted:
		m.leave(c)
	default:
		m.enter(c, claims.Releasing)
		c.Mount = claims.Unpublishing
	}
}

func (m *Model) forget(c *claims.Claim) {
	m.drop(c)
	m.spareForgotten(c.Volume.Key)
	if at := siteOf(c); m.attachments[at] != nil && len(m.holdersAt(at)) == 0 {
		m.endAttachment(at)
	}
}

// releaseFenced ends every claim on a node, but one for each detach that is owed.
func (m *Model) releaseFenced(id volume.NodeID, off bool) {
	stays := map[*claims.Claim]bool{}
	for at, a := range m.attachments {
		if at.node != id {
			continue
		}
		if !a.attaches || a.offOldMachine {
			delete(m.attachments, at)
			continue
		}
		holders := m.holdersAt(at)
		last := holders[len(holders)-1] // the one that is undoing holds alone
		m.enter(last, claims.Releasing)
		last.Mount = claims.Undoing
		stays[last] = true
		if !a.fenced || off && !a.nodeOff {
			m.retryFailed(func(c call) bool { return c.volume == at.volume && c.node == id })
		}
		a.at = claims.Detach
		a.awaitsPlugin = false
		a.fenced = true
		a.nodeOff = a.nodeOff || off
	}
	m.claims = where(m.claims, func(c *claims.Claim) bool { return c.Node != id || stays[c] })
}
