package feasibility

import (
	"slices"
	"sync/atomic"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Plan is a draft of the state, with the stops and placements made so far. Nothing reaches the
// store until your program commits [Plan.Commands], when every rule is checked again. A plan and its
// matches belong to one goroutine.
type Plan struct {
	state *state.State
	// stored is the latest of its states whose rows are all in the backend.
	stored *state.State
	last   *decision
	seed   uint64
	mounts bool
	// alone says that no view or fork shares the state. It is atomic so that forks can be taken at once.
	alone atomic.Bool
}

// decision is one command of a plan. Forks share their earlier decisions.
type decision struct {
	previous *decision
	position int
	command  statestore.Command
}

// NewPlan opens a plan on a view, in constant time.
func NewPlan(view *statestore.View) *Plan {
	stored := (*state.State)(view)
	return &Plan{state: transition.Upgraded(stored), stored: stored}
}

// Seed varies the order in which later matches yield nodes, and returns p. That order is fixed by
// the view, the alloc's ID and the seed, so that parallel schedulers do not all pick one node.
func (p *Plan) Seed(seed uint64) *Plan {
	p.seed = seed
	return p
}

// Mounting has berth mount the CSI volumes of every later placement, and returns p. Such an alloc can
// start only once they are published. Without it, your program must mount them itself.
func (p *Plan) Mounting() *Plan {
	p.mounts = true
	return p
}

// Fork returns an independent copy in constant time: to try a placement, say, or to hand to another
// goroutine.
func (p *Plan) Fork() *Plan {
	return &Plan{state: p.share(), stored: p.stored, last: p.last, seed: p.seed, mounts: p.mounts}
}

// View returns the plan as it stands: the view that it was opened on, with its stops and placements. Later
// changes to the plan leave that as it is. It has the index of the view that it came from.
//
// It costs about as much as committing what was added since the last call. It fails only if the store has
// a [statestore.Backend] of your own, and that refuses the rows.
func (p *Plan) View() (*statestore.View, error) {
	if p.state != p.stored {
		sealed, err := p.state.SealedPlan(p.stored)
		if err != nil {
			return nil, err
		}
		p.state = sealed
		p.stored = sealed
	}
	return (*statestore.View)(p.share()), nil
}

// share returns the plan's state, and keeps later changes from writing to it.
func (p *Plan) share() *state.State {
	p.alone.Store(false)
	return p.state
}

func (p *Plan) draft() *state.Draft {
	if p.alone.Load() {
		return p.state.Continue()
	}
	return p.state.Draft(p.state.Index(), nil)
}

// Place adds a placement. If that is refused, the plan is as it was.
func (p *Plan) Place(alloc claims.Alloc, node volume.NodeID) error {
	err := p.run(func(d *transition.Draft) error { return d.Place(alloc, node) })
	if err != nil {
		return err
	}
	p.remember(statestore.Place{Alloc: alloc.Normalized(), Node: node})
	if p.mounts && slices.ContainsFunc(alloc.Requests, func(r volume.Request) bool { return r.Kind == volume.CSI }) {
		return p.Mount(alloc.ID)
	}
	return nil
}

// Mount adds a [statestore.Mount] of one alloc.
func (p *Plan) Mount(alloc volume.AllocID) error {
	err := p.run(func(d *transition.Draft) error { return d.Mount(alloc) })
	if err == nil {
		p.remember(statestore.Mount{Alloc: alloc})
	}
	return err
}

// Stop adds the stop of an alloc, so that later placements can succeed it.
func (p *Plan) Stop(alloc volume.AllocID) error {
	err := p.run(func(d *transition.Draft) error { return d.Stop(alloc) })
	if err == nil {
		p.remember(statestore.Stop{Alloc: alloc})
	}
	return err
}

// run runs a command that refuses, if at all, before it changes anything.
func (p *Plan) run(command func(*transition.Draft) error) error {
	draft := p.draft()
	if err := transition.Run(draft, command); err != nil {
		return err
	}
	p.state = draft.Finish()
	p.alone.Store(true)
	return nil
}

func (p *Plan) remember(command statestore.Command) {
	d := &decision{previous: p.last, command: command}
	if p.last != nil {
		d.position = p.last.position + 1
	}
	p.last = d
}

// Commands returns the plan's stops, placements and mounts in order, to commit as one batch. Put commands of
// your own after them: even a release can take a slot, which a mounted claim keeps until its detach.
func (p *Plan) Commands() []statestore.Command {
	if p.last == nil {
		return nil
	}
	commands := make([]statestore.Command, p.last.position+1)
	for d := p.last; d != nil; d = d.previous {
		commands[d.position] = d.command
		if place, isPlace := d.command.(statestore.Place); isPlace {
			place.Alloc = place.Alloc.Normalized() // the caller may change its copy
			commands[d.position] = place
		}
	}
	return commands
}
