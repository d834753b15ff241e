package storetest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestGeneratedValuesAreValid(t *testing.T) {
	for seed := range 200 {
		node := Node().Example(seed)
		must.NoError(t, node.Validate())
		must.NoError(t, Request(nil).Example(seed).Validate())
		must.NoError(t, Alloc(nil).Example(seed).Validate())
		for _, origin := range []volume.Origin{volume.Created, volume.Registered} {
			must.NoError(t, Volume(origin).Example(seed).ValidateFor(origin))
		}
	}
}

func TestMostAllocsCanBePlacedOnACluster(t *testing.T) {
	var allocs, placeable, choosy int
	for seed := range 100 {
		store := statestore.New()
		_, err := store.Apply(Cluster().Example(seed)...)
		must.NoError(t, err)
		for i := range 10 {
			alloc := Alloc(store.View()).Example(1000 + 10*seed + i)
			must.NoError(t, alloc.Validate())
			if len(alloc.Requests) > 0 {
				verdict := feasibility.NewPlan(store.View()).Match(alloc).Explain()
				allocs++
				placeable += oneIf(verdict.Feasible > 0)
				choosy += oneIf(verdict.Feasible > 0 && verdict.Feasible < verdict.Nodes)
			}
		}
	}
	t.Logf("of %d allocs with requests, %d fit some node, and %d of those not every node", allocs, placeable, choosy)
	test.Between(t, 65, 100*placeable/allocs, 95)
	test.Greater(t, 30, 100*choosy/allocs)
}

func TestHistoriesReachEveryCommandReasonPhaseStateAndStep(t *testing.T) {
	reached := map[string]int{}
	var commands, accepted int
	for seed := 0; seed < 60 || seed < 1000 && len(unreached(reached)) > 0; seed++ {
		store := statestore.New()
		for _, command := range Commands().Example(seed) {
			before := store.View()
			_, err := store.Apply(command)
			commands++
			if err != nil {
				reached[fmt.Sprintf("%T %s", command, volume.ReasonOf(err))]++
				reached["reason "+volume.ReasonOf(err).String()]++
				continue
			}
			accepted++
			reached[fmt.Sprintf("%T", command)]++
			if done, ok := command.(statestore.CompleteStep); ok {
				_, due := before.Step(done.Token)
				must.True(t, due)
				reached["step "+done.Token.Kind.String()]++
			}
			for _, node := range nodeIDs {
				for _, c := range store.View().ClaimsOnNode(node) {
					reached["phase "+c.Phase.String()]++
				}
			}
		}
		for v := range store.View().Volumes(statestore.Filter{}) {
			reached["state "+v.Status.State.String()]++
		}
	}
	t.Logf("%d of %d commands were accepted: %v", accepted, commands, reached)
	test.Between(t, 60, 100*accepted/commands, 90)

	test.SliceEmpty(t, unreached(reached))
}

// unreached lists what histories should reach, and have not.
func unreached(reached map[string]int) []string {
	var want []string
	for _, name := range []string{
		"PutNode", "SetNodeStatus", "RemoveNode", "FenceNode", "UnfenceNode", "CreateVolume", "RegisterVolume", "UpdateVolume",
		"SetTopology", "MoveVolume", "DeleteVolume", "DeregisterVolume", "Place", "Import", "Mount", "Stop", "Release", "Forget",
		"Pin", "Unpin", "UnpinJob", "Disown", "DisownJob", "DismissOrphan", "RecoverVolume", "Remount", "CompleteStep", "FailStep", "RetryStep",
		"PauseVolume", "ResumeVolume", "Retire", "GrowJob", "SetClock", "Cordon", "Uncordon", "SetQuota", "ReportPool", "RemovePool",
		"TakeSnapshot", "RegisterSnapshot", "UpdateSnapshot", "DeleteSnapshot", "DeregisterSnapshot",
	} {
		want = append(want, "statestore."+name)
	}
	for _, refusal := range []string{
		"PutNode stale", "UnfenceNode stale", "Place stale", "UpdateVolume stale", "SetTopology stale", "MoveVolume stale",
		"DeleteVolume stale", "DeregisterVolume stale", "RecoverVolume stale", "DismissOrphan stale",
		"MoveVolume exists", "DeregisterVolume volume-not-ready", "Pin pinned",
	} {
		want = append(want, "statestore."+refusal)
	}
	reasons := where(names("reason", volume.Invalid, volume.OverQuota), func(name string) bool {
		return name != "reason no-node" && name != "reason policy" // only package placement gives these
	})
	want = slices.Concat(want, reasons, names("phase", claims.Waiting, claims.Releasing),
		names("state", volume.Pending, volume.Deleting), names("step", claims.Create, claims.DeleteSnapshot))
	return where(want, func(name string) bool { return reached[name] == 0 })
}

func names[E ~uint8](label string, first, last E) (all []string) {
	for value := first; value <= last; value++ {
		all = append(all, fmt.Sprint(label, " ", value))
	}
	return all
}
