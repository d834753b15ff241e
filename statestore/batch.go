package statestore

import (
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/volume"
)

// batch is commands on their way through one commit.
type batch struct {
	commands []Command
	now      volume.Timestamp
	// givenIndex says that the batch is at the given index of your program's log, and not at the next.
	givenIndex bool
	index      uint64
	// dropIfEmpty says that the batch takes no index if it changes nothing.
	dropIfEmpty bool

	// What decide found.
	result  Result
	refusal error
}

// decide is a [head.Decision]. It may be asked again, on a later state.
func (b *batch) decide(base *state.State, journal *state.Journal) *state.State {
	if b.givenIndex {
		return b.decideAtHostsIndex(base, journal)
	}
	var next *state.State
	next, b.result, b.refusal = run(base, base.Index()+1, b.now, journal, b.commands)
	if next != nil && b.dropIfEmpty && next.SameFactsAs(base, journal) {
		b.result.Index = base.Index()
		return nil
	}
	return next
}

func (b *batch) decideAtHostsIndex(base *state.State, journal *state.Journal) (next *state.State) {
	b.result, b.refusal = Result{Index: base.Index()}, nil
	switch {
	case b.index == 0:
		b.refusal = &volume.Refusal{Reason: volume.Invalid, Detail: "indexes start at 1"}
		return nil
	case b.index <= base.Index():
		b.result.Skipped = true
		return nil
	}
	next, b.result, b.refusal = run(base, b.index, 0, journal, b.commands)
	if volume.ReasonOf(b.refusal) != 0 {
		// A refused batch still takes its index, under the rules that it asked for.
		_, proper := rulesOf(b.commands)
		journal.Reset()
		next, b.result, _ = run(base, b.index, 0, journal, b.commands[len(proper):])
	}
	return next
}

// answer returns what was decided, unless the commit then failed.
func (b *batch) answer(store *Store, failure error) (Result, error) {
	if failure != nil {
		return Result{Index: store.View().Index()}, failure
	}
	return b.result, b.refusal
}

// run returns the state after a batch, or nil with the error.
func run(base *state.State, index uint64, now volume.Timestamp, journal *state.Journal, commands []Command) (*state.State, Result, error) {
	unchanged := Result{Index: base.Index()}
	if index <= base.Index() {
		detail := fmt.Sprintf("index %d is not past the store's %d", index, base.Index())
		return nil, unchanged, &volume.Refusal{Reason: volume.Stale, Detail: detail}
	}
	if err := checkBatch(commands); err != nil {
		return nil, unchanged, err
	}
	edition, commands := rulesOf(commands)
	draft := base.Draft(index, journal)
	draft.Now = now
	transition.Upgrade(draft, edition)
	superseded := supersededStatuses(commands)
	for i, command := range commands {
		if superseded != nil && superseded[i] && draft.Has(rules.SupersededStatuses) {
			continue
		}
		if err := transition.Run(draft, command.apply); err != nil {
			return nil, unchanged, &CommandError{i, admit.AsRefusal(err)}
		}
		if draft.ExtraSteps > check.MaxBatchSteps && draft.Has(rules.ConstraintBudget) {
			const detail = "its constraints take the batch past its budget: commit it and those after it in another batch"
			return nil, unchanged, &CommandError{i, &volume.Refusal{Reason: volume.Invalid, Detail: detail}}
		}
	}
	next, err := draft.Seal(base)
	if err != nil {
		return nil, unchanged, err
	}
	return next, Result{Index: index, Startable: journal.Entry.NewlyStartable(base)}, nil
}
