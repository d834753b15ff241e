package model

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// site is where an attachment is.
type site struct {
	volume volume.Key
	node   volume.NodeID
}

func siteOf(c *claims.Claim) site { return site{c.Volume.Key, c.Node} }

type attachment struct {
	// owes is attach, stage, unstage or detach. It is zero while claims can be published.
	owes claims.StepKind
	// From the claim that opened it.
	attaches, stages bool
	externalNodeID   string
	capability       volume.Capability
	readOnly         bool
	// From the volume, when it opened.
	mountFlags volume.MountFlags

	boot           string // its node's boot ID when last seen
	publishContext map[string]string
	stagingPath    string
	fenced         bool
	expandedTo     int64
}

func (a *attachment) undoing() bool { return a.owes == claims.Unstage || a.owes == claims.Detach }

// afterAttach is the step that follows an attach or a reboot.
func (a *attachment) afterAttach() claims.StepKind {
	if a.stages {
		return claims.Stage
	}
	return 0
}

func mount(c *claims.Claim) {
	if c.Kind == volume.CSI && live(c) && c.Mount == claims.Unmanaged {
		c.Mount = claims.MountWanted
	}
}

// mountedAt returns the mounted claims that hold, oldest first.
func (m *Model) mountedAt(at site) []*claims.Claim {
	return where(m.claims, func(c *claims.Claim) bool { return siteOf(c) == at && holds(c) && c.Mount != claims.Unmanaged })
}

// advanceMounts runs after every command.
func (m *Model) advanceMounts() {
	for _, c := range m.claims {
		if c.Mount != claims.MountWanted || !holds(c) {
			continue
		}
		if m.attachments[siteOf(c)] == nil {
			m.open(c)
		}
		if m.attachments[siteOf(c)].owes == 0 {
			c.Mount = claims.Publishing
		}
	}
}

func (m *Model) open(c *claims.Claim) *attachment {
	v := m.volumes[c.Volume.Key]
	a := &attachment{
		owes: claims.Attach, attaches: c.Attaches, stages: c.Stages,
		externalNodeID: c.ExternalNodeID, capability: c.Capability, boot: m.node(c.Node).report.BootID,
		mountFlags: v.spec.MountFlags,
	}
	if !a.attaches {
		a.owes = a.afterAttach()
	}
	// A writer must be able to join a node where a reader came first.
	for _, listed := range v.spec.Capabilities {
		if multiNode(c.Capability.Access) && listed.Attachment == c.Capability.Attachment {
			a.capability.Access = max(a.capability.Access, listed.Access)
		}
	}
	alone := !multiNode(c.Capability.Access) && c.Capability.Access != volume.SingleNodeMultiWriter
	a.readOnly = !sharingTable[a.capability.Access].mayWrite || alone && c.ReadOnly
	m.attachments[siteOf(c)] = a
	return a
}

// importMount takes an imported mount as proof that its attachment is complete.
func (m *Model) importMount(c *claims.Claim, mounted claims.Mounted) Reasons {
	refused := when(c.Stages && mounted.StagingPath == "", volume.Invalid)
	c.Mount = claims.Published
	c.Path = mounted.TargetPath
	c.Stages = mounted.StagingPath != ""
	a := m.attachments[siteOf(c)]
	if a == nil || a.owes != 0 {
		if a == nil {
			a = m.open(c)
		}
		refused |= when(a.undoing(), volume.InUse)
		a.publishContext = mounted.PublishContext
	}
	a.owes = 0
	a.stages = a.stages || c.Stages
	a.stagingPath = cmp.Or(a.stagingPath, mounted.StagingPath)
	return refused
}

// leave ends a released claim that owes no unpublish. The last one stays to undo the attachment,
// from the furthest step that was ever due.
func (m *Model) leave(c *claims.Claim) {
	if len(m.mountedAt(siteOf(c))) > 1 {
		m.drop(c)
		return
	}
	c.Mount = claims.Undoing
	switch a := m.attachments[siteOf(c)]; {
	case a.undoing():
	case a.stages && a.owes != claims.Attach:
		a.owes = claims.Unstage
	default:
		m.unstaged(siteOf(c))
	}
}

func (m *Model) unstaged(at site) {
	if a := m.attachments[at]; a.attaches {
		a.owes = claims.Detach
		return
	}
	m.detached(at)
}

// detached ends an attachment. One that opens in its place owes its steps afresh.
func (m *Model) detached(at site) {
	delete(m.attachments, at)
	m.renew(func(c call) bool { return site{c.volume, c.node} == at })
	m.claims = where(m.claims, func(c *claims.Claim) bool { return siteOf(c) != at || c.Mount != claims.Undoing })
}

// noticeReboot has what was mounted under another boot ID mounted again.
func (m *Model) noticeReboot(id volume.NodeID, boot string) {
	for at, a := range m.attachments {
		if at.node != id || a.boot == boot {
			continue
		}
		a.boot = boot
		if a.owes != claims.Attach && !a.undoing() {
			a.owes = a.afterAttach()
		}
		for _, c := range m.mountedAt(at) {
			if c.Mount == claims.Published {
				c.Mount = claims.Publishing
			}
		}
		// A call made before the reboot has left nothing behind, so its report must complete nothing.
		m.renew(func(c call) bool {
			return site{c.volume, c.node} == at && (c.kind == claims.Stage || c.kind == claims.Publish)
		})
	}
}
