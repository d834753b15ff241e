package storetest

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// sound is the sharing table, for claims on one volume.
func sound(set []claims.Claim) bool {
	oneWriter := len(where(set, writes)) <= 1
	oneNodeAndMode := !slices.ContainsFunc(set, func(c claims.Claim) bool {
		return c.Node != set[0].Node || c.Capability.Access != set[0].Capability.Access
	})
	for _, c := range set {
		content := true
		switch mode := c.Capability.Access; {
		case c.Kind == volume.Host:
			content = oneWriter || !asksForOneWriter(c)
		case mode == volume.SingleNodeMultiWriter:
			content = oneNodeAndMode
		case mode == volume.MultiNodeSingleWriter:
			content = oneWriter
		case mode != volume.MultiNodeReaderOnly && mode != volume.MultiNodeMultiWriter:
			content = len(set) == 1
		}
		if !content || c.Capability.Attachment != set[0].Capability.Attachment {
			return false
		}
	}
	return true
}

// asksForOneWriter is for claims on host volumes.
func asksForOneWriter(c claims.Claim) bool {
	return c.Capability.Access == volume.SingleNodeSingleWriter || keepsToItself(c)
}

func (a *audit) sharing() {
	for ref, set := range a.byVolume {
		a.require(sound(where(set, holds)), "the claims that hold %s conflict", ref)
		a.require(sound(where(set, isLive)), "the live claims on %s conflict", ref)
	}
}

func (a *audit) claimRecords() {
	for i, c := range a.claims {
		a.require(i == 0 || a.claims[i-1].Serial < c.Serial, "claim %s of %s shares its serial", c.Request, c.Alloc)
		a.require(c.Since <= a.index, "claim %s of %s dates from a later index", c.Request, c.Alloc)
		a.require(!a.node[c.Node].Fenced || c.Phase == claims.Releasing, "claim %s of %s outlived the fence of %s", c.Request, c.Alloc, c.Node)
		_, attached := a.attachmentOn(c.Volume.Key, c.Node)
		a.require(c.Phase != claims.Releasing || attached, "claim %s of %s is releasing with nothing to undo", c.Request, c.Alloc)
	}
	for _, id := range a.ended {
		a.require(len(a.byAlloc[id]) == 0, "alloc %s has ended, and has claims", id)
	}
	for _, alloc := range a.allocs {
		own := a.byAlloc[alloc.ID]
		a.require(len(own) > 0, "alloc %s is kept with no claims", alloc.ID)
		for _, c := range own {
			a.require(c.Node == own[0].Node, "alloc %s is on two nodes", alloc.ID)
			a.require(slices.ContainsFunc(alloc.Requests, func(r volume.Request) bool { return a.answers(c, alloc, r) }),
				"claim %s of %s is not on the volume that it asked for", c.Request, c.Alloc)
		}
	}
}

// answers reports whether a claim is what a request makes: by exact name, and in its namespace.
func (a *audit) answers(c claims.Claim, alloc claims.Alloc, r volume.Request) bool {
	source := r.SourceOf(alloc.Namespace, alloc.ID, alloc.Index)
	if c.Request != r.Name || c.Kind != r.Kind || c.Capability != r.Capability() || c.ReadOnly != r.ReadOnly || c.Sticky != r.Sticky {
		return false
	}
	if c.Volume.Static() {
		return c.Kind == volume.Host && c.Volume.Node == c.Node && c.Volume.Name == source
	}
	v := a.volume[c.Volume.Key]
	found := v.Spec.Kind == volume.CSI && v.Spec.ID == source || v.Spec.Node == c.Node && v.Spec.Name == source
	return found && v.Spec.Kind == c.Kind && v.Spec.Namespace == alloc.Namespace && v.Status.State != volume.Deleting
}

func (a *audit) grants() {
	for _, c := range a.claims {
		a.require(holds(c) || !a.grantable(c), "claim %s of %s is left waiting though it can be granted", c.Request, c.Alloc)
	}
}

