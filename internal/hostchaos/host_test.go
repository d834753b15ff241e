//go:build unix

package hostchaos

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The jobs. Both namespaces run them, with volumes of the same names.
const (
	dbJob    = "db"    // sticky, with a template
	logJob   = "log"   // not sticky, with a template for each replica
	cacheJob = "cache" // sticky, on any one of the volumes that the operator creates under the job's name
	batchJob = "batch" // with a scratch volume; only the first namespace runs it
)

const requestName = "data"

var namespaces = []string{"red", "blue"}

// workload is a replica that the host keeps running.
type workload struct {
	replica claims.Replica
	// wanted is the one alloc that the host would have run. Any other is ended.
	wanted volume.AllocID
}

func newWorkloads() []*workload {
	all := []*workload{
		{replica: claims.Replica{Namespace: namespaces[0], Job: cacheJob, Group: "g", Index: 1}},
		{replica: claims.Replica{Namespace: namespaces[0], Job: batchJob, Group: "g"}},
	}
	for _, namespace := range namespaces {
		for _, job := range []string{dbJob, logJob, cacheJob} {
			all = append(all, &workload{replica: claims.Replica{Namespace: namespace, Job: job, Group: "g"}})
		}
	}
	return all
}

func (f *fleet) newAlloc(r claims.Replica) claims.Alloc {
	request := volume.Request{Name: requestName, Kind: volume.Host, Source: r.Job}
	switch r.Job {
	case logJob:
		request.Access = volume.SingleNodeSingleWriter
		request.PerAlloc = true
	case batchJob:
		request.Scratch = true
	default:
		request.Sticky = true
	}
	if r.Job != cacheJob {
		request.Template = f.newTemplate(r.Job)
	}
	return claims.Alloc{
		ID:        volume.AllocID(fmt.Sprint("a", f.nextSerial())),
		Namespace: r.Namespace, Job: r.Job, Group: r.Group, Index: r.Index,
		Requests: []volume.Request{request},
	}
}

// replaceSomeAlloc gives a replica a new alloc or, at times, none, which leaves its volume idle.
func (f *fleet) replaceSomeAlloc() {
	w := pick(f, f.workloads)
	if f.oneIn(4) {
		w.wanted = ""
		f.tendAllocs()
		return
	}
	f.replaceAlloc(w)
}

// replaceAlloc stops a replica's alloc and places its successor, on any node that the store allows.
func (f *fleet) replaceAlloc(w *workload) {
	alloc := f.newAlloc(w.replica)
	plan := feasibility.NewPlan(f.view())
	var commands []statestore.Command
	if f.isPlaced(w.wanted) && plan.Stop(w.wanted) == nil {
		commands = plan.Commands()
	}
	match := plan.Match(alloc)
	nodes := slices.Sorted(match.Nodes())
	if len(nodes) == 0 {
		for _, m := range f.machines {
			f.history.noteResult(match.Check(m.id), "%s does not fit on %s", label(w.replica), m.id)
		}
		return
	}
	node := pick(f, nodes)
	w.wanted = alloc.ID
	f.send(message{
		text:     fmt.Sprintf("place %s of %s on %s", alloc.ID, label(w.replica), node),
		commands: append(commands, statestore.Place{Alloc: alloc, Node: node}),
		accepted: func(*statestore.View) { f.oracle.placed(alloc.ID) },
	})
}

func (f *fleet) placeMissingAllocs() {
	for _, w := range f.workloads {
		if !f.isPlaced(w.wanted) {
			f.replaceAlloc(w)
		}
	}
}

func (f *fleet) isPlaced(id volume.AllocID) bool { return len(f.view().ClaimsOfAlloc(id)) > 0 }

// tendAllocs starts the wanted allocs that can start, and ends the others, which may be slow to exit.
func (f *fleet) tendAllocs() {
	for _, alloc := range slices.Collect(f.view().Allocs()) {
		wanted := slices.ContainsFunc(f.workloads, func(w *workload) bool { return w.wanted == alloc.ID })
		if wanted || f.faultOneIn(3) {
			continue
		}
		f.oracle.exited(alloc.ID)
		f.send(message{text: fmt.Sprint("release ", alloc.ID), commands: batch(statestore.Release{Alloc: alloc.ID})})
	}
	for _, w := range f.workloads {
		if !f.oracle.isRunning(w.wanted) && f.view().CanStart(w.wanted) {
			f.start(w)
		}
	}
}

func (f *fleet) start(w *workload) {
	claim := f.view().ClaimsOfAlloc(w.wanted)[0]
	if !f.machine(claim.Node).announced {
		return
	}
	v, _ := f.view().Volume(claim.Volume.Key)
	f.oracle.start(w.replica, claim, v.Spec.Name)
	if deletion, expires := f.expiry(v.Volume); expires {
		f.oracle.deletedWhenIdle(v.Volume, deletion)
	}
}
