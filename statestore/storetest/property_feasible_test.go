package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var nodesAndAStranger = append(slices.Clone(nodeIDs), "stranger")

// draft is a plan, with the batch that it must amount to and a match as old as the plan.
type draft struct {
	plan  *feasibility.Plan
	batch []statestore.Command
	alloc claims.Alloc
	match *feasibility.Match
}

func newDraft(t *rapid.T, view *statestore.View, plan *feasibility.Plan, batch []statestore.Command) *draft {
	alloc := drawAnyAlloc(t, view)
	return &draft{plan, slices.Clone(batch), alloc, plan.Match(alloc)}
}

// drawAnyAlloc also draws allocs that are placed already, and invalid ones.
func drawAnyAlloc(t *rapid.T, view *statestore.View) claims.Alloc {
	if placed := slices.Collect(view.Allocs()); len(placed) > 0 && chance(t, 10) {
		return pick(t, placed)
	}
	alloc := Alloc(view).Draw(t, "alloc")
	if chance(t, 2) {
		alloc.Index = -1
	}
	return alloc
}

func (d *draft) stage(store *statestore.Store, more ...statestore.Command) (*statestore.Staged, error) {
	return store.Stage(slices.Concat(d.batch, more)...)
}

func TestFeasibleIfAndOnlyIfCommittable(t *testing.T) {
	forAllStates(t, 20, func(t *rapid.T, store *statestore.Store) {
		drafts := []*draft{newDraft(t, store.View(), feasibility.NewPlan(store.View()).Seed(anyUint64.Draw(t, "seed")), nil)}
		for range 6 {
			d := pick(t, drafts)
			staged, err := d.stage(store)
			must.NoError(t, err)
			if chance(t, 30) {
				d = newDraft(t, staged.View(), d.plan.Fork(), d.batch)
				drafts = append(drafts, d)
			}
			d.agrees(t, store, d.alloc, d.match)
			alloc := drawAnyAlloc(t, staged.View())
			feasible := d.agrees(t, store, alloc, d.plan.Match(alloc))
			if chance(t, 35) {
				stop := survey(staged.View()).stop(t).(statestore.Stop)
				d.record(t, store, stop, d.plan.Stop(stop.Alloc))
			} else {
				node := mostly(t, feasible, nodesAndAStranger)
				d.record(t, store, statestore.Place{Alloc: alloc.Normalized(), Node: node}, d.plan.Place(alloc, node))
			}
		}
		for _, d := range drafts {
			identical(t, "the commands", d.batch, d.plan.Commands())
			d.agrees(t, store, d.alloc, d.match)
		}
	})
}

// A scan works on pages of nodes, and on classes of like ones, which four nodes do not fill.
func TestFeasibleIfAndOnlyIfCommittableOnAWideFleet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := statestore.New()
		applyEach(store, Commands().Draw(t, "history"))
		kinds := rapid.SliceOfN(Node(), 1, 8).Draw(t, "kinds of node")
		var joining, leaving []statestore.Command
		for i := range 60 + below(t, 240) {
			node := pick(t, kinds)
			node.ID = volume.NodeID(fmt.Sprint("w", i))
			if joining = append(joining, statestore.PutNode{Node: node}); chance(t, 15) {
				leaving = append(leaving, oneOf[statestore.Command](t, statestore.RemoveNode{Node: node.ID}, statestore.FenceNode{Node: node.ID}))
			}
		}
		_, err := store.Apply(slices.Concat(joining, leaving)...)
		must.NoError(t, err)
		for range 3 {
			d := newDraft(t, store.View(), feasibility.NewPlan(store.View()).Seed(anyUint64.Draw(t, "seed")), nil)
			if feasible := d.agrees(t, store, d.alloc, d.match); len(feasible) > 0 {
				_, err := store.Apply(statestore.Place{Alloc: d.alloc, Node: pick(t, feasible)})
				must.NoError(t, err)
			}
		}
	})
}

// record checks that the plan took a command if and only if the store would.
func (d *draft) record(t *rapid.T, store *statestore.Store, command statestore.Command, planned error) {
	_, err := d.stage(store, command)
	identical(t, "the refusals", refusalIn(err), refusalIn(planned))
	if err == nil {
		d.batch = append(d.batch, command)
	}
}

func refusalIn(err error) (refusal *volume.Refusal) {
	if err != nil && !errors.As(err, &refusal) {
		return &volume.Refusal{Detail: "not a refusal: " + err.Error()}
	}
	return refusal
}

