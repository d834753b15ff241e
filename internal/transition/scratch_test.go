package transition_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func scratchDirectory(id string) volume.Request {
	return volume.Request{Kind: volume.Host, Scratch: true, Template: &volume.Template{Plugin: "mkdir", ID: id}}
}

func scratchDisk(id string) volume.Request {
	request := fromTemplate("", volume.Template{ID: id})
	request.Scratch = true
	return request
}

func TestEachAllocGetsAScratchVolumeOfItsOwn(t *testing.T) {
	s := withController(t, capable)
	s.Do(place("a", "n1", scratchDirectory(""), scratchDisk("")), place("b", "n1", scratchDirectory(""), scratchDisk("")))
	must.EqOp(t, 4, s.View().Consumption("").Volumes)

	s.Do(statestore.Release{Alloc: "a"})
	finish(s)
	must.EqOp(t, 2, s.View().Consumption("").Volumes)
}

func TestAScratchRequestNeverTakesAVolumeThatExists(t *testing.T) {
	s := withDisk(t)
	s.CreateHost(fixture.Host("dir", "n1", 0))
	s.Refuses(volume.Exists, place("a", "n1", scratchDisk("db")))
	s.Refuses(volume.Exists, place("a", "n1", scratchDirectory("dir")))
	s.Refuses(volume.Exists, place("a", "n2", scratchDirectory("dir")))
}

func TestAScratchDiskThatIsStillBeingMadeIsDeletedOnceItExists(t *testing.T) {
	s := withController(t, capable)
	s.Do(place("a", "n1", scratchDisk("tmp")), statestore.Stop{Alloc: "a"})
	must.Eq(t, []string{"create tmp", "delete tmp"}, finish(s))
}

func TestAnImportMarksItsScratchVolumeAgain(t *testing.T) {
	s := withController(t, capable)
	placed := place("a", "n1", scratchDisk("tmp"))
	imported := statestore.Import{Alloc: placed.Alloc, Node: "n1"}
	s.Refuses(volume.VolumeMissing, imported)
	s.Do(placed)
	finish(s)
	s.Do(statestore.Forget{Alloc: "a"}, imported, statestore.Release{Alloc: "a"})
	s.Steps("delete tmp")
}

func TestAnImportSparesAScratchVolumeThatAnotherReplicaHasTakenOver(t *testing.T) {
	s := withNodes(t)
	placed := place("a", "n1", scratchDirectory("data"))
	s.Do(placed)
	s.Complete("create data on n1", claims.Outcome{Path: "/volumes/data"})
	s.Report("n1", "data", true)
	takeOver := claims.Pin{Replica: replica("b", 0).Replica(), Request: "r0", Volume: volume.Ref{Key: fixture.Key("data")}}
	s.Do(statestore.Forget{Alloc: "a"}, statestore.Pin{Pin: takeOver})

	s.Do(statestore.Import{Alloc: placed.Alloc, Node: "n1"}, statestore.Release{Alloc: "a"})
	s.Steps()
}

func TestBadScratchAndReclaimRequestsNameTheirFields(t *testing.T) {
	s := withNodes(t)
	bare, perAlloc := volume.Request{Kind: volume.Host, Scratch: true}, scratchDirectory("")
	perAlloc.PerAlloc = true
	shared := fromTemplate("db", volume.Template{Reclaim: true})
	must.Eq(t, []string{"Requests[0].Scratch", "Requests[1].Scratch", "Requests[2].Template.Reclaim"},
		badFields(t, s, place("a", "n1", bare, perAlloc, shared)))
}

func TestAScratchDirectoryIsNotMadeOverAnOrphan(t *testing.T) {
	s := withNodes(t)
	report(s, "tmp", fingerprint.HostVolume{ID: "tmp", Path: "/volumes/tmp", Incarnation: 7})
	alloc := fixture.Alloc("a", scratchDirectory("tmp"))
	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, alloc))
	must.StrContains(t, s.Refuses(volume.NameTaken, statestore.Place{Alloc: alloc, Node: "n1"}).Detail, "choose another ID")
}

func TestNoOtherRequestOfItsAllocTakesAScratchVolume(t *testing.T) {
	s := withController(t, capable)
	for _, requests := range [][]volume.Request{
		{scratchDirectory("tmp"), fixture.UseHost("tmp")},
		{scratchDisk("tmp"), fixture.UseCSI("tmp", volume.SingleNodeWriter)},
	} {
		must.StrContains(t, s.Refuses(volume.Paused, place("a", "n1", requests...)).Detail, "scratch volume of request r0")
	}
}

func TestAnImportMarksAVolumeWithNoOwnerOnlyIfItsIDWasDerived(t *testing.T) {
	s := withDisk(t)
	alloc := fixture.Alloc("a", scratchDisk("db"), scratchDisk(""))
	derived := alloc.SourceOf(&alloc.Requests[1])
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI(derived, volume.SingleNodeWriter)})
	s.Do(statestore.Import{Alloc: alloc, Node: "n1"}, statestore.Release{Alloc: "a"})
	s.Steps("delete " + derived)
}
