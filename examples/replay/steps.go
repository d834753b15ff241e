package main

import (
	"bytes"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func nameOf(step claims.Step) string {
	name := fmt.Sprintf("%s:%s", step.Token.Kind, step.Token.Volume)
	switch step.Token.Kind {
	case claims.Create, claims.Adopt, claims.Delete, claims.Expand:
		return name
	case claims.Publish, claims.Unpublish:
		return name + ":" + string(step.Alloc)
	default:
		return name + ":" + string(step.Node)
	}
}

func (w *world) steps(*words) (string, error) {
	var names []string
	for step := range w.store.View().Steps() {
		names = append(names, nameOf(step))
	}
	return list(names), nil
}

// due returns the oldest due step of that name.
func (w *world) due(name string) (claims.Step, bool) {
	for step := range w.store.View().Steps() {
		if nameOf(step) == name {
			return step, true
		}
	}
	return claims.Step{}, false
}

func (w *world) hold(a *words) (string, error) {
	name := a.next("a step")
	step, found := w.due(name)
	if !found {
		return "", volume.Stale
	}
	w.held[name] = step
	return "", nil
}

func (w *world) done(a *words) (string, error) {
	name := a.next("a step")
	step, found := w.held[name]
	if !a.flag("held") {
		step, found = w.due(name)
	}
	spec := step.Volume.Spec
	outcome := claims.Outcome{Bytes: spec.MinBytes, Topology: spec.Topology, ExternalID: spec.Namespace + "-" + spec.ID}
	if spec.Kind == volume.Host {
		outcome.Path = "/volumes/" + spec.ID
	}
	if topology := a.topology(); len(topology) > 0 {
		outcome.Topology = topology
	}
	if !found {
		return "", volume.Stale
	}
	return w.apply(statestore.CompleteStep{Token: step.Token, Outcome: outcome})
}

func (w *world) failStep(a *words) (string, error) {
	step, found := w.due(a.next("a step"))
	failure := claims.Failure{Message: "the scenario says so", Final: a.flag("final"), NoRoom: a.flag("no-room")}
	if !found {
		return "", volume.Stale
	}
	return w.apply(statestore.FailStep{Token: step.Token, Failure: failure})
}

func (w *world) restart(*words) (string, error) {
	var snapshot bytes.Buffer
	if err := w.store.View().Save(&snapshot); err != nil {
		return "", err
	}
	clear(w.plans)
	w.store = statestore.NewOn(w.backend)
	return "", w.store.Restore(&snapshot)
}
