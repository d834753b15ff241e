package storetest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// ledger is what the jobs believe about their data. It is kept apart from the store, whose pins and
// owners a wrong scheduler can change.
type ledger struct {
	// written has the last thing that was written in each place, for as long as that is to be kept.
	written map[dataPlace]string
}

func newLedger() ledger { return ledger{written: map[dataPlace]string{}} }

// dataPlace is where a job expects to find its data again: with a replica's sticky request, or else
// under a volume's name.
type dataPlace struct {
	replica claims.Replica
	request string
	name    volume.Key
}

// placeOf returns false for a request that may get any volume of its name, and so expects nothing.
func placeOf(alloc claims.Alloc, request volume.Request) (dataPlace, bool) {
	if request.Sticky {
		return dataPlace{replica: alloc.Replica(), request: request.Name}, true
	}
	name := volume.Key{Namespace: alloc.Namespace, ID: request.SourceFor(alloc.Index)}.Normalized()
	return dataPlace{name: name}, request.Kind == volume.CSI || request.Template != nil
}

func (l ledger) noteClaims(*task, []claims.Claim) {}

// kept returns all the data that is to be kept, in order.
func (l ledger) kept() []string { return slices.Sorted(maps.Values(l.written)) }

// giveUp records an operator's word that some data is not wanted.
func (l ledger) giveUp(unwanted func(place dataPlace, data string) bool) {
	maps.DeleteFunc(l.written, unwanted)
}

// useVolumes has a task that starts read each of its volumes, and then write to it.
func (w *world) useVolumes(t *task) {
	for _, claim := range w.view().ClaimsOfAlloc(t.alloc.ID) {
		disk, found := w.diskOfClaim(claim)
		if !found {
			w.fail(startsUnmounted, "%s is not mounted on %s: plan with Mounting, or set Options.MountsItself", w.nameOfRef(claim.Volume), t.node)
		}
		at := slices.IndexFunc(t.alloc.Requests, func(r volume.Request) bool { return r.Name == claim.Request })
		place, expects := placeOf(t.alloc, t.alloc.Requests[at])
		if !expects || t.unwanted {
			continue
		}
		w.requireOwnData(claim, disk.Data, w.ledger.written[place])
		if !claim.ReadOnly {
			w.ledger.giveUp(func(_ dataPlace, data string) bool { return data == disk.Data })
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
	case slices.Contains(w.ledger.kept(), found):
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
	}
	if err := w.storage.Misuse(); err != nil {
		w.fail(misusesStorage, "the storage refuses %v", err)
	}
}

// requireClaimsOnMounts finds a mount or an attachment that no step will ever undo.
func (w *world) requireClaimsOnMounts(disk memplugin.Disk) {
	for _, mount := range disk.Mounts {
		if len(w.view().ClaimsOfAlloc(mount.Alloc)) == 0 {
			w.fail(leaksMount, "%s is still mounted on %s for %s, which has no claim", disk.Volume, mount.Node, mount.Alloc)
		}
	}
	for _, node := range disk.Attached {
		if !slices.ContainsFunc(w.view().ClaimsOnVolume(disk.Volume), func(c claims.Claim) bool { return c.Node == node }) {
			w.fail(leaksMount, "%s is still attached to %s, where it has no claim", disk.Volume, node)
		}
	}
}
