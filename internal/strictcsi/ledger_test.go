package strictcsi_test

import (
	"cmp"
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// identity tells a volume or snapshot from every other that there has been.
type identity struct {
	key         volume.Key
	incarnation uint64
	isSnapshot  bool
}

func volumeIdentity(v statestore.VolumeInfo) identity {
	return identity{key: v.Spec.Key(), incarnation: v.Status.Incarnation}
}

func snapshotIdentity(s volume.Snapshot) identity {
	return identity{key: s.Spec.Key(), incarnation: s.Status.Incarnation, isSnapshot: true}
}

// doom is why a volume or snapshot is to go. The zero value means that it is to be kept.
type doom string

const (
	deleted    doom = "deleted"
	wasScratch doom = "scratch"
	reclaimed  doom = "reclaimed"
)

// entry is what users have said of a volume or snapshot. It follows from their commands, and not from
// the store's own marks.
type entry struct {
	externalID string // empty until it has been made
	doom       doom
	// replica is the one whose template made the volume, if any.
	replica         *claims.Replica
	reclaimable     bool
	outlivedReplica bool
}

// ledger has an entry for every volume and snapshot that there has been.
type ledger map[identity]*entry

func (l ledger) of(id identity) *entry {
	l[id] = cmp.Or(l[id], &entry{})
	return l[id]
}

// notePlacement records what an alloc's requests say of the volumes that it has made or claimed.
func (c *cluster) notePlacement(alloc claims.Alloc) {
	view := c.store.View()
	for _, claim := range view.ClaimsOfAlloc(alloc.ID) {
		v, _ := view.Volume(claim.Volume.Key)
		request := alloc.Requests[slices.IndexFunc(alloc.Requests, func(r volume.Request) bool { return r.Name == claim.Request })]
		e := c.ledger.of(volumeIdentity(v))
		switch {
		case request.Scratch:
			e.doom = wasScratch
		case alloc.Job == "":
			e.reclaimable = false
		case e.replica == nil:
			replica := alloc.Replica()
			e.replica = &replica
			e.reclaimable = request.Template.Reclaim
		}
	}
}

func (l ledger) noteRetirement(firstIndex int) {
	for _, e := range l {
		if e.replica == nil || e.replica.Index < firstIndex || e.doom != "" {
			continue
		}
		e.outlivedReplica = !e.reclaimable
		if e.reclaimable {
			e.doom = reclaimed
		}
	}
}

// externalIDs returns the plugin's ID for each record in the store. It is empty for one that is not made.
func (c *cluster) externalIDs() map[identity]string {
	ids := map[identity]string{}
	for _, v := range c.volumes() {
		ids[volumeIdentity(v)] = v.Status.ExternalID
	}
	for _, s := range c.snapshots() {
		ids[snapshotIdentity(s)] = s.Status.ExternalID
	}
	return ids
}

// requireNothingLost holds at any time: what has been made, and is to be kept, has its record and its storage.
func (c *cluster) requireNothingLost() {
	recorded := c.externalIDs()
	for id, externalID := range recorded {
		e := c.ledger.of(id)
		e.externalID = cmp.Or(e.externalID, externalID)
	}
	for id, e := range c.ledger {
		if e.externalID == "" || e.doom != "" {
			continue
		}
		must.Eq(c.t, e.externalID, recorded[id], must.Sprintf("the record of %+v is lost", id))
		_, exists := c.plugin.Source(e.externalID)
		must.True(c.t, exists, must.Sprintf("%s is lost", e.externalID))
	}
}

// requireDoomedAreGone holds once no claim is left and no step is due.
func (c *cluster) requireDoomedAreGone() {
	recorded := c.externalIDs()
	for id, e := range c.ledger {
		if e.doom == "" {
			if e.outlivedReplica && e.externalID != "" {
				c.count("kept after retirement")
			}
			continue
		}
		v, _ := c.store.View().Volume(id.key)
		must.MapNotContainsKey(c.t, recorded, id, must.Sprintf("%+v is %s, and still has a record: %+v", id, e.doom, v))
		_, exists := c.plugin.Source(e.externalID)
		must.False(c.t, exists, must.Sprintf("%s is %s, and still exists", e.externalID, e.doom))
		if e.externalID != "" {
			c.count("gone: " + string(e.doom))
		}
	}
}
