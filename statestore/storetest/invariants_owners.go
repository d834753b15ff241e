package storetest

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func (a *audit) ownership() {
	for key, v := range a.volume {
		a.require(a.owners[volume.Ref{Key: key}] == v.Status.Owner, "Owner of %s differs from its status", key)
		a.require(!v.Status.Reclaim || v.Status.Owner.Job != "", "%s is to be reclaimed, and has no owner", key)
	}
	owned := map[job][]volume.Ref{}
	for ref, owner := range a.owners {
		a.require(owner.Job != "", "the owner of %s has no job", ref)
		a.require(ref.Static() || ref.Key.Namespace == owner.Namespace, "%s is owned from another namespace", ref)
		owned[jobOf(owner)] = append(owned[jobOf(owner)], ref)
	}
	for job, listed := range a.ownedBy {
		unlisted := slices.ContainsFunc(owned[job], func(ref volume.Ref) bool { return !slices.Contains(listed, ref) })
		a.require(len(listed) == len(owned[job]) && !unlisted, "OwnedByJob %s differs from a recount", job.name)
	}
	for _, alloc := range a.allocs {
		for _, c := range where(a.byAlloc[alloc.ID], isLive) {
			owner, isOwned := a.owners[c.Volume]
			a.require(!keepsToItself(c) || !isOwned || owner == alloc.Replica(), "claim %s of %s writes the data of %s", c.Request, c.Alloc, owner)
		}
	}
}

// keepsToItself reports whether a claim is of the sort that makes its replica an owner.
func keepsToItself(c claims.Claim) bool {
	return c.Sticky && writes(c) && c.Capability.Access != volume.SingleNodeMultiWriter
}
