package storetest

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *audit) attachmentOn(key volume.Key, node volume.NodeID) (statestore.AttachmentInfo, bool) {
	for _, attachment := range a.attachmentsOf[key] {
		if attachment.Node == node {
			return attachment, true
		}
	}
	return statestore.AttachmentInfo{}, false
}

func isUndoing(attachment statestore.AttachmentInfo) bool {
	return attachment.At == claims.Unstage || attachment.At == claims.Detach
}

// attachmentsMayKeepOut reports whether a claim writes, and may have to wait for an attachment that is
// read-only, or that is its volume's one read-write attachment.
func (a *audit) attachmentsMayKeepOut(c claims.Claim) bool {
	offersOneWriter := slices.ContainsFunc(a.volume[c.Volume.Key].Spec.Capabilities, func(offered volume.Capability) bool {
		return offered.Access == volume.MultiNodeSingleWriter
	})
	return writes(c) && slices.ContainsFunc(a.attachmentsOf[c.Volume.Key], func(attachment statestore.AttachmentInfo) bool {
		if attachment.Node == c.Node {
			return attachment.ReadOnly
		}
		return offersOneWriter
	})
}

// attachmentHolders checks that an attachment lasts just while a claim holds on its node.
func (a *audit) attachmentHolders() {
	for _, attachment := range a.attachments {
		key, node := attachment.Volume, attachment.Node
		holders := where(a.byVolume[volume.Ref{Key: key}], func(c claims.Claim) bool { return holds(c) && c.Node == node })
		a.require(len(holders) > 0, "the attachment of %s on %s has outlived its claims", key, node)
		inUse := slices.ContainsFunc(holders, func(c claims.Claim) bool { return c.Mount == claims.Published })
		a.require(!inUse || !isUndoing(attachment), "the attachment of %s on %s is being undone under a mount", key, node)
	}
	for _, c := range where(a.claims, isMounted) {
		_, attached := a.attachmentOn(c.Volume.Key, c.Node)
		a.require(attached, "claim %s of %s is mounted with no attachment", c.Request, c.Alloc)
	}
}

func isMounted(c claims.Claim) bool { return holds(c) && c.Mount != claims.Unmanaged }

// detaches checks that no disk is to be taken from a machine that needs it under another node ID.
func (a *audit) detaches() {
	if a.firstRules {
		return
	}
	for key := range a.volume {
		due := a.dueOf(key, claims.Detach)
		for _, attachment := range a.attachmentsOf[key] {
			detaching := slices.ContainsFunc(due, func(s claims.Step) bool { return s.Node == attachment.Node })
			if detaching || !attachment.Attaches || attachment.ExternalNodeID == "" {
				continue
			}
			for _, step := range due {
				a.require(step.ExternalNodeID != attachment.ExternalNodeID, "%s is due, though %s is the same machine", step, attachment.Node)
			}
		}
	}
}

// mountSteps checks that work follows from state: no mount or unmount is stuck with no step due
// while its node reports the plugin, and no step is due without a claim that needs it.
func (a *audit) mountSteps() {
	for _, c := range where(a.claims, isMounted) {
		moving := slices.ContainsFunc(a.stepsOf[c.Volume.Key], func(s claims.Step) bool {
			own := s.Alloc == c.Alloc && s.Request == c.Request
			return s.Node == c.Node && s.Token.Kind != claims.ExpandNode && (s.Alloc == "" || own)
		})
		_, reported := a.node[c.Node].Fingerprint.CSINodes[c.Plugin]
		a.require(moving || c.Mount == claims.Published || !reported, "the mount of claim %s of %s is %s, but no step is due", c.Request, c.Alloc, c.Mount)
		a.require(!moving || c.Mount != claims.Published, "claim %s of %s is published, but a step is still due", c.Request, c.Alloc)
	}
	for key := range a.volume {
		attachmentSteps := a.dueOf(key, claims.Attach, claims.Stage, claims.Unstage, claims.Detach)
		for node, due := range groupBy(attachmentSteps, func(s claims.Step) volume.NodeID { return s.Node }) {
			a.require(len(due) == 1, "the attachment of %s on %s owes several steps at once", key, node)
		}
		for _, step := range append(attachmentSteps, a.dueOf(key, claims.Publish, claims.ExpandNode, claims.Unpublish)...) {
			a.require(slices.ContainsFunc(a.byVolume[volume.Ref{Key: key}], func(c claims.Claim) bool {
				return holds(c) && c.Node == step.Node && (step.Alloc == "" || step.Alloc == c.Alloc)
			}), "%s is due with no claim that holds", step)
			a.require(!a.node[step.Node].Fenced || step.Token.Kind == claims.Detach, "%s is due on a fenced node", step)
		}
	}
}
