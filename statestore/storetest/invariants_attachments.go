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

// mountSteps checks that work follows from state: no mount or unmount is stuck with no step due,
// and no step is due without a claim that needs it.
func (a *audit) mountSteps() {
	mounted := func(c claims.Claim) bool { return holds(c) && c.Mount != claims.Unmanaged }
	for _, c := range where(a.claims, mounted) {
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
