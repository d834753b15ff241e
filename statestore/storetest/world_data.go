package storetest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// useVolumes has a task that starts read each of its volumes, and then write to it.
func (w *world) useVolumes(t *task) {
	for _, claim := range w.view().ClaimsOfAlloc(t.alloc.ID) {
		disk, found := w.diskOfClaim(claim)
		if !found {
			w.fail(startsUnmounted, "%s is not mounted on %s: plan with Mounting, or set Options.MountsItself", w.nameOfRef(claim.Volume), t.node)
		}
		place, expects := placeOf(t.alloc, requestOf(t.alloc, claim))
		v, _ := w.view().Volume(claim.Volume.Key)
		if !expects || t.unwanted || w.ledger.condemned[v.Status.Incarnation] {
			continue
		}
		w.requireOwnData(claim, disk.Data, w.ledger.written[place])
		if !claim.ReadOnly {
			w.ledger.giveUp(disk.Data)
			w.ledger.written[place] = fmt.Sprintf("what %s wrote to %s", t.alloc.ID, claim.Request)
			w.require(w.storage.Write(disk.ID, w.ledger.written[place]))
		}
	}
}

func (w *world) requireOwnData(claim claims.Claim, found, expected string) {
	name := w.nameOfRef(claim.Volume)
	switch {
	case found == expected:
	case found == "":
		w.fail(startsEmpty, "%s is empty, and %s needs %s", name, claim.Alloc, expected)
	case expected != "":
		w.fail(startsOnForeign, "%s holds %s, and %s needs %s", name, found, claim.Alloc, expected)
	case slices.Contains(w.ledger.kept(), found) && !w.ledger.bequeathed[found]:
		w.fail(startsOnForeign, "%s holds %s, which nobody has given up", name, found)
	}
}

// diskOfClaim returns the disk that a task finds for one of its claims.
func (w *world) diskOfClaim(claim claims.Claim) (memplugin.Disk, bool) {
	if claim.Kind == volume.CSI && w.mountsItself {
		v, _ := w.view().Volume(claim.Volume.Key)
		return w.diskOf(v.Volume)
	}
	return w.storage.DiskAt(claim.Node, claim.Path)
}

func (w *world) diskOf(v volume.Volume) (memplugin.Disk, bool) {
	if v.Spec.Kind == volume.CSI {
		return w.storage.Disk(memplugin.CSIDisk(cmp.Or(v.Status.ExternalID, v.Spec.ExternalID)))
	}
	return w.storage.Disk(memplugin.HostDisk(v.Spec.Node, v.Status.Path))
}

// judgeStorage compares the disks with what should be on them.
func (w *world) judgeStorage() {
	disks := w.storage.Disks()
	for _, data := range w.ledger.kept() {
		if !slices.ContainsFunc(disks, func(d memplugin.Disk) bool { return d.Data == data }) {
			w.fail(deletesData, "%s is gone, and nobody had given it up", data)
		}
	}
	for _, disk := range disks {
		w.requireClaimsOnMounts(disk)
		w.requireDisposal(disk)
	}
	if err := w.storage.Misuse(); err != nil {
		w.fail(misusesStorage, "the storage refuses %v", err)
	}
}

// requireClaimsOnMounts finds a mount or an attachment that no step will ever undo.
func (w *world) requireClaimsOnMounts(disk memplugin.Disk) {
	for _, mount := range disk.Mounts {
		if len(w.view().ClaimsOfAlloc(mount.Alloc)) == 0 {
			w.fail(leaksMount, "%s is still mounted on %s for %s, which has no claim", w.nameOfDisk(disk), mount.Node, mount.Alloc)
		}
	}
	for _, node := range disk.Attached {
		if !slices.ContainsFunc(w.view().ClaimsOnVolume(disk.Volume), func(c claims.Claim) bool { return c.Node == node }) {
			w.fail(leaksMount, "%s is still attached to %s, where it has no claim", w.nameOfDisk(disk), node)
		}
	}
}

// requireDisposal finds a disk whose purpose is over, and that no step will ever delete.
func (w *world) requireDisposal(disk memplugin.Disk) {
	d, disposable := w.ledger.disposable[disk.Volume]
	if !disposable || !d.isDue() || len(w.view().ClaimsOnVolume(disk.Volume)) > 0 {
		return
	}
	for range w.view().StepsOnVolume(disk.Volume) {
		return
	}
	if d.scratch {
		w.fail(leaksVolume, "%s was the scratch volume of %s, and is never deleted", w.nameOfDisk(disk), d.task.alloc.ID)
	}
	w.fail(leaksVolume, "%s was to be reclaimed, and is never deleted: commit what World.Retired lists, before any disowning", w.nameOfDisk(disk))
}

func (w *world) nameOfDisk(disk memplugin.Disk) string {
	return w.nameOfRef(volume.Ref{Key: disk.Volume})
}
