package storetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

var jobNames = []string{"web", "api", "queue"}

// storyJob is a job as it was submitted.
type storyJob struct {
	alloc          claims.Alloc // less its ID and index
	replicas       int          // less those that have been retired
	size, priority int
	ended          bool
}

// The subjects of a submission.
const (
	plainJob = iota
	jobInOtherNamespace
	jobWithNoVolumes
)

// submit adds a job of first+1 replicas with the need second and, unless third is 0, the need third-1.
func (w *world) submit(e event) {
	if len(w.jobs) == len(jobNames) {
		return
	}
	job := &storyJob{alloc: claims.Alloc{Job: jobNames[len(w.jobs)], Group: "app"}, replicas: e.first + 1, size: e.size + 1, priority: e.priority}
	var words []string
	for _, n := range w.needsOf(e) {
		n.request.Name = n.request.Source
		if reclaims(n.request) {
			n.request.Source = job.alloc.Job + "-" + n.request.Source
		}
		job.alloc.Requests = append(job.alloc.Requests, n.request)
		words = append(words, n.words)
	}
	if len(words) == 0 {
		words = []string{"no volumes"}
	}
	var traits string
	if e.subject == jobInOtherNamespace {
		job.alloc.Namespace = "prod"
		traits += " in namespace prod"
	}
	if e.size > 0 {
		traits += fmt.Sprint(" of size ", job.size)
	}
	if e.priority > 0 {
		traits += fmt.Sprint(" at priority ", job.priority)
	}
	w.jobs = append(w.jobs, job)
	w.tell("job %s%s wants %s, with %s", job.alloc.Job, traits, w.wantReplicas(job), strings.Join(words, ", and "))
}

func (w *world) needsOf(submission event) []need {
	if submission.subject == jobWithNoVolumes {
		return nil
	}
	main, _ := choose(w.needs, submission.second)
	if submission.third == 0 {
		return []need{main}
	}
	other, _ := choose(w.needs, submission.third-1)
	if other.request.Source == main.request.Source {
		return []need{main}
	}
	return []need{main, other}
}

func (w *world) wantReplicas(job *storyJob) (ids []volume.AllocID) {
	for index := range job.replicas {
		t := w.want(job, index)
		ids = append(ids, t.alloc.ID)
		for _, request := range t.alloc.Requests {
			w.provide(t.alloc, request)
		}
	}
	return ids
}

// provide registers the CSI volume that a request needs, unless it exists or is made on demand.
func (w *world) provide(alloc claims.Alloc, request volume.Request) {
	spec := volume.Spec{
		Kind: volume.CSI, Namespace: alloc.Namespace, ID: request.SourceFor(alloc.Index), Plugin: memplugin.CSI,
		Capabilities: []volume.Capability{request.Capability()},
	}
	_, exists := w.view().Volume(spec.Key())
	if exists || request.Kind != volume.CSI || request.Template != nil {
		return
	}
	spec.ExternalID = fmt.Sprintf("%s-for-%s", spec.ID, alloc.ID)
	if request.PerAlloc {
		spec.Topology = volume.Topology{{"zone": zones[alloc.Index%len(zones)]}}
	}
	w.require(w.storage.AddDisk(memplugin.Disk{ID: memplugin.CSIDisk(spec.ExternalID), Volume: spec.Key(), Topology: spec.Topology}))
	w.apply(statestore.RegisterVolume{Spec: spec})
}

// wanted returns the present tasks of the event's job.
func (w *world) wanted(e event) []*task {
	job, _ := choose(w.jobs, e.subject)
	return where(w.tasks, func(t *task) bool { return t.job == job && !t.unwanted })
}

func (w *world) update(e event) {
	for _, t := range w.wanted(e) {
		if t.alloc.Index == e.first && t.active() {
			w.tell("a rolling update reaches %s", t.alloc.ID)
			w.replace(t)
		}
	}
}

// endJob also gives the job's volumes up to other jobs, unless first is 0.
func (w *world) endJob(e event) {
	job, ok := choose(w.jobs, e.subject)
	if !ok || job.ended {
		return
	}
	job.ended = true
	w.withdraw(job, 0)
	namespace, name := job.alloc.Replica().Namespace, job.alloc.Job
	w.tell("job %s ends", name)
	if e.first > 0 && w.apply(statestore.UnpinJob{Namespace: namespace, Job: name}, statestore.DisownJob{Namespace: namespace, Job: name}) {
		w.ledger.disown(func(replica claims.Replica) bool { return replica.Job == name })
		w.tellConsequence("an operator unpins and disowns its volumes")
	}
}

// retire purges a job if first is 0, and otherwise scales it down to that many replicas.
func (w *world) retire(e event) {
	job, ok := choose(w.jobs, e.subject)
	if !ok || job.replicas <= e.first {
		return
	}
	w.withdraw(job, e.first)
	for alloc := job.alloc; job.replicas > e.first; job.replicas-- {
		alloc.Index = job.replicas - 1
		w.ledger.retire(alloc)
	}
	w.retired = append(w.retired, statestore.Retire{Namespace: job.alloc.Namespace, Job: job.alloc.Job, FirstIndex: e.first})
	if e.first == 0 {
		job.ended = true
		w.tell("job %s is purged", job.alloc.Job)
	} else {
		w.tell("job %s is scaled down to %d, for good", job.alloc.Job, e.first)
	}
}

// withdraw makes a job's tasks unwanted, from one index up, with no successors.
func (w *world) withdraw(job *storyJob, firstIndex int) {
	for _, t := range where(w.tasks, func(t *task) bool { return t.job == job && t.alloc.Index >= firstIndex }) {
		t.unwanted = true
		if t.stage == pending {
			t.stage = exited
		}
	}
}

// resubmit brings back a job that has ended. It expects its data to be where it left it.
func (w *world) resubmit(e event) {
	if job, ok := choose(where(w.jobs, func(j *storyJob) bool { return j.ended && j.replicas > 0 }), e.subject); ok {
		job.ended = false
		w.tell("job %s is submitted again, and wants %s", job.alloc.Job, w.wantReplicas(job))
	}
}

// reachable reports whether the world would hear of a task's exit.
func (w *world) reachable(t *task) bool {
	return t.stage == running && w.view().Node(t.node).Status != fingerprint.Down
}

func (w *world) crash(e event) {
	if t, ok := choose(where(w.wanted(e), w.reachable), e.first); ok {
		t.stage = exited
		w.tell("%s crashes", t.alloc.ID)
		w.replace(t)
	}
}

func (w *world) exitStopped(event) {
	var exits []string
	for _, t := range w.tasks {
		if t.stopped && w.reachable(t) {
			t.stage = exited
			exits = append(exits, fmt.Sprintf("%s exits", t.alloc.ID))
		}
	}
	for _, id := range w.rivals {
		if len(w.view().ClaimsOfAlloc(id)) > 0 && w.apply(statestore.Release{Alloc: id}) {
			exits = append(exits, fmt.Sprintf("%s exits and is released", id))
		}
	}
	if len(exits) > 0 {
		w.tell("%s", commas(exits))
	}
}

// busyNodes returns the nodes that have an active task, in the order of the tasks.
func (w *world) busyNodes() (nodes []volume.NodeID) {
	for _, t := range w.tasks {
		if t.active() && !slices.Contains(nodes, t.node) {
			nodes = append(nodes, t.node)
		}
	}
	return nodes
}
