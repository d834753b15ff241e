//go:build unix

// Package hostchaos tests the store and package hostplugin together, through their public API, on
// real directories and with real plugins. Each seed runs a small fleet through late messages, kills,
// lost disks and operators' commands, while an oracle checks whose data each alloc starts on.
package hostchaos

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const (
	quickSeeds   = 60
	turnsPerSeed = 200
)

var seeds = flag.Int("seeds", quickSeeds, "how many seeds TestChaos runs")

// action is one thing that can happen in a turn, and how likely it is. It does nothing if the fleet
// offers it no subject.
type action struct {
	weight int
	run    func(*fleet)
}

var actions = []action{
	{22, (*fleet).replaceSomeAlloc},
	{22, (*fleet).performSomeSteps},
	{16, (*fleet).tendAllocs},
	{6, (*fleet).heartbeatOfSomeMachine},
	{12, (*fleet).startSomeMachine},
	{14, (*fleet).deliverSomeLateMessage},
	{8, (*fleet).echoSomeVolumesPast},

	{2, (*fleet).killSomeAgent},
	{2, (*fleet).cutPowerOfSomeMachine},
	{2, (*fleet).killSomeAgentInMidCall},
	{1, (*fleet).damageSomeRecord},
	{2, (*fleet).returnSomeDisk},
	{1, (*fleet).restartStore},

	{4, (*fleet).createSomeVolume},
	{1, (*fleet).growSomeVolume},
	{5, (*fleet).moveSomeVolume},
	{2, (*fleet).deleteSomeVolume},
	{3, (*fleet).deregisterSomeVolume},
	{4, (*fleet).resolveSomeOrphan},
	{6, (*fleet).recoverSomeVolume},
	{3, (*fleet).unpinSomeReplica},
	{2, (*fleet).disownSomeVolume},
	{3, (*fleet).retireSomeReplica},
}

func TestChaos(t *testing.T) {
	totals := map[event]int{}
	ran := 0
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			for what, count := range runSeed(t, uint64(seed)).counts {
				totals[what] += count
			}
			ran++
		})
	}
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		t.Logf("%8d %s", totals[what], what)
	}
	if ran < quickSeeds {
		return
	}
	for _, what := range expectedEvents {
		test.Positive(t, totals[what], test.Sprintf("no seed saw this: %s", what))
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(len(scripts)) {
		must.Eq(t, runSeed(t, seed).story(), runSeed(t, seed).story())
	}
}

func runSeed(t *testing.T, seed uint64) *history {
	f := newFleet(t, seed, scratchDir(t))
	var lots []action
	for _, a := range actions {
		lots = append(lots, slices.Repeat([]action{a}, a.weight)...)
	}
	f.faulty = true
	for range turnsPerSeed {
		pick(f, lots).run(f)
	}
	f.faulty = false
	f.settle()
	return f.history
}

// scratchDir returns a directory in memory if the system has a place for one, since the node syncs
// every record that it writes.
func scratchDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "hostchaos") //nolint:usetesting // t.TempDir is usually on a disk
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { must.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// settle stops the faults, and requires that ordinary repairs bring every replica back. None of them
// gives up data that a replica last wrote.
func (f *fleet) settle() {
	const rounds = 12
	f.history.note("the faults stop")
	for len(f.late) > 0 {
		f.deliverSomeLateMessage()
	}
	for _, m := range f.machines {
		f.returnDisk(m)
		f.startMachine(m)
	}
	for _, w := range f.workloads {
		w.wanted = "" // each must start once more, and so show what data it has
	}
	for range rounds {
		f.tendAllocs()
		for _, m := range f.machines {
			f.heartbeat(m)
		}
		f.recoverVolumes()
		f.resolveOrphans()
		f.performDueSteps()
		f.placeMissingAllocs()
		f.performDueSteps()
		f.tendAllocs()
		if len(f.unsettled()) == 0 {
			return
		}
		f.clearSpareVolumes()
		f.performDueSteps()
		f.createMissingVolumes()
	}
	f.t.Fatalf("the fleet does not settle: %q", f.unsettled())
}

// unsettled lists what keeps the fleet from being at rest.
func (f *fleet) unsettled() []string {
	var complaints []string
	for _, w := range f.workloads {
		if !f.oracle.isRunning(w.wanted) {
			complaints = append(complaints, fmt.Sprint(label(w.replica), " does not run ", f.view().WaitsFor(w.wanted)))
		}
	}
	for step := range f.view().Steps() {
		complaints = append(complaints, fmt.Sprint(step, " is due: ", step.Failure.Message))
	}
	for _, v := range f.volumesWhere(needsRecovery) {
		complaints = append(complaints, fmt.Sprint(v.Spec.Key(), " is ", v.Status.State, ": ", v.Status.Message))
	}
	return append(complaints, f.leaks()...)
}
