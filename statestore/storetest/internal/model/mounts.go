package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Attachments" and "One read-write node".

// site is where an attachment is.
type site struct {
	volume volume.Key
	node   volume.NodeID
}

func siteOf(c *claims.Claim) site { return site{c.Volume.Key, c.Node} }

type attachment struct {
	// at is attach, stage, publish, unstage or detach.
	at claims.StepKind
	// These are taken when it opens.
	attaches, stages bool
	externalNodeID   string
	capability       volume.Capability
	readOnly         bool
	soleWriter       bool // it is its volume's one read-write attachment
	mountFlags       volume.MountFlags
	awaitsFacts      bool // it was imported before its node had reported the plugin

	boot          string // its node's boot ID when last seen
	awaitsPlugin  bool   // it has no step until its node reports the plugin
	replaced      bool   // the detach from a replaced machine is due
	offOldMachine bool   // that detach is done, and no attach has been due since
	mayBeStaged   bool

	publishContext  map[string]string
	stagingPath     string
	fenced, nodeOff bool
	owesExpand      bool
}

func (a *attachment) undoing() bool { return a.at == claims.Unstage || a.at == claims.Detach }

// open reports whether claims can be published.
func (a *attachment) open() bool { return a.at == claims.Publish && !a.awaitsPlugin }

// owes returns the attachment's own step that is due, or zero.
func (a *attachment) owes() claims.StepKind {
	switch {
	case a.replaced:
		return claims.Detach
	case a.awaitsPlugin, a.at == claims.Publish:
		return 0
	}
	return a.at
}

// startAt goes to the first step that the attachment has, from attach or stage on.
func (a *attachment) startAt(step claims.StepKind) {
	a.at = step
	if a.at == claims.Attach && !a.attaches {
		a.at = claims.Stage
	}
	if a.at == claims.Stage && !a.stages {
		a.at = claims.Publish
	}
}

func mount(c *claims.Claim) {
	if c.Kind == volume.CSI && live(c) && c.Mount == claims.Unmanaged {
		c.Mount = claims.MountWanted
	}
}

// holdersAt returns the claims that hold, oldest first.
func (m *Model) holdersAt(at site) []*claims.Claim {
	return where(m.claims, func(c *claims.Claim) bool { return siteOf(c) == at && holds(c) })
}

// sites lists where the attachments are, in a fixed order.
func (m *Model) sites() []site {
	return slices.SortedFunc(maps.Keys(m.attachments), func(a, b site) int {
		return cmp.Or(cmp.Compare(a.volume.String(), b.volume.String()), cmp.Compare(a.node, b.node))
	})
}

// elsewhere reports whether the volume has an attachment on another node that passes a test.
func (m *Model) elsewhere(here site, test func(*attachment) bool) bool {
	for at, other := range m.attachments {
		if at.volume == here.volume && at.node != here.node && test(other) {
			return true
		}
	}
	return false
}

func (a *attachment) isOnMachine(externalNodeID string) bool {
	return a.attaches && externalNodeID != "" && a.externalNodeID == externalNodeID
}

// advanceMounts opens the attachments that are needed, and makes publish due on those that are ready.
func (m *Model) advanceMounts() {
	for _, c := range m.claims {
		if c.Mount != claims.MountWanted || !holds(c) {
			continue
		}
		if m.attachments[siteOf(c)] == nil {
			m.open(c)
		}
		if m.attachments[siteOf(c)].open() {
			c.Mount = claims.Publishing
		}
	}
	for _, a := range m.attachments {
		a.mayBeStaged = a.mayBeStaged || a.owes() == claims.Stage || a.open() && a.stages
	}
}

// pluginFacts returns what the node says of a claim's plugin or, lacking that, what the claim was admitted with.
func (m *Model) pluginFacts(c *claims.Claim) fingerprint.CSINode {
	if report, reported := m.node(c.Node).report.CSINodes[c.Plugin]; reported {
		return report
	}
	return fingerprint.CSINode{ExternalNodeID: c.ExternalNodeID, Stages: c.Stages}
}

func (m *Model) attachesNow(plugin volume.PluginID, report fingerprint.CSINode) bool {
	totals := m.Plugin(plugin)
	return totals.Attaching > 0 || report.HasController && totals.Controllers == 0
}

func (m *Model) open(c *claims.Claim) *attachment {
	v := m.volumes[c.Volume.Key]
	facts := m.pluginFacts(c)
	a := &attachment{
		attaches: c.Attaches || m.attachesNow(c.Plugin, facts), stages: facts.Stages, externalNodeID: facts.ExternalNodeID,
		capability: c.Capability, boot: m.node(c.Node).report.BootID, mountFlags: v.spec.MountFlags,
	}
	a.startAt(claims.Attach)
	// A writer must be able to join a node where a reader came first.
	for _, listed := range v.spec.Capabilities {
		if multiNode(c.Capability.Access) && listed.Attachment == c.Capability.Attachment {
			a.capability.Access = max(a.capability.Access, listed.Access)
		}
	}
	alone := !multiNode(c.Capability.Access) && c.Capability.Access != volume.SingleNodeMultiWriter
	a.readOnly = !sharingTable[a.capability.Access].mayWrite || alone && c.ReadOnly
	if a.capability.Access == volume.MultiNodeSingleWriter && m.Plugin(c.Plugin).AttachingReadOnly > 0 {
		a.soleWriter = slices.ContainsFunc(m.holdersAt(siteOf(c)), writes) ||
			m.elsewhere(siteOf(c), func(other *attachment) bool { return other.soleWriter && other.isOnMachine(a.externalNodeID) })
		a.readOnly = !a.soleWriter
	}
	m.attachments[siteOf(c)] = a
	return a
}

