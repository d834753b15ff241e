//go:build unix

package hostchaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
)

// dueSteps returns the steps that a runner would perform, and whose machine can be reached.
func (f *fleet) dueSteps() []claims.Step {
	return where(slices.Collect(f.view().Steps()), func(step claims.Step) bool {
		return !step.Failure.Final && f.machine(step.Node).isUp()
	})
}

func (f *fleet) performDueSteps() {
	for _, step := range f.dueSteps() {
		f.performAndReport(step)
	}
}

func (f *fleet) performSomeSteps() {
	for _, step := range f.dueSteps() {
		call := f.lateCall(step)
		f.keepEcho(step.Token.Volume.ID, call)
		if f.oneIn(4) {
			f.late = append(f.late, call)
		}
		if !f.oneIn(4) {
			f.performAndReport(step)
		}
	}
}

// lateCall has a step reach its machine later, whether or not it is still due by then.
func (f *fleet) lateCall(step claims.Step) lateMessage {
	m := f.machine(step.Node)
	damages := m.damages[step.Token.Volume.ID]
	return lateMessage{
		deliver: func() {
			f.history.note("the next call is late")
			f.history.count(lateStepCall)
			f.performAndReport(step)
		},
		expired: func() bool {
			// Only a step that accepts a loss is known to be late without the volume's record.
			recordLost := m.damages[step.Token.Volume.ID] != damages
			return m.isDown() || recordLost && !step.AcceptLoss
		},
	}
}

func (f *fleet) performAndReport(step claims.Step) {
	outcome, err := f.perform(step)
	var report statestore.Command = statestore.CompleteStep{Token: step.Token, Outcome: outcome}
	if err != nil {
		report = statestore.FailStep{Token: step.Token, Failure: claims.FailureOf(err)}
	}
	f.send(message{text: fmt.Sprintf("%T %d", report, step.Token.Serial), commands: batch(report)})
}

func (f *fleet) perform(step claims.Step) (claims.Outcome, error) {
	sent, err := statestore.DecodeStep(statestore.EncodeStep(step))
	must.NoError(f.t, err)
	outcome, err := f.machine(step.Node).agent.Perform(f.t.Context(), sent)
	f.history.noteResult(err, "step %d: %s, #%d, by %s, at %q",
		step.Token.Serial, step, step.Volume.Status.Incarnation, step.Volume.Spec.Plugin, outcome.Path)
	f.oracle.checkDisk(step.Node)
	return outcome, err
}

// killSomeAgentInMidCall kills an agent while its script runs or, if the step runs none, when the step
// is done and not yet announced.
func (f *fleet) killSomeAgentInMidCall() {
	withOneOf(f, f.dueSteps(), func(step claims.Step) {
		m := f.machine(step.Node)
		trap := filepath.Join(m.dir, pick(f, []string{trapBefore, trapAfter}))
		must.NoError(f.t, os.WriteFile(trap, nil, 0o600))
		m.dieAnnouncing = true
		f.history.note("%s is set", trap)
		_, _ = f.perform(step) // a dead agent answers nobody
		f.killAgent(m)
		must.NoError(f.t, os.RemoveAll(trap))

		atCut := filepath.Join(m.dir, stateAtCut)
		if exists(atCut) {
			must.NoError(f.t, os.RemoveAll(m.stateDir()))
			must.NoError(f.t, os.Rename(atCut, m.stateDir()))
			f.history.count(killedInMidCall)
		}
	})
}
