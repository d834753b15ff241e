package storetest

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

var (
	faultEffects = []memplugin.Effect{memplugin.Fail, memplugin.LoseReply, memplugin.FailFinal, memplugin.NoRoom}
	faultySteps  = []claims.StepKind{0, claims.Create, claims.Attach, claims.Publish, claims.Unpublish, claims.Detach, claims.Delete}
)

// injectFault has the next step of the kind second go wrong, with the effect first.
func (w *world) injectFault(e event) {
	fault := memplugin.Fault{Effect: faultEffects[e.first], Step: faultySteps[e.second], Times: 1}
	if fault.Effect == memplugin.NoRoom {
		fault.Step = claims.Create
	}
	w.storage.Inject(fault)
}

// performSteps tries once each step that can be done, and those that follow from them.
func (w *world) performSteps(event) {
	var work pluginWork
	tried := map[claims.Token]bool{}
	for progress := true; progress; {
		progress = false
		for listed := range w.view().Steps() {
			step, due := w.view().Step(listed.Token)
			if due && !tried[step.Token] && w.mayPerform(step) {
				tried[step.Token] = true
				progress = true
				work.add(step, w.perform(step))
			}
		}
	}
	if len(tried) > 0 {
		w.tell("the plugins %s", work)
	}
}

func (w *world) mayPerform(step claims.Step) bool {
	return !step.Failure.Final && (step.OnController() || isUp(w.view().Node(step.Node)))
}

// perform makes a step's call, reports it to the store, and returns its error.
func (w *world) perform(step claims.Step) error {
	outcome, err := w.storage.Perform(context.Background(), step)
	if err != nil {
		w.apply(statestore.FailStep{Token: step.Token, Failure: claims.FailureOf(err)})
	} else {
		w.apply(statestore.CompleteStep{Token: step.Token, Outcome: outcome})
	}
	return err
}

// pluginWork tells of calls, with those for one volume and node together.
type pluginWork struct {
	objects []string
	verbs   map[string][]string // by object
}

func (p *pluginWork) add(step claims.Step, err error) {
	object := objectOf(step)
	verb := step.Token.Kind.String()
	if err != nil {
		verb = fmt.Sprintf("fail to %s (%v)", verb, err)
	}
	p.objects = appendNew(p.objects, object)
	put(&p.verbs, object, appendNew(p.verbs[object], verb))
}

func objectOf(step claims.Step) string {
	switch {
	case step.Snapshot != nil:
		return step.Snapshot.Spec.ID
	case step.Volume.Spec.Kind == volume.CSI && step.Node != "":
		return nameOf(step.Volume) + " on " + string(step.Node)
	}
	return nameOf(step.Volume)
}

// String returns a form such as "attach, stage, publish logs on n1; create cache@n2".
func (p pluginWork) String() string {
	phrases := make([]string, len(p.objects))
	for i, object := range p.objects {
		phrases[i] = commas(p.verbs[object]) + " " + object
	}
	return strings.Join(phrases, "; ")
}

func (w *world) retrySteps(event) {
	for step := range w.view().Steps() {
		if step.Failure.Final && w.apply(statestore.RetryStep{Token: step.Token}) {
			w.tell("an operator retries the %s of %s", step.Token.Kind, objectOf(step))
		}
	}
}