// agrees compares every answer of a match with a commit on each node, and returns the feasible ones.
func (d *draft) agrees(t *rapid.T, store *statestore.Store, alloc claims.Alloc, match *feasibility.Match) (feasible []volume.NodeID) {
	type cause struct {
		reason  volume.Reason
		request string
	}
	known, causes, refusals := 0, map[cause]int{}, map[volume.NodeID]*volume.Refusal{}
	nodes := slices.Clone(nodesAndAStranger)
	for node := range store.View().Nodes() {
		if !slices.Contains(nodesAndAStranger, node.ID) {
			nodes = append(nodes, node.ID)
		}
	}
	for _, node := range nodes {
		staged, err := d.stage(store, statestore.Place{Alloc: alloc, Node: node})
		refusal, waits := refusalIn(err), false
		if refusals[node] = refusal; err == nil {
			feasible = append(feasible, node)
			waits = len(where(staged.View().ClaimsOfAlloc(alloc.ID), holds)) < len(staged.View().ClaimsOfAlloc(alloc.ID))
		}
		if store.View().Node(node).Known {
			if known++; err != nil {
				causes[cause{refusal.Reason, refusal.Request}]++
			}
		}
		must.Eq(t, err == nil, match.Fits(node), must.Sprint("Fits ", node, ": ", err))
		must.Eq(t, waits, match.WouldWait(node), must.Sprint("WouldWait ", node))
		identical(t, "the refusals", refusal, refusalIn(match.Check(node)))
	}
	identical(t, "the nodes", slices.Sorted(slices.Values(feasible)), slices.Sorted(match.Nodes()))

	explanation, explained := match.Explain(), map[cause]int{}
	for _, c := range explanation.Causes {
		if known == 0 && c.Example.Reason == volume.Invalid {
			continue // an invalid alloc is explained even where there are no nodes
		}
		explained[cause{c.Example.Reason, c.Example.Request}] += c.Nodes
		if c.Example.Reason != volume.Invalid && c.Example.Reason != volume.AllocExists {
			identical(t, "the examples", refusals[c.Example.Node], c.Example)
		}
	}
	identical(t, "the causes", causes, explained)
	must.Eq(t, known, explanation.Nodes)
	must.Eq(t, len(feasible), explanation.Feasible)
	return feasible
}

func TestCandidateIfAndOnlyIfTheCreateCommits(t *testing.T) {
	forAllStates(t, 5, func(t *rapid.T, store *statestore.Store) {
		view := store.View()
		spec := volume.Spec{Kind: volume.Host, Namespace: drawNamespace(t), MinBytes: 2 * drawBytes(t)}
		survey(view).fillHost(t, &spec, volume.Created)
		spec.ID, spec.Node = "unused", maybe(t, 15, spec.Node)

		var want []placement.Candidate
		counts := map[volume.Reason]int{}
		for node := range view.Nodes() {
			if !node.Known || spec.Node != "" && spec.Node != node.ID {
				continue
			}
			there := spec
			there.Node = node.ID
			noQuota := statestore.SetQuota{Namespace: spec.Namespace} // candidates ignore quotas
			if _, err := store.Stage(noQuota, statestore.CreateVolume{Spec: there}); err != nil {
				counts[volume.ReasonOf(err)]++
				continue
			}
			held := view.List(statestore.Filter{AllNamespaces: true, Kind: volume.Host, Node: node.ID}, volume.Key{}, 0)
			want = append(want, placement.Candidate{Node: node.ID, FreeBytes: view.Bytes(node.ID, spec.Plugin).Free, Volumes: len(held.Volumes)})
		}
		got, err := placement.Candidates(view, spec)
		must.NoError(t, err)
		slices.SortFunc(got, func(a, b placement.Candidate) int { return cmp.Compare(a.Node, b.Node) })
		identical(t, "the candidates", want, got)

		chosen, err := placement.Choose(view, spec, nil)
		if none := new(placement.NoNodeError); len(want) == 0 {
			must.True(t, errors.As(err, &none))
			must.True(t, spec.Node != "" || len(counts) == len(none.Counts))
			for reason, count := range counts {
				must.Eq(t, count, none.Counts[reason])
			}
			return
		}
		best := slices.MinFunc(want, func(a, b placement.Candidate) int {
			return cmp.Or(cmp.Compare(b.FreeBytes, a.FreeBytes), cmp.Compare(a.Volumes, b.Volumes))
		})
		must.Eq(t, best.Node, chosen)
	})
}
