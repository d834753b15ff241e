// Package feasibility says where an alloc's volumes let it run.
//
// A [Plan] is a private draft over one view. [Plan.Match] resolves an alloc's requests once, and
// then answers for any number of nodes. A node is feasible exactly when placing the alloc there
// would commit: both ask the same rules.
package feasibility

import (
	"sync/atomic"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Plan is a draft of the state, with the stops and placements made so far. Nothing reaches the
// store until the host commits [Plan.Commands], when every rule is checked again. A plan and its
// matches belong to one goroutine.
type Plan struct {
	state *state.State
	last  *decision
	seed  uint64
	// alone says that no view or fork shares the state. It is atomic so that forks can be taken at once.
	alone atomic.Bool
}

// decision is a stop, or a placement if it has a node. Forks share their earlier decisions.
type decision struct {
	previous *decision
	position int
	alloc    claims.Alloc
	node     volume.NodeID
}

// NewPlan opens a plan on a view, in constant time.
func NewPlan(view *statestore.View) *Plan {
	return &Plan{state: transition.Upgraded((*state.State)(view))}
}

// Seed varies the order in which later matches yield nodes, and returns p. That order is fixed by
// the view, the alloc's ID and the seed, so that parallel schedulers do not all pick one node.
func (p *Plan) Seed(seed uint64) *Plan {
	p.seed = seed
	return p
}

// Fork returns an independent copy in constant time: to try an eviction, say, or to hand to another
// goroutine.
func (p *Plan) Fork() *Plan {
	p.alone.Store(false)
	return &Plan{state: p.state, last: p.last, seed: p.seed}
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
	if err == nil {
		p.remember(&decision{alloc: alloc.Normalized(), node: node})
	}
	return err
}

// Stop adds the stop of an alloc, so that later placements can succeed it.
func (p *Plan) Stop(alloc volume.AllocID) error {
	err := p.run(func(d *transition.Draft) error { return d.Stop(alloc) })
	if err == nil {
		p.remember(&decision{alloc: claims.Alloc{ID: alloc}})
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

func (p *Plan) remember(d *decision) {
	d.previous = p.last
	if p.last != nil {
		d.position = p.last.position + 1
	}
	p.last = d
}

// Commands returns the plan's stops and placements in order, to commit as one batch. Put commands of
// your own after them: even a release can take a slot, which a mounted claim keeps until its detach.
func (p *Plan) Commands() []statestore.Command {
	if p.last == nil {
		return nil
	}
	commands := make([]statestore.Command, p.last.position+1)
	for d := p.last; d != nil; d = d.previous {
		if d.node == "" {
			commands[d.position] = statestore.Stop{Alloc: d.alloc.ID}
		} else {
			commands[d.position] = statestore.Place{Alloc: d.alloc.Normalized(), Node: d.node}
		}
	}
	return commands
}
