package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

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
		planned := s.fsm.store.View().Index()
		batch, err := g.batch(s.fsm.store)
		if err != nil {
			return api.Placed{}, g.Locate(err)
		}
		placed, err := s.commitGroup(r.Context(), g, batch)
		// The state allowed the plan, so a command of it may be refused only because the store has moved.
		var refused *statestore.CommandError
		lostRace := errors.As(err, &refused) && s.fsm.store.View().Index() != planned
		if !lostRace || r.Context().Err() != nil {
			return placed, err
		}
	}
}

func (s *server) commitGroup(ctx context.Context, g group, batch []statestore.Command) (api.Placed, error) {
	changes, err := g.job().foresee(s.fsm.store, batch)
	if err != nil {
		return api.Placed{}, err
	}
	err = g.requireReclaimIsMeant(changes)
	if err != nil {
		return api.Placed{}, err
	}
	effects, err := s.commitJudged(ctx, batch, changes, g.override)
	if err != nil {
		return api.Placed{}, err
	}
	view := s.fsm.store.View()
	effects.Warnings = slices.Concat(effects.Warnings, warnOfFreshStarts(changes), g.warnOfDrift(view))
	return api.Placed{Claims: describeAllocs(view, g.allocs(view)), Effects: effects}, nil
}

// batch returns the commands that bring the store to what the group asks for.
//
// Growth comes before the plan, so that a successor waits for a disk that can only grow offline. It comes
// again afterwards, for the volumes that the plan has only just given to the group's replicas.
func (g group) batch(store *statestore.Store) ([]statestore.Command, error) {
	growths := g.growths()
	first := append([]statestore.Command{g.retirement()}, growths...)
	staged, err := store.Stage(first...) // only to plan on: the log does the committing
	if err != nil {
		return nil, err
	}
	plan, err := g.plan(staged.View())
	if err != nil {
		return nil, err
	}
	return slices.Concat(first, plan, growths), nil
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
		case g.keeps(old) && !kept.Contains(old.Index):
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
		node, err := chooseNode(view, plan.Match(alloc), alloc.Replica(), load)
		if err != nil {
			return nil, err
		}
		err = plan.Place(alloc, node)
		if err != nil {
			return nil, err
		}
		load[node]++
	}
	return plan.Commands(), nil
}

// chooseNode takes the node with the fewest of the group's replicas. But a replica that was retired has no
// pin, so a node that offers it volumes that it still owns comes first.
func chooseNode(view *statestore.View, match *feasibility.Match, replica claims.Replica, load map[volume.NodeID]int) (volume.NodeID, error) {
	nodes := slices.Collect(match.Nodes())
	if len(nodes) == 0 {
		return "", fmt.Errorf("nothing was placed, because %s fits on no node: %w", replica, match.Explain())
	}
	owned := map[volume.NodeID]int{}
	for _, node := range nodes {
		for offer := range match.Offers(node) {
			owner, _ := view.Owner(offer.Volume)
			if owner == replica {
				owned[node]++
			}
		}
	}
	return slices.MinFunc(nodes, func(a, b volume.NodeID) int { return cmp.Or(owned[b]-owned[a], load[a]-load[b]) }), nil
}
