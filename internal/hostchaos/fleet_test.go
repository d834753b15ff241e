//go:build unix

package hostchaos

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-set/v3"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

// fleet is a store, its machines, and the host and operator who use them. One goroutine drives it all,
// and every choice comes from the dice.
type fleet struct {
	t       *testing.T
	dice    *rand.Rand
	history *history
	oracle  *oracle

	store     *statestore.Store
	machines  []*machine
	workloads []*workload
	pluginDir string
	plugins   []volume.PluginID

	// reclaimed holds the volumes that a retirement has given up, and disowned those that none can any more.
	reclaimed, disowned *set.Set[incarnation]

	faulty bool                     // messages can be lost, delayed and repeated
	late   []lateMessage            // those still on their way
	echoes map[string][]lateMessage // all that was ever sent about a volume, by its ID
	serial int                      // makes names that are used once
}

func newFleet(t *testing.T, seed uint64, root string) *fleet {
	h := &history{root: root, counts: map[event]int{}}
	chosen := scripts[seed%uint64(len(scripts))]
	f := &fleet{
		t: t, dice: rand.New(rand.NewPCG(seed, 0)), history: h, oracle: newOracle(t, h), store: statestore.New(),
		pluginDir: filepath.Join(root, "plugins"), plugins: []volume.PluginID{hostplugin.Mkdir, chosen.id},
		workloads: newWorkloads(), echoes: map[string][]lateMessage{},
		reclaimed: set.New[incarnation](0), disowned: set.New[incarnation](0),
	}
	t.Cleanup(f.close)
	chosen.install(t, f.pluginDir)
	for _, id := range []volume.NodeID{"n1", "n2", "n3"} {
		m := newMachine(t, id, filepath.Join(root, string(id)))
		f.machines = append(f.machines, m)
		f.startMachine(m)
	}
	return f
}

func (f *fleet) close() {
	if f.t.Failed() {
		f.t.Log(f.history)
	}
	for _, m := range f.machines {
		f.stopAgent(m)
	}
	must.NoError(f.t, f.store.Close())
}

func (f *fleet) view() *statestore.View { return f.store.View() }

func (f *fleet) machine(id volume.NodeID) *machine {
	return f.machines[slices.IndexFunc(f.machines, func(m *machine) bool { return m.id == id })]
}

func (f *fleet) volumesWhere(match func(statestore.VolumeInfo) bool) []statestore.VolumeInfo {
	return where(slices.Collect(f.view().Volumes(statestore.Filter{AllNamespaces: true})), match)
}

// restartStore replaces the store with one that has only its snapshot.
func (f *fleet) restartStore() {
	var snapshot bytes.Buffer
	must.NoError(f.t, f.view().Save(&snapshot))
	must.NoError(f.t, f.store.Close())
	f.store = statestore.New()
	must.NoError(f.t, f.store.Restore(&snapshot))
	f.history.note("the store restarts")
	f.history.count(storeRestarted)
}

func (f *fleet) nextSerial() int {
	f.serial++
	return f.serial
}

func (f *fleet) oneIn(n int) bool { return f.dice.IntN(n) == 0 }

// faultOneIn is like oneIn, but is false once the faults have stopped.
func (f *fleet) faultOneIn(n int) bool { return f.faulty && f.oneIn(n) }

func pick[T any](f *fleet, choices []T) T { return choices[f.dice.IntN(len(choices))] }

// withOneOf calls use with one of the choices, if there are any.
func withOneOf[T any](f *fleet, choices []T, use func(T)) {
	if len(choices) > 0 {
		use(pick(f, choices))
	}
}

func where[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}
