package strictcsi_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (c *cluster) tryDelete(v statestore.VolumeInfo, whenIdle bool) bool {
	id := volumeIdentity(v)
	return c.tryToDoom(id, statestore.DeleteVolume{Volume: id.key, Incarnation: id.incarnation, WhenIdle: whenIdle})
}

func (c *cluster) tryDeleteSnapshot(s volume.Snapshot) bool {
	id := snapshotIdentity(s)
	return c.tryToDoom(id, statestore.DeleteSnapshot{Snapshot: id.key, Incarnation: id.incarnation})
}

func (c *cluster) tryToDoom(id identity, deletion statestore.Command) bool {
	if !c.try(deletion) {
		return false
	}
	e := c.ledger.of(id)
	e.doom = cmp.Or(e.doom, deleted)
	return true
}

// mend is the operator, who deals with each step that will not succeed by itself.
func (c *cluster) mend() (mended bool) {
	for step := range c.store.View().Steps() {
		if c.remedy(step) {
			mended = true
		}
	}
	return mended
}

// remedy retries a step that has failed for good, unless its message says that this cannot help.
func (c *cluster) remedy(step claims.Step) bool {
	says := func(text string) bool { return strings.Contains(step.Failure.Message, text) }
	impossible := says("no volume can be that large") || says("no such source to copy")
	key := step.Token.Volume
	switch kind := step.Token.Kind; {
	case says("the volume has snapshots"):
		return c.deleteSnapshotsOf(step.Volume.Status.ExternalID)
	case !step.Failure.Final:
		return false
	case kind == claims.Create && impossible:
		return c.try(statestore.DeregisterVolume{Volume: key, Abandon: true})
	case kind == claims.TakeSnapshot && impossible:
		return c.try(statestore.DeregisterSnapshot{Snapshot: key, Abandon: true})
	case kind != claims.TakeSnapshot:
		return c.try(statestore.RetryStep{Token: step.Token})
	}
	// The store refuses to retry a snapshot whose source has gone.
	if !says("the pool is full") && c.try(statestore.RetryStep{Token: step.Token}) {
		return true
	}
	s, _ := c.store.View().Snapshot(key)
	return c.tryDeleteSnapshot(s)
}

func (c *cluster) deleteSnapshotsOf(externalID string) (deletedAny bool) {
	others := func(s volume.Snapshot) bool {
		return s.Status.SourceExternalID != externalID || s.Status.State == volume.SnapshotDeleting
	}
	for _, s := range slices.DeleteFunc(c.snapshots(), others) {
		if c.tryDeleteSnapshot(s) {
			c.count("snapshot deleted to free its source")
			deletedAny = true
		}
	}
	return deletedAny
}
