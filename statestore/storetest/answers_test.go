package storetest

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// forAll checks a property on each backend.
func forAll(t *testing.T, property func(*rapid.T, statestore.Backend)) {
	onEachBackend(t, func(t *testing.T, empty statestore.Backend) {
		rapid.Check(t, func(t *rapid.T) { property(t, empty) })
	})
}

// forAllStates checks a property at the end of generated histories, and at every so many commands.
func forAllStates(t *testing.T, every int, property func(*rapid.T, *statestore.Store)) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		store := statestore.NewOn(empty)
		for part := range slices.Chunk(Commands().Draw(t, "history"), every) {
			applyEach(store, part)
			property(t, store)
		}
	})
}

func applyEach(store *statestore.Store, commands []statestore.Command) {
	for _, command := range commands {
		_, _ = store.Apply(command) // a history has refusals in it
	}
}

// drawBatch draws commands that are accepted together.
func drawBatch(t *rapid.T, store *statestore.Store, tries int) (batch []statestore.Command, after *statestore.View) {
	after = store.View()
	for range tries {
		longer := append(slices.Clone(batch), Command(after).Draw(t, "command"))
		if staged, err := store.Stage(longer...); err == nil {
			batch, after = longer, staged.View()
		}
	}
	return batch, after
}

func save(t must.T, view *statestore.View) []byte {
	var snapshot bytes.Buffer
	must.NoError(t, view.Save(&snapshot))
	return snapshot.Bytes()
}

// answers asks a view every query that it has, and where some allocs fit. The labels say which differs.
func answers(view *statestore.View, probes ...claims.Alloc) map[string][]any {
	f := gather(view)
	all := map[string][]any{
		"index": {f.index}, "nodes": {f.nodes}, "volumes": {f.volumes}, "allocs": {f.allocs}, "claims": {f.claims, f.onNode, f.onVolume},
		"pins": {f.pins}, "steps": {f.steps, f.stepsOn, f.controllers}, "orphans": {f.orphans}, "plugins": {f.totals, f.plugins}, "starts": {f.canStart, f.waits},
		"owners": {f.owners, f.ownedBy}, "attachments": {f.attachments}, "endings": {f.ended}, "dismissals": {f.dismissals},
		"snapshots": {f.snapshots}, "totals": {f.dashboard, f.consumed, f.consumedBy},
		"limits": {f.pools, slices.Collect(view.Cordons()), slices.Collect(view.Quotas())},
	}
	add := func(label string, values ...any) { all[label] = append(all[label], values...) }
	filters := []statestore.Filter{{}, {Namespace: "prod"}, {Kind: volume.Host}, {Pool: "fast"}, {Plugin: "ebs"}, {State: volume.Ready}, {Prefix: "db"}, {Prefix: "h1"}}
	for _, id := range nodeIDs {
		add("nodes", view.Node(id))
		filters = append(filters, statestore.Filter{Node: id, AllNamespaces: true})
	}
	for _, filter := range filters {
		first := view.List(filter, volume.Key{}, 2)
		found, err := view.Search(filter)
		add("lists", first, view.List(filter, first.Next, 0), found, err)
	}
	for _, id := range allocIDs {
		alloc, found := view.Alloc(id)
		add("allocs", alloc, found, view.Ended(id))
	}
	for _, step := range f.steps {
		again, due := view.Step(step.Token)
		add("steps", again, due, slices.Collect(view.StepsAfter(step.Token.Serial)))
	}
	for _, job := range jobs {
		add("pins", slices.Collect(view.PinsOfJob("", job)))
	}
	for _, plugin := range csiPlugins {
		add("plugins", view.Plugin(plugin))
	}
	for _, alloc := range probes {
		match := feasibility.NewPlan(view).Match(alloc)
		add("matches", slices.Collect(match.Nodes()), match.Explain(), match.Check(nodeIDs[0]))
	}
	return all
}

func drawProbes(t *rapid.T, view *statestore.View) []claims.Alloc {
	return rapid.SliceOfN(Alloc(view), 3, 3).Draw(t, "probes")
}

func sameAnswers(t must.T, want, got map[string][]any) {
	t.Helper()
	for label := range want {
		identical(t, label, want[label], got[label])
	}
}

// identical is stricter than must.Eq, which would use the Equal methods that overlook defaults.
func identical[T any](t must.T, label string, want, got T) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("%s differ:\nwant %+v\n got %+v", label, want, got)
	}
}
