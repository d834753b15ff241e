package storetest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// world is all of an orchestrator but its scheduler. It knows which allocs really run.
type world struct {
	store    *statestore.Store
	nodes    []volume.NodeID
	jobs     []string
	tasks    []*task // oldest first
	rivals   []volume.AllocID
	nextRace race
	story    []string
	mistake  mistake
}

// task is an alloc as the world knows it.
type task struct {
	alloc      claims.Alloc
	generation int
	node       volume.NodeID
	stage      stage
	unwanted   bool
	stopped    bool
}

type stage uint8

const (
	pending stage = iota
	placed
	running
	exited
)

func (t *task) active() bool { return t.stage == placed || t.stage == running }

// maxRounds is far more than a scheduler needs that does one thing a round.
const maxRounds = 200

// play tells one story, and returns nil if the scheduler makes no mistake.
func play(events []event, schedule func(*Round) error) *failure {
	w := &world{store: statestore.New()}
	err := guarded(func() error {
		for _, e := range events {
			told := len(w.story)
			if e.happen(w, e); len(w.story) == told {
				continue
			}
			if err := w.settle(schedule); err != nil {
				return err
			}
		}
		return nil
	})
	if w.mistake == "" && err != nil {
		w.tell("but it ends with %v", err)
		w.mistake = fails
	}
	if w.mistake == "" {
		return nil
	}
	return &failure{w.mistake, w.story}
}

func (w *world) tell(format string, args ...any) {
	if w.mistake == "" {
		w.story = append(w.story, fmt.Sprintf(format, args...))
	}
}

// fail ends the story. It unwinds the scheduler, which might otherwise retry for ever.
func (w *world) fail(m mistake, format string, args ...any) {
	if w.mistake == "" {
		w.tell("but "+format, args...)
		w.mistake = m
	}
	panic(w.mistake)
}

// apply commits what the world itself does, and reports whether that was accepted.
func (w *world) apply(commands ...statestore.Command) bool {
	_, err := w.store.Apply(commands...)
	return err == nil
}

func (w *world) task(id volume.AllocID) *task {
	if i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.alloc.ID == id }); i >= 0 {
		return w.tasks[i]
	}
	return nil
}

// want adds a pending alloc of a replica.
func (w *world) want(alloc claims.Alloc, generation int) *task {
	alloc.ID = volume.AllocID(fmt.Sprintf("%s%d.v%d", alloc.Job, alloc.Index, generation))
	t := &task{alloc: alloc, generation: generation}
	w.tasks = append(w.tasks, t)
	return t
}

// replace gives an alloc a successor, unless it is unwanted already.
func (w *world) replace(t *task) {
	if !t.unwanted {
		t.unwanted = true
		w.tell("  %s is to replace %s", w.want(t.alloc, t.generation+1).alloc.ID, t.alloc.ID)
	}
}

func (w *world) round() *Round {
	r := &Round{world: w}
	for _, t := range w.tasks {
		switch id := t.alloc.ID; {
		case t.stage == exited:
			if slices.ContainsFunc(r.View().ClaimsOfAlloc(id), func(c claims.Claim) bool { return c.Phase != claims.Releasing }) {
				r.Exited = append(r.Exited, id)
			}
		case t.stage == pending:
			r.Pending = append(r.Pending, t.alloc.Normalized())
		case t.unwanted && !t.stopped:
			r.Unwanted = append(r.Unwanted, id)
		case t.stage == placed:
			r.Placed = append(r.Placed, id)
		}
	}
	return r
}

// settle calls the scheduler until it gets no further, and then judges what it has left undone.
func (w *world) settle(schedule func(*Round) error) error {
	start, left := len(w.story), w.round()
	for rounds, quiet := 0, 0; quiet < 2; rounds++ {
		if rounds == maxRounds {
			w.story = w.story[:min(len(w.story), start+8)]
			w.fail(neverSettles, "it is still at work after %d rounds", maxRounds)
		}
		r, before := w.round(), left
		err := schedule(r)
		if err != nil && !slices.ContainsFunc(r.lost, func(refusal error) bool { return errors.Is(err, refusal) }) {
			return fmt.Errorf("the error: %w", err)
		}
		if left, quiet = w.round(), quiet+1; r.raced || !left.sameWork(before) {
			quiet = 0
		}
	}
	w.judge(left)
	return nil
}

func (r *Round) sameWork(other *Round) bool {
	return slices.Equal(r.Exited, other.Exited) && slices.Equal(r.Unwanted, other.Unwanted) && slices.Equal(r.Placed, other.Placed) &&
		slices.EqualFunc(r.Pending, other.Pending, claims.Alloc.Equal)
}

func (w *world) judge(left *Round) {
	view := left.View()
	for _, id := range left.Exited {
		w.fail(leaks, "%s has exited, and its claim on %s is never released", id, view.ClaimsOfAlloc(id)[0].Volume)
	}
	for _, id := range left.Unwanted {
		w.fail(leaks, "%s is unwanted, and is never stopped", id)
	}
	for _, alloc := range left.Pending {
		if nodes := slices.Sorted(feasibility.NewPlan(view).Match(alloc).Nodes()); len(nodes) > 0 {
			w.fail(leavesUnplaced, "%s is never placed, though it fits on %s", alloc.ID, nodes[0])
		}
	}
	for _, id := range where(left.Placed, view.CanStart) {
		w.fail(leavesIdle, "%s can start, and is never started", id)
	}
}