// attachmentsKeepOut says why the attachments of a waiting claim's volume keep it waiting.
func (m *Model) attachmentsKeepOut(c *claims.Claim) Reasons {
	here := siteOf(c)
	a := m.attachments[here]
	readOnly := a != nil && a.readOnly || a == nil && m.elsewhere(here, func(other *attachment) bool {
		return other.readOnly && other.isOnMachine(m.pluginFacts(c).ExternalNodeID)
	})
	writableElsewhere := m.elsewhere(here, func(other *attachment) bool { return other.soleWriter })
	return when(a != nil && a.undoing() || writes(c) && (readOnly || writableElsewhere), volume.InUse)
}

// importMount takes an imported mount as proof that its attachment is complete.
func (m *Model) importMount(c *claims.Claim, mounted claims.Mounted) Reasons {
	refused := when(c.Stages && mounted.StagingPath == "", volume.Invalid)
	c.Mount = claims.Published
	c.Path = mounted.TargetPath
	c.Stages = mounted.StagingPath != ""
	a := m.attachments[siteOf(c)]
	if a == nil {
		_, reported := m.node(c.Node).report.CSINodes[c.Plugin]
		a = m.open(c)
		a.awaitsFacts = !reported
		a.publishContext = mounted.PublishContext
	}
	if !a.open() {
		a.publishContext = mounted.PublishContext
	}
	refused |= when(a.replaced, volume.InUse)
	a.at = claims.Publish
	a.awaitsPlugin = false
	a.offOldMachine = false
	a.stages = a.stages || c.Stages
	a.stagingPath = cmp.Or(a.stagingPath, mounted.StagingPath)
	return refused
}

// leave ends a released claim that has nothing left to unpublish, unless it must undo its attachment.
func (m *Model) leave(c *claims.Claim) {
	at := siteOf(c)
	a := m.attachments[at]
	if a == nil || len(m.holdersAt(at)) > 1 {
		m.drop(c)
		return
	}
	if heir := m.heirOf(c); heir != nil {
		m.drop(c)
		m.enter(heir, claims.Granted)
		return
	}
	m.enter(c, claims.Releasing)
	c.Mount = claims.Undoing
	a.awaitsPlugin = false
	if a.mayBeStaged {
		a.at = claims.Unstage
		return
	}
	m.unstaged(at)
}

// heirOf returns the claim to which the last holder on a node hands its attachment over, or nil.
func (m *Model) heirOf(last *claims.Claim) *claims.Claim {
	a := m.attachments[siteOf(last)]
	outdated := m.pluginFacts(last).ExternalNodeID != a.externalNodeID || !a.mountFlags.Equal(m.volumes[last.Volume.Key].spec.MountFlags)
	if outdated || a.replaced {
		return nil
	}
	without := *m
	without.drop(last)
	for _, c := range where(m.claims, isWaiting) {
		alike := siteOf(c) == siteOf(last) && c.Capability == last.Capability && c.ReadOnly == last.ReadOnly
		if alike && c.Mount == claims.MountWanted && without.withheld(c) == none {
			return c
		}
	}
	return nil
}

func (m *Model) unstaged(at site) {
	a := m.attachments[at]
	if !a.attaches || a.offOldMachine {
		m.endAttachment(at)
		return
	}
	a.at = claims.Detach
}

func (m *Model) detached(at site) {
	a := m.attachments[at]
	if a.undoing() {
		m.endAttachment(at)
		return
	}
	a.replaced = false
	a.offOldMachine = true
	a.awaitsPlugin = true
	m.resume(at)
}

// endAttachment drops an attachment. One that opens in its place owes its steps afresh.
func (m *Model) endAttachment(at site) {
	delete(m.attachments, at)
	m.restart(func(c call) bool { return site{c.volume, c.node} == at })
	m.claims = where(m.claims, func(c *claims.Claim) bool { return siteOf(c) != at || c.Mount != claims.Undoing })
}

// skipDetach counts a due detach as done if its machine still needs the disk, and reports whether there was one.
func (m *Model) skipDetach() bool {
	for _, at := range m.sites() {
		a := m.attachments[at]
		needed := func(other *attachment) bool {
			return other.isOnMachine(a.externalNodeID) && other.owes() != claims.Detach
		}
		if a.owes() == claims.Detach && m.elsewhere(at, needed) {
			m.detached(at)
			return true
		}
	}
	return false
}
