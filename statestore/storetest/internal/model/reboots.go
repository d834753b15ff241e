package model

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Reboots", and what else a fingerprint does to an attachment.

func (m *Model) noticeFingerprint(report fingerprint.Node) {
	for _, at := range m.sites() {
		if at.node != report.ID {
			continue
		}
		a := m.attachments[at]
		if a.boot != report.BootID && !a.undoing() && !a.replaced {
			m.startAgain(at, claims.Attach)
			a.awaitsPlugin = true
		}
		a.boot = report.BootID
		m.takeLateFacts(at)
		m.resume(at)
	}
}

func (m *Model) pluginAt(at site) (fingerprint.CSINode, bool) {
	report, reported := m.node(at.node).report.CSINodes[m.volumes[at.volume].spec.Plugin]
	return report, reported
}

func (m *Model) takeLateFacts(at site) {
	a := m.attachments[at]
	report, reported := m.pluginAt(at)
	a.externalNodeID = cmp.Or(a.externalNodeID, report.ExternalNodeID)
	if !reported || !a.awaitsFacts {
		return
	}
	a.awaitsFacts = false
	a.attaches = a.attaches || m.attachesNow(m.volumes[at.volume].spec.Plugin, report)
	a.stages = a.stages || report.Stages
	a.mayBeStaged = a.stages
}

// startAgain has the steps from one on done again. A call that was made before has left nothing
// behind, so its report must complete nothing.
func (m *Model) startAgain(at site, from claims.StepKind) {
	m.attachments[at].startAt(from)
	for _, c := range m.holdersAt(at) {
		if c.Mount == claims.Published {
			c.Mount = claims.Publishing
		}
	}
	m.restart(func(c call) bool {
		return site{c.volume, c.node} == at && from <= c.kind && c.kind <= claims.ExpandNode
	})
}

// awaitsPlugin reports whether a claim's mount can go no further until its node reports the plugin.
func (m *Model) awaitsPlugin(c *claims.Claim) bool {
	a := m.attachments[siteOf(c)]
	return a != nil && a.awaitsPlugin && c.Mount != claims.Unpublishing && (c.Mount != claims.Unmanaged || !live(c))
}

// leavesOldMachine reports whether an attachment's detach is from another machine than its node now is.
func (m *Model) leavesOldMachine(at site) bool {
	a := m.attachments[at]
	report, _ := m.pluginAt(at)
	return a.replaced && !a.undoing() || contradicts(report.ExternalNodeID, a.externalNodeID)
}

// resume lets an attachment that waits for its node's report go on, if there is one.
func (m *Model) resume(at site) {
	a := m.attachments[at]
	report, reported := m.pluginAt(at)
	if !a.awaitsPlugin || !reported {
		return
	}
	a.awaitsPlugin = false
	a.startAt(claims.Attach)
	if a.attaches && !a.offOldMachine && contradicts(a.externalNodeID, report.ExternalNodeID) {
		a.replaced = true
		a.mayBeStaged = false
		return
	}
	writableElsewhere := m.elsewhere(at, func(other *attachment) bool { return other.soleWriter && !other.isOnMachine(report.ExternalNodeID) })
	if a.offOldMachine && a.soleWriter && writableElsewhere && !slices.ContainsFunc(m.holdersAt(at), writes) {
		a.soleWriter = false
		a.readOnly = true
	}
	a.offOldMachine = false
	a.externalNodeID = report.ExternalNodeID
}

func (m *Model) remount(id volume.NodeID, plugin volume.PluginID) Reasons {
	for at, a := range m.attachments {
		if at.node == id && m.volumes[at.volume].spec.Plugin == plugin && (a.owes() == claims.Stage || a.open()) {
			m.startAgain(at, claims.Stage)
		}
	}
	return when(badID(id) || badID(plugin), volume.Invalid) | when(!m.node(id).known, volume.NodeUnknown)
}