func (a *audit) grantable(c claims.Claim) bool {
	if !a.up(c.Node) || !a.ready(c.Volume) || !sound(append(where(a.byVolume[c.Volume], holds), c)) {
		return false
	}
	if c.Volume.Static() {
		return a.firstRules || !a.directoryForbids(c)
	}
	return c.Kind == volume.Host || a.pluginAllows(c)
}

// pluginAllows reports whether a waiting CSI claim is sure to meet the further conditions of its kind.
func (a *audit) pluginAllows(c claims.Claim) bool {
	v := a.volume[c.Volume.Key]
	report, reported := a.node[c.Node].Fingerprint.CSINodes[c.Plugin]
	taken := a.volumesOn(nodePlugin{c.Node, c.Plugin}, holds)
	hasSlot := report.AttachLimit == 0 || taken[c.Volume] || int64(len(taken)) < report.AttachLimit
	attachment, _ := a.attachmentOn(c.Volume.Key, c.Node)
	return reported && hasSlot && !isUndoing(attachment) && v.Status.Topology.Reaches(report.Topology) &&
		!a.attachmentsMayKeepOut(c) && !a.mayBeExpandingOffline(v)
}

// mayBeExpandingOffline cannot be sure, since no query says that a plugin has refused to expand online.
func (a *audit) mayBeExpandingOffline(v statestore.VolumeInfo) bool {
	expanding := slices.ContainsFunc(a.dueOf(v.Spec.Key(), claims.Expand), func(s claims.Step) bool { return !s.Failure.Final })
	return expanding && v.Readers+v.Writers == 0
}

func (a *audit) ready(ref volume.Ref) bool {
	if !ref.Static() {
		return a.volume[ref.Key].Status.State == volume.Ready
	}
	_, reported := a.staticReports(ref.Node)[ref.Name]
	return reported
}

// volumesOn returns the CSI volumes of a plugin that have a claim that counts on a node.
func (a *audit) volumesOn(at nodePlugin, counts func(claims.Claim) bool) map[volume.Ref]bool {
	set := map[volume.Ref]bool{}
	for _, c := range a.byNode[at.node] {
		if c.Kind == volume.CSI && c.Plugin == at.plugin && counts(c) {
			set[c.Volume] = true
		}
	}
	return set
}

// doubts checks that no alloc can start on data that its node has a problem with.
func (a *audit) doubts() {
	for _, c := range a.claims {
		v := a.volume[c.Volume.Key]
		mayDoubt := holds(c) && v.Spec.Kind == volume.Host && v.Status.State != volume.Ready
		a.require(mayDoubt || !c.DataInDoubt, "claim %s of %s is in doubt for no reason", c.Request, c.Alloc)
		report, found := a.reportOf(v.Volume)
		mustDoubt := mayDoubt && found && report.Problem != ""
		a.require(c.DataInDoubt || !mustDoubt, "claim %s of %s is not in doubt, though its volume has a problem", c.Request, c.Alloc)
	}
}

func (a *audit) starts() {
	for id, own := range a.byAlloc {
		blocking := where(own, func(c claims.Claim) bool {
			return c.Phase != claims.Granted || c.DataInDoubt || c.Mount != claims.Unmanaged && c.Mount != claims.Published
		})
		a.require(a.canStart[id] == (len(blocking) == 0), "CanStart of %s is %t, with %d claims in the way", id, a.canStart[id], len(blocking))
		a.require(slices.EqualFunc(a.waits[id], blocking, func(w claims.Wait, c claims.Claim) bool {
			return w.Request == c.Request && (c.Phase != claims.Waiting || w.Reason != 0)
		}), "WaitsFor of %s does not explain each claim in the way", id)
	}
}

func (a *audit) pinTargets() {
	seen := map[claims.Pin]bool{}
	for _, pin := range a.pins {
		owner := claims.Pin{Replica: pin.Replica, Request: pin.Request}
		a.require(!seen[owner], "request %s of %s has two pins", pin.Request, pin.Replica)
		seen[owner] = true
		v := a.volume[pin.Volume.Key]
		a.require(pin.Volume.Static() || v.Spec.Kind == volume.Host && v.Spec.Namespace == pin.Replica.Namespace && v.Status.State != volume.Deleting,
			"%s is pinned to %s, which is no host volume that it can use", pin.Replica, pin.Volume)
	}
}
