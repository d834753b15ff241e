//go:build unix

package hostchaos

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// lifeLabel repeats on a volume what its template asked for, so that the test need not trust the store's own marks.
const lifeLabel = "life"

const (
	scratchLife = "scratch"
	reclaimLife = "reclaim"
)

// incarnation tells a volume from every other that there has been.
type incarnation uint64

func incarnationOf(v volume.Volume) incarnation { return incarnation(v.Status.Incarnation) }

func (f *fleet) newTemplate(job string) *volume.Template {
	template := &volume.Template{Plugin: pick(f, f.plugins)}
	switch {
	case job == batchJob:
		template.Labels = map[string]string{lifeLabel: scratchLife}
	case f.oneIn(2):
		template.Reclaim = true
		template.Labels = map[string]string{lifeLabel: reclaimLife}
	}
	return template
}

// retireSomeReplica retires a replica, and those of its job that have a greater index. The host may start it again later.
func (f *fleet) retireSomeReplica() {
	first := pick(f, f.workloads).replica
	f.send(message{
		text:     "retire " + label(first),
		commands: batch(statestore.Retire{Namespace: first.Namespace, Job: first.Job, FirstIndex: first.Index}),
		accepted: func(before *statestore.View) {
			for _, w := range f.workloads {
				if r := w.replica; r.Namespace == first.Namespace && r.Job == first.Job && r.Index >= first.Index {
					f.retired(r, before)
				}
			}
		},
	})
}

// retired gives up the volumes that a replica's templates made to be reclaimed, unless they have been disowned since.
func (f *fleet) retired(replica claims.Replica, before *statestore.View) {
	f.oracle.unpinned(replica)
	for v := range before.Volumes(statestore.Filter{Namespace: replica.Namespace}) {
		reclaimable := v.Spec.Labels[lifeLabel] == reclaimLife && !f.disowned.Contains(incarnationOf(v.Volume))
		if reclaimable && v.Status.Owner == replica {
			f.reclaimed.Insert(incarnationOf(v.Volume))
			f.oracle.deletedWhenIdle(v.Volume, reclaimedDataDeleted)
		}
	}
}

// expiry returns the event that a volume's deletion will be, if it is to go once it is idle.
func (f *fleet) expiry(v volume.Volume) (event, bool) {
	if v.Spec.Labels[lifeLabel] == scratchLife {
		return scratchDataDeleted, true
	}
	return reclaimedDataDeleted, f.reclaimed.Contains(incarnationOf(v))
}

// leaks lists what should have gone by itself, and has not.
func (f *fleet) leaks() []string {
	var complaints []string
	for _, v := range f.volumesWhere(isIdle) {
		if _, expires := f.expiry(v.Volume); expires {
			complaints = append(complaints, fmt.Sprint(v.Spec.Key(), " is idle, and has not been deleted"))
		}
	}
	for _, path := range f.oracle.expiredPaths() {
		complaints = append(complaints, path+" still has data that nobody wants")
	}
	return complaints
}
