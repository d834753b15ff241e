package model_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/internal/model"
	"github.com/berth/berth/volume"
)

// What the generators name, with a node that they never do.
var (
	nodeIDs     = []volume.NodeID{"n1", "n2", "n3", "n10", "nowhere"}
	csiPlugins  = []volume.PluginID{"ebs", "nfs"}
	hostPlugins = []volume.PluginID{"mkdir", "lvm"}
	hostNames   = []string{"data", "cache", "data[0]", "data[1]"}
	namespaces  = []string{"default", "prod"}
	jobs        = []string{"web", "web2"}
)

// same takes empty and nil collections to be alike.
func same[T any](t *rapid.T, what string, want, got T) {
	if reflect.DeepEqual(want, got) {
		return
	}
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-model +store):\n%s", what, diff)
	}
}

// compareState compares every query of a view that needs no alloc or spec to ask with.
func compareState(t *rapid.T, want *model.Model, view *statestore.View) {
	same(t, "index", want.Index(), view.Index())
	same(t, "nodes", want.Nodes(), slices.Collect(view.Nodes()))
	same(t, "pins", want.Pins(), slices.Collect(view.Pins()))
	same(t, "orphans", want.Orphans(), slices.Collect(view.Orphans()))
	compareClaims(t, want, view)
	compareSteps(t, want, view)
	compareVolumes(t, want, view)
	compareAllocs(t, want, view)
	compareOwners(t, want, view)
	compareSnapshots(t, want, view)
	compareLimits(t, want, view)
	for _, plugin := range csiPlugins {
		same(t, "plugin totals", want.Plugin(plugin), view.Plugin(plugin))
	}
	for _, node := range nodeIDs {
		for _, plugin := range csiPlugins {
			same(t, "slots", want.Slots(node, plugin), view.Slots(node, plugin))
			same(t, fmt.Sprint(plugin, " needed on ", node), want.PluginNeeded(node, plugin), view.PluginNeeded(node, plugin))
		}
		for _, plugin := range hostPlugins {
			same(t, "bytes", want.Bytes(node, plugin), view.Bytes(node, plugin))
		}
	}
}

func compareVolumes(t *rapid.T, want *model.Model, view *statestore.View) {
	wanted := want.Volumes()
	got := slices.Collect(view.Volumes(statestore.Filter{AllNamespaces: true}))
	same(t, "number of volumes", len(wanted), len(got))
	for i := range wanted {
		blurMessage(wanted[i].Status.Message, &got[i].Status.Message)
		same(t, "volume "+got[i].Spec.ID, wanted[i], got[i])
	}
}

func compareSnapshots(t *rapid.T, want *model.Model, view *statestore.View) {
	wanted := want.Snapshots()
	got := slices.Collect(view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true}))
	same(t, "number of snapshots", len(wanted), len(got))
	for i := range wanted {
		blurMessage(wanted[i].Status.Message, &got[i].Status.Message)
		same(t, "snapshot "+got[i].Spec.ID, wanted[i], got[i])
	}
}

func compareLimits(t *rapid.T, want *model.Model, view *statestore.View) {
	same(t, "cordons", want.Cordons(), slices.Collect(view.Cordons()))
	same(t, "quotas", want.Quotas(), slices.Collect(view.Quotas()))
	if wanted, got := listPools(want.Pools()), listPools(slices.Collect(view.Pools())); !slices.Equal(wanted, got) {
		t.Fatalf("pools (-model +store):\n- %v\n+ %v", wanted, got)
	}
	for _, namespace := range namespaces {
		same(t, "consumption", want.Consumption(namespace), view.Consumption(namespace))
	}
}

// listPools spells pools out, in a fixed order.
func listPools(pools []statestore.PoolInfo) (list []string) {
	for _, pool := range pools {
		list = append(list, fmt.Sprintf("%+v", pool))
	}
	slices.Sort(list)
	return list
}

func compareOwners(t *rapid.T, want *model.Model, view *statestore.View) {
	for _, node := range nodeIDs {
		for _, name := range hostNames {
			ref := volume.Ref{Node: node, Name: name}
			got, _ := view.Owner(ref)
			same(t, "owner of a static volume", want.Owner(ref), got)
		}
	}
	byText := func(a, b volume.Ref) int { return cmp.Compare(a.String(), b.String()) }
	for _, namespace := range namespaces {
		for _, job := range jobs {
			wanted := want.OwnedByJob(namespace, job)
			slices.SortFunc(wanted, byText)
			same(t, "owned by a job", wanted, slices.SortedFunc(view.OwnedByJob(namespace, job), byText))
		}
	}
}

