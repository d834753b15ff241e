package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

const maxReplicas = 1000

// group is a request for replicas that has passed validation.
type group struct {
	specfile.Group
	first    claims.Replica // replica 0
	override bool
}

// placeGroup brings a group to the replicas asked for, all or nothing. Other groups are planned at
// the same time with no lock: the store checks each plan again, and the loser of a race plans again.
func (s *server) placeGroup(r *request) (api.Placed, error) {
	g, err := readGroup(r)
	if err != nil {
		return api.Placed{}, err
	}
	// Two plans for one group need not conflict over any volume, and would then both be placed.
	unlock, err := s.groups.Lock(r.Context(), g.first)
	if err != nil {
		return api.Placed{}, err
	}
	defer unlock()
	err = s.awaitEarlierCommits(r.Context()) // the lock's last holder may have left one in doubt
	if err != nil {
		return api.Placed{}, err
	}
	for {
		view := s.fsm.store.View()
		batch, err := g.plan(view)
		if err != nil {
			return api.Placed{}, g.Locate(err)
		}
		warnings, err := s.commitJudged(r.Context(), batch, g.override)
		// The view allowed the plan, so a command of it is refused only if the store has moved.
		var refused *statestore.CommandError
		lostRace := errors.As(err, &refused) && s.fsm.store.View().Index() != view.Index()
		if !lostRace {
			view = s.fsm.store.View()
			return api.Placed{Claims: describeAllocs(view, g.allocs(view)), Warnings: warnings}, err
		}
	}
}

func readGroup(r *request) (g group, err error) {
	var namespace string
	name := bodyName
	err = r.parameters(setters{"file": text(&name), "namespace": text(&namespace), "policy-override": boolean(&g.override)})
	if err != nil {
		return g, err
	}
	g.Group, err = specfile.ReadGroup(name, bytes.NewReader(r.body))
	if err != nil {
		return g, err
	}
	if g.Replicas > maxReplicas {
		return g, g.Locate(invalid("Replicas", fmt.Sprintf("is over %d", maxReplicas)))
	}
	g.first = claims.Replica{Namespace: cmp.Or(g.Namespace, namespace), Job: g.Job, Group: cmp.Or(g.Group.Group, "main")}.Normalized()
	return g, cmp.Or(g.first.Validate(), requireOneNamespace(g.first.Namespace))
}

func (g group) allocs(view *statestore.View) []claims.Alloc {
	ofJob := selector{namespace: g.first.Namespace, job: g.first.Job}.allocs(view)
	return slices.DeleteFunc(ofJob, func(a claims.Alloc) bool { return a.Group != g.first.Group })
}

func (g group) replica(id volume.AllocID, index int) claims.Alloc {
	return claims.Alloc{ID: id, Namespace: g.first.Namespace, Job: g.first.Job, Group: g.first.Group, Index: index, Requests: g.Requests}
}

// plan keeps the replicas that are as asked, stops the rest, and places those that are missing. A
// successor is admitted at once, and waits until its predecessor has been released.
func (g group) plan(view *statestore.View) ([]statestore.Command, error) {
	plan := feasibility.NewPlan(view).Mounting()
	kept := set.New[int](g.Replicas)
	load := map[volume.NodeID]int{}
	for _, old := range g.allocs(view) {
		claim := view.ClaimsOfAlloc(old.ID)[0]
		switch {
		case !claim.Phase.Live():
		case old.Index < g.Replicas && !kept.Contains(old.Index) && old.Equal(g.replica(old.ID, old.Index)):
			kept.Insert(old.Index)
			load[claim.Node]++
		default:
			err := plan.Stop(old.ID)
			if err != nil {
				return nil, err
			}
		}
	}
	for index := range g.Replicas {
		if kept.Contains(index) {
			continue
		}
		alloc := g.replica(volume.AllocID(api.NewID()), index)
		match := plan.Match(alloc)
		nodes := slices.Collect(match.Nodes())
		if len(nodes) == 0 {
			return nil, fmt.Errorf("nothing was placed, because %s fits on no node: %w", alloc.Replica(), match.Explain())
		}
		node := slices.MinFunc(nodes, func(a, b volume.NodeID) int { return load[a] - load[b] })
		err := plan.Place(alloc, node)
		if err != nil {
			return nil, err
		}
		load[node]++
	}
	return plan.Commands(), nil
}
