package transition_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// runAndExit has a replica of the job db make its disk, which is named after its group, and exit.
func runAndExit(s fixture.Store, group string, index int, template volume.Template) {
	request := fromTemplate(group, template)
	request.PerAlloc = true
	alloc := fixture.Alloc(volume.AllocID(request.SourceFor(index)), request)
	alloc.Job, alloc.Group, alloc.Index = "db", group, index
	s.Do(statestore.Place{Alloc: alloc, Node: "n1"})
	finish(s)
	s.Do(statestore.Release{Alloc: alloc.ID})
}

func TestRetireReclaimsOnlyWhatItNamesAndWasToldTo(t *testing.T) {
	s := withController(t, capable)
	for index := range 3 {
		runAndExit(s, "data", index, volume.Template{Reclaim: index != 1})
		runAndExit(s, "logs", index, volume.Template{Reclaim: true})
	}
	s.Do(statestore.Retire{Job: "d"}, statestore.Retire{Namespace: "other", Job: "db"})
	s.Steps()
	s.Do(statestore.Retire{Job: "db", Group: "data", FirstIndex: 1})
	must.Eq(t, []string{"delete data[2]"}, finish(s))
	s.Do(statestore.Retire{Job: "db"})
	s.Steps("delete data[0]", "delete logs[0]", "delete logs[1]", "delete logs[2]")
	must.EqOp(t, "db.data[1]", s.Volume("data[1]").Status.Owner.String())
}

func TestAVolumeIsNotReclaimedOnceItIsDisownedOrAnotherJobHasUsedIt(t *testing.T) {
	other := place("backup", "n1", fixture.UseCSI("data[0]", volume.SingleNodeWriter))
	for name, batch := range map[string][]statestore.Command{
		"disowned":     {statestore.Disown{Volume: volume.Ref{Key: fixture.Key("data[0]")}}},
		"job disowned": {statestore.DisownJob{Job: "db"}},
		"claimed":      {other, statestore.Release{Alloc: "backup"}},
		"imported":     {statestore.Import{Alloc: other.Alloc, Node: "n1"}, statestore.Release{Alloc: "backup"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := withController(t, capable)
			runAndExit(s, "data", 0, volume.Template{Reclaim: true})
			s.Do(batch...)
			must.False(t, s.Volume("data[0]").Status.Reclaim)
			s.Do(statestore.Retire{Job: "db"})
			s.Steps()
		})
	}
}

func TestRetireSparesAVolumeThatAnotherReplicaIsPinnedTo(t *testing.T) {
	s := withNodes(t)
	writer, reader := replica("a", 1), replica("b", 0)
	writer.Requests[0].Template = &volume.Template{Plugin: "mkdir", ID: "data", Reclaim: true}
	reader.Requests[0].ReadOnly = true
	reader.Requests[0].Access = volume.SingleNodeWriter
	s.Do(statestore.Place{Alloc: writer, Node: "n1"})
	s.Complete("create data on n1", claims.Outcome{Path: "/volumes/data"})
	s.Report("n1", "data", true)
	s.Do(statestore.Place{Alloc: reader, Node: "n1"}, statestore.Release{Alloc: "a"}, statestore.Release{Alloc: "b"})

	s.Do(statestore.Retire{Job: "db", FirstIndex: 1})
	must.Len(t, 1, slices.Collect(s.View().Pins()))
	s.Steps()
	s.Do(statestore.Retire{Job: "db"})
	s.Steps("delete data on n1")
}

func TestGrowJobPassesOverWhatIsLargeEnoughOrGoing(t *testing.T) {
	s := withController(t, capable)
	runAndExit(s, "data", 0, volume.Template{MinBytes: 10})
	runAndExit(s, "data", 1, volume.Template{MinBytes: 30})
	runAndExit(s, "data", 2, volume.Template{MinBytes: 10, Reclaim: true})
	runAndExit(s, "logs", 0, volume.Template{MinBytes: 10})
	s.Do(statestore.Retire{Job: "db", FirstIndex: 2}, statestore.GrowJob{Job: "db", Request: "other", MinBytes: 20})
	s.Do(statestore.GrowJob{Job: "db", Group: "data", Request: "r0", MinBytes: 20})
	must.Eq(t, []string{"delete data[2]", "expand data[0]"}, finish(s))
	must.EqOp(t, 20, s.Volume("data[0]").Status.Bytes)
	must.EqOp(t, 30, s.Volume("data[1]").Spec.MinBytes)
}

func TestGrowJobGrowsAllOrNone(t *testing.T) {
	s := withController(t, capable)
	runAndExit(s, "data", 0, volume.Template{MinBytes: 10})
	runAndExit(s, "data", 1, volume.Template{MinBytes: 10, MaxBytes: 15})
	growth := statestore.GrowJob{Job: "db", Request: "r0", MinBytes: 20}
	must.StrContains(t, s.Refuses(volume.NoCapacity, growth).Detail, "MaxBytes")

	growth.MaxBytes = 25
	s.Refuses(volume.OverQuota, statestore.SetQuota{Bytes: 39}, growth)
	s.Do(statestore.SetQuota{Bytes: 40}, growth)
	s.Steps("expand data[0]", "expand data[1]")
	must.Zero(t, s.Volume("data[0]").Spec.MaxBytes)
	must.EqOp(t, 25, s.Volume("data[1]").Spec.MaxBytes)
}

func TestBadJobCommandsNameTheirFields(t *testing.T) {
	s := withNodes(t)
	must.Eq(t, []string{"Job", "FirstIndex"}, badFields(t, s, statestore.Retire{FirstIndex: -1}))
	must.Eq(t, []string{"Job", "Request", "MinBytes"}, badFields(t, s, statestore.GrowJob{}))
	must.Eq(t, []string{"MaxBytes"}, badFields(t, s, statestore.GrowJob{Job: "db", Request: "r0", MinBytes: 2, MaxBytes: 1}))
}