// blurMessage hides the wording that the rules leave to the store.
func blurMessage(want string, got *string) {
	part, ownWords := strings.CutPrefix(want, model.OwnWords)
	if want == model.AnyWords || ownWords && *got != "" && strings.Contains(*got, part) {
		*got = want
	}
}

func compareClaims(t *rapid.T, want *model.Model, view *statestore.View) {
	var all []claims.Claim
	for _, node := range nodeIDs {
		all = append(all, view.ClaimsOnNode(node)...)
	}
	slices.SortFunc(all, func(a, b claims.Claim) int { return cmp.Compare(a.Serial, b.Serial) })
	for v := range view.Volumes(statestore.Filter{AllNamespaces: true}) {
		key := v.Spec.Key()
		same(t, "claims on a volume", where(all, func(c claims.Claim) bool { return c.Volume.Key == key }), view.ClaimsOnVolume(key))
	}
	for alloc := range view.Allocs() {
		same(t, "claims of an alloc", where(all, func(c claims.Claim) bool { return c.Alloc == alloc.ID }), view.ClaimsOfAlloc(alloc.ID))
	}
	for i := range all {
		all[i].Serial = 0
	}
	same(t, "claims, oldest first", want.Claims(), all)
}

func compareSteps(t *rapid.T, want *model.Model, view *statestore.View) {
	wanted := want.Steps()
	got := slices.Collect(view.Steps())
	for _, node := range nodeIDs {
		same(t, "steps on a node", where(got, func(s claims.Step) bool { return s.Node == node }), slices.Collect(view.StepsOnNode(node)))
	}
	for _, step := range got {
		key := step.Token.Volume
		compareControllers(t, want, view, step)
		onVolume := where(got, func(s claims.Step) bool { return s.Token.Volume == key && s.Snapshot == nil })
		same(t, "steps on a volume", tokens(onVolume), tokens(slices.Collect(view.StepsOnVolume(key))))
	}
	slices.SortFunc(wanted, func(a, b claims.Step) int { return cmp.Compare(a.Token.Serial, b.Token.Serial) })
	same(t, "tokens, where 0 is a new one", tokens(wanted), tokens(got))
	for i := range wanted {
		blurMessage(wanted[i].Volume.Status.Message, &got[i].Volume.Status.Message)
		if wanted[i].Snapshot != nil {
			blurMessage(wanted[i].Snapshot.Status.Message, &got[i].Snapshot.Status.Message)
		}
		wanted[i].Volume.Spec.Preferred = distinctPlaces(wanted[i].Volume.Spec.Preferred)
		got[i].Volume.Spec.Preferred = distinctPlaces(got[i].Volume.Spec.Preferred)
		blurMessage(wanted[i].Failure.Message, &got[i].Failure.Message)
		same(t, "step "+wanted[i].String(), wanted[i], got[i])
	}
}

// distinctPlaces hides repeats and the case of keys, which mean nothing.
func distinctPlaces(places volume.Topology) (distinct volume.Topology) {
	for _, place := range places {
		folded := volume.Segments{}
		for key, value := range place {
			folded[strings.ToLower(key)] = value
		}
		if !slices.ContainsFunc(distinct, func(seen volume.Segments) bool { return maps.Equal(seen, folded) }) {
			distinct = append(distinct, folded)
		}
	}
	return distinct
}

func compareControllers(t *rapid.T, want *model.Model, view *statestore.View, step claims.Step) {
	wanted := want.Controllers(step.Token)
	got := slices.Collect(view.Controllers(step.Token))
	if step.Volume.Status.Home.Node != "" { // the rules put the nodes of one machine in no order
		slices.Sort(wanted)
		slices.Sort(got)
	}
	same(t, "controllers of "+step.String(), wanted, got)
}

func tokens(steps []claims.Step) (list []claims.Token) {
	for _, step := range steps {
		list = append(list, step.Token)
	}
	return list
}

func compareAllocs(t *rapid.T, want *model.Model, view *statestore.View) {
	allocs := want.Allocs()
	same(t, "allocs", allocs, slices.Collect(view.Allocs()))
	for _, alloc := range allocs {
		same(t, "can start", want.CanStart(alloc.ID), view.CanStart(alloc.ID))
		wanted := want.WaitsFor(alloc.ID)
		got := view.WaitsFor(alloc.ID)
		agree := func(w model.Wait, g claims.Wait) bool {
			return w.Request == g.Request && w.Reasons.Allows(g.Reason) && (w.Reasons != 0 || w.Step == g.Step)
		}
		if !slices.EqualFunc(wanted, got, agree) {
			t.Fatalf("%s waits for %+v in the model, and for %v in the store", alloc.ID, wanted, shown{got})
		}
	}
}

func where[T any](all []T, keep func(T) bool) (kept []T) {
	for _, each := range all {
		if keep(each) {
			kept = append(kept, each)
		}
	}
	return kept
}
