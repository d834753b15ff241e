package storetest

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// ledger is what the jobs believe about their data. It is kept apart from the store, whose pins and
// owners a wrong scheduler can change.
type ledger struct {
	// written has the last thing that was written in each place, for as long as that is to be kept.
	written map[dataPlace]string
	// bequeathed has the data of retired replicas. It is to be kept, but another replica may start on it.
	bequeathed map[string]bool
	// disposable has each scratch or reclaimable volume, with the task that it was made for.
	disposable map[volume.Key]disposal
	// condemned has the incarnations of the volumes that an operator has had deleted when idle.
	condemned map[uint64]bool
}

type disposal struct {
	task    *task
	scratch bool
}

// isDue reports whether the volume's purpose is over.
func (d disposal) isDue() bool {
	if d.scratch {
		return d.task.state() == Ended
	}
	return d.task.alloc.Index >= d.task.job.replicas
}

func newLedger() ledger {
	return ledger{written: map[dataPlace]string{}, bequeathed: map[string]bool{}, disposable: map[volume.Key]disposal{}, condemned: map[uint64]bool{}}
}

// dataPlace is where a job expects to find its data again: with a replica's sticky request, or else
// under a volume's name.
type dataPlace struct {
	replica claims.Replica
	request string
	name    volume.Key
}

// placeOf returns false for a request that expects nothing: a scratch one, or one that may get any volume of its name.
func placeOf(alloc claims.Alloc, request volume.Request) (dataPlace, bool) {
	if request.Sticky {
		return dataPlace{replica: alloc.Replica(), request: request.Name}, true
	}
	name := volume.Key{Namespace: alloc.Namespace, ID: request.SourceFor(alloc.Index)}.Normalized()
	return dataPlace{name: name}, !request.Scratch && (request.Kind == volume.CSI || request.Template != nil)
}

func reclaims(request volume.Request) bool {
	return request.Template != nil && request.Template.Reclaim
}

func requestOf(alloc claims.Alloc, claim claims.Claim) volume.Request {
	return alloc.Requests[slices.IndexFunc(alloc.Requests, func(r volume.Request) bool { return r.Name == claim.Request })]
}

// noteMade records a volume that a task's template has made.
func (l ledger) noteMade(t *task, claim claims.Claim) {
	if request := requestOf(t.alloc, claim); request.Scratch || reclaims(request) {
		l.disposable[claim.Volume.Key] = disposal{task: t, scratch: request.Scratch}
	}
}

// kept returns all the data that is to be kept, in order.
func (l ledger) kept() []string { return slices.Sorted(maps.Values(l.written)) }

// giveUp records that some data is no longer wanted.
func (l ledger) giveUp(data string) {
	maps.DeleteFunc(l.written, func(_ dataPlace, written string) bool { return written == data })
}

// disown records an operator's word that some replicas have no right to their volumes, and so no say in their deletion.
func (l ledger) disown(selects func(claims.Replica) bool) {
	maps.DeleteFunc(l.written, func(place dataPlace, _ string) bool { return selects(place.replica) })
	maps.DeleteFunc(l.disposable, func(_ volume.Key, d disposal) bool { return !d.scratch && selects(d.task.alloc.Replica()) })
}

// retire records that a replica is gone for good.
func (l ledger) retire(alloc claims.Alloc) {
	for _, request := range alloc.Requests {
		place, _ := placeOf(alloc, request)
		if reclaims(request) {
			delete(l.written, place)
		} else if request.Sticky {
			l.bequeathed[l.written[place]] = true
		}
	}
}
