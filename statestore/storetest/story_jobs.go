package storetest

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var jobNames = []string{"web", "api", "queue"}

const (
	storyCSIPlugin  volume.PluginID = "ebs"
	storyHostPlugin volume.PluginID = "mkdir"
	staticName                      = "data"
	dynamicName                     = "cache"
)

// needs are the requests that a story's jobs choose from. Two jobs with one need compete for it.
var needs = []struct {
	words   string
	request volume.Request
}{
	{"the single-writer CSI volume logs", volume.Request{Kind: volume.CSI, Source: "logs", Access: volume.SingleNodeWriter}},
	{"the multi-writer CSI volume shared", volume.Request{Kind: volume.CSI, Source: "shared", Access: volume.MultiNodeMultiWriter}},
	{"a CSI volume db[i] each, in zones a, b, a", volume.Request{Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter, PerAlloc: true}},
	{"the host volume data, shared", volume.Request{Kind: volume.Host, Source: staticName}},
	{"the host volume data, sticky", volume.Request{Kind: volume.Host, Source: staticName, Sticky: true}},
	{"a CSI volume disk[i] each, made on demand", volume.Request{
		Kind: volume.CSI, Source: "disk", Access: volume.SingleNodeWriter, PerAlloc: true, Template: &volume.Template{Plugin: storyCSIPlugin},
	}},
	{"a sticky host volume cache, made on demand", volume.Request{
		Kind: volume.Host, Source: dynamicName, Sticky: true, Template: &volume.Template{Plugin: storyHostPlugin},
	}},
}

// submit adds a job of first+1 replicas with the need second and, unless third is 0, the need third-1.
func (w *world) submit(e event) {
	if len(w.jobs) == len(jobNames) {
		return
	}
	alloc := claims.Alloc{Job: jobNames[len(w.jobs)], Group: "app", Requests: []volume.Request{needs[e.second].request}}
	words := needs[e.second].words
	if e.third > 0 && needs[e.third-1].request.Source != alloc.Requests[0].Source {
		alloc.Requests = append(alloc.Requests, needs[e.third-1].request)
		words += ", and " + needs[e.third-1].words
	}
	for i := range alloc.Requests {
		alloc.Requests[i].Name = alloc.Requests[i].Source
	}
	var ids []volume.AllocID
	for alloc.Index = 0; alloc.Index <= e.first; alloc.Index++ {
		ids = append(ids, w.want(alloc, 1).alloc.ID)
		for _, request := range alloc.Requests {
			w.provide(request, alloc.Index)
		}
	}
	w.jobs = append(w.jobs, alloc.Job)
	w.tell("job %s wants %s, with %s", alloc.Job, ids, words)
}

// provide registers the CSI volume that a request needs, unless it exists or is made on demand.
func (w *world) provide(request volume.Request, index int) {
	if request.Kind != volume.CSI || request.Template != nil {
		return
	}
	id := request.SourceFor(index)
	spec := volume.Spec{Kind: volume.CSI, ID: id, ExternalID: id, Plugin: storyCSIPlugin, Capabilities: []volume.Capability{request.Capability()}}
	if request.PerAlloc {
		spec.Topology = volume.Topology{{"zone": zones[index%len(zones)]}}
	}
	w.apply(statestore.RegisterVolume{Spec: spec})
}

// wanted returns the present allocs of the event's job.
func (w *world) wanted(e event) []*task {
	job, _ := choose(w.jobs, e.subject)
	return where(w.tasks, func(t *task) bool { return t.alloc.Job == job && !t.unwanted })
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
	tasks := w.wanted(e)
	if len(tasks) == 0 {
		return
	}
	for _, t := range tasks {
		t.unwanted = true
		if t.stage == pending {
			t.stage = exited
		}
	}
	job := tasks[0].alloc.Job
	w.tell("job %s ends", job)
	if e.first > 0 && w.apply(statestore.UnpinJob{Job: job}, statestore.DisownJob{Job: job}) {
		w.tell("  an operator unpins and disowns its volumes")
	}
}

// reachable reports whether the world would hear of an alloc's exit.
func (w *world) reachable(t *task) bool {
	return t.stage == running && w.store.View().Node(t.node).Status != fingerprint.Down
}

func (w *world) crash(e event) {
	if t, ok := choose(where(w.wanted(e), w.reachable), e.first); ok {
		t.stage = exited
		w.tell("%s crashes", t.alloc.ID)
		w.replace(t)
	}
}

func (w *world) exitStopped(event) {
	for _, t := range where(w.tasks, w.reachable) {
		if t.stopped {
			t.stage = exited
			w.tell("%s exits", t.alloc.ID)
		}
	}
	for _, id := range w.rivals {
		if len(w.store.View().ClaimsOfAlloc(id)) > 0 && w.apply(statestore.Release{Alloc: id}) {
			w.tell("%s exits, and is released", id)
		}
	}
}

// race is what gets in between the scheduler's next plan and its commit.
type race uint8

const (
	noRace        race = iota
	rivalPlaces        // another scheduler places a like alloc on the same node
	rivalPasses        // the same, and has stopped it already
	nodeIsLeaving      // an operator drains the node
)

func (w *world) armRace(e event) { w.nextRace = rivalPlaces + race(e.first) }

// race runs the armed race against a batch, and reports whether it changed anything.
func (w *world) race(batch []statestore.Command) bool {
	for _, command := range slices.Backward(batch) {
		if place, ok := command.(statestore.Place); ok && w.nextRace != noRace && w.contest(place) {
			w.nextRace = noRace
			return true
		}
	}
	return false
}

func (w *world) contest(place statestore.Place) bool {
	if w.nextRace == nodeIsLeaving {
		return w.evacuate(place.Node, fingerprint.Draining, "while the scheduler plans, %s is drained")
	}
	place.Alloc.ID = volume.AllocID(fmt.Sprint("rival", len(w.rivals)+1))
	place.Alloc.Job = "rival"
	batch := []statestore.Command{place}
	verb := "places"
	if w.nextRace == rivalPasses {
		batch = append(batch, statestore.Stop{Alloc: place.Alloc.ID})
		verb = "places and stops"
	}
	if !w.apply(batch...) {
		return false
	}
	w.rivals = append(w.rivals, place.Alloc.ID)
	w.tell("while the scheduler plans, another %s %s on %s, with the same requests", verb, place.Alloc.ID, place.Node)
	return true
}
