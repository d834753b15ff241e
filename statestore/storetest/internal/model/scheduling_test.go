package model_test

import (
	"cmp"
	"context"
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/internal/model"
	"github.com/berth/berth/volume"
)

// draft is a plan, with the model's state after the same stops and placements.
type draft struct {
	plan     *feasibility.Plan
	model    *model.Model
	accepted []statestore.Command
}

func (m *machine) openPlan() *draft {
	return &draft{plan: feasibility.NewPlan(m.store.View()), model: m.twin.Model}
}

// compareFeasible holds a match to the model's answer to placing the alloc, and returns the feasible nodes.
func (m *machine) compareFeasible(t *rapid.T, d *draft, alloc claims.Alloc) (feasible []volume.NodeID) {
	match := d.plan.Match(alloc)
	defer func() {
		if t.Failed() {
			tell(t, "matched after", d.model.Index(), alloc)
		}
	}()
	for _, node := range nodeIDs {
		placed, refused := d.model.Apply(statestore.Place{Alloc: alloc, Node: node})
		m.agree(t, "check on "+string(node), refused, match.Check(node))
		same(t, "fits", refused == 0, match.Fits(node))
		waits := slices.ContainsFunc(placed.Claims(), func(c claims.Claim) bool { return c.Alloc == alloc.ID && c.Phase == claims.Waiting })
		same(t, "would wait on "+string(node), refused == 0 && waits, match.WouldWait(node))
		if refused == 0 {
			feasible = append(feasible, node)
		}
	}
	slices.Sort(feasible)
	same(t, "feasible nodes", feasible, slices.Sorted(match.Nodes()))
	same(t, "explained as feasible", len(feasible), match.Explain().Feasible)
	return feasible
}

// workOnPlan adds to a plan that stays open while the store moves on, and sometimes commits it.
func (m *machine) workOnPlan(t *rapid.T) {
	if m.plan == nil {
		m.plan = m.openPlan()
	}
	d, view := m.plan, m.store.View()
	if allocs := d.model.Allocs(); len(allocs) > 0 && chance(t, 50) {
		stop := statestore.Stop{Alloc: pick(t, allocs).ID}
		m.addToPlan(t, stop, d.plan.Stop(stop.Alloc))
	}
	place := statestore.Place{Alloc: m.drawAlloc(t, view), Node: pick(t, nodeIDs)}
	if feasible := m.compareFeasible(t, d, place.Alloc); len(feasible) > 0 && !chance(t, 15) {
		place.Node = pick(t, feasible)
	}
	m.addToPlan(t, place, d.plan.Place(place.Alloc, place.Node))
	if len(d.accepted) > 0 && chance(t, 50) {
		same(t, "the plan's commands", d.accepted, d.plan.Commands())
		m.commit(t, given(d.plan.Commands()))
		m.plan = nil
		m.reached.add("event", "plan")
	}
}

func (m *machine) addToPlan(t *rapid.T, command statestore.Command, err error) {
	d := m.plan
	tell(t, "in the plan from", d.model.Index(), command)
	var refused model.Reasons
	d.model, refused = d.model.Apply(command)
	if m.agree(t, "the plan", refused, err); err == nil {
		d.accepted = append(d.accepted, command)
	}
}

func (m *machine) compareCandidates(t *rapid.T, spec volume.Spec) {
	defer func() {
		if t.Failed() {
			tell(t, "candidates after", m.twin.Index(), spec)
		}
	}()
	want, refused := m.twin.Candidates(spec)
	chosen, err := placement.Choose(m.store.View(), spec, nil)
	if m.agree(t, "choose", refused, err); err == nil {
		same(t, "chosen node", want[0].Node, chosen)
	}
	got, _ := placement.Candidates(m.store.View(), spec) // its error is Choose's
	byNode := func(a, b placement.Candidate) int { return cmp.Compare(a.Node, b.Node) }
	slices.SortFunc(want, byNode)
	slices.SortFunc(got, byNode)
	same(t, "candidates", want, got)
}

// submit has a Placer choose a node and ask a policy, and commits what it sends.
func (m *machine) submit(t *rapid.T) {
	spec, override := m.drawNewHostVolume(t), chance(t, 50)
	level := pick(t, []placement.Level{placement.Advisory, placement.SoftMandatory, placement.HardMandatory})
	tell(t, "submitted after", m.twin.Index(), spec)
	var sent []statestore.Command
	placer := placement.Placer{
		Store: m.store,
		Commit: func(_ context.Context, batch ...statestore.Command) (statestore.Result, error) {
			sent = batch
			_, err := m.store.Stage(batch...)
			return statestore.Result{}, err
		},
		Policy: func(context.Context, placement.Review) ([]placement.Finding, error) {
			return []placement.Finding{{Level: level, Message: "too small"}}, nil
		},
	}
	_, err := placer.Submit(t.Context(), placement.Submission{Action: placement.Create, Spec: spec, Override: override})
	node, refused := m.twin.Submit(spec, level, override)
	if m.agree(t, "the submission", refused, err); err == nil {
		spec.Node = node
		same(t, "the submission's commands", []statestore.Command{statestore.CreateVolume{Spec: spec}}, sent)
		m.commit(t, given(sent))
		m.reached.add("event", "submission")
	}
}
