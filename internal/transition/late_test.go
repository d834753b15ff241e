package transition_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func withNodes(t *testing.T) fixture.Store {
	return fixture.NewStore(t, fixture.Node("n1", "a"), fixture.Node("n2", "b"))
}

func place(id volume.AllocID, node volume.NodeID, requests ...volume.Request) statestore.Place {
	return statestore.Place{Alloc: fixture.Alloc(id, requests...), Node: node}
}

func TestOnlyTheLatestEndingsAreRemembered(t *testing.T) {
	s := withNodes(t)
	s.Report("n1", "data", false)
	var cycles []statestore.Command
	for i := range check.MaxEnded + 1 {
		id := volume.AllocID(strconv.Itoa(i))
		cycles = append(cycles, place(id, "n1", fixture.UseHost("data")), statestore.Release{Alloc: id})
	}
	for batch := range slices.Chunk(cycles, 1000) {
		_, err := s.Apply(batch...)
		must.NoError(t, err)
	}
	must.False(t, s.View().Ended("0"))
	must.True(t, s.View().Ended("1"))

	_, err := feasibility.Wait(t.Context(), s.Store, fixture.Alloc("1", fixture.UseHost("absent")))
	must.ErrorIs(t, err, volume.Stale)
}

func TestACommandForAnEarlierIncarnationIsStale(t *testing.T) {
	s := withNodes(t)
	disk, dir := fixture.CSI("db", volume.SingleNodeWriter), fixture.Host("dir", "n1", 0)
	add := []statestore.Command{statestore.RegisterVolume{Spec: disk}, statestore.CreateVolume{Spec: dir}}
	s.Do(add...)
	oldDisk, oldDir := s.Volume("db").Status.Incarnation, s.Volume("dir").Status.Incarnation
	s.Do(statestore.DeregisterVolume{Volume: disk.Key(), Incarnation: oldDisk}, statestore.DeregisterVolume{Volume: dir.Key()})
	s.Do(add...)

	for _, late := range []statestore.Command{
		statestore.UpdateVolume{Spec: disk, Incarnation: oldDisk},
		statestore.SetTopology{Volume: disk.Key(), Incarnation: oldDisk},
		statestore.DeregisterVolume{Volume: disk.Key(), Incarnation: oldDisk},
		statestore.MoveVolume{Volume: dir.Key(), Node: "n2", Path: "/copy", Incarnation: oldDir},
		statestore.DeleteVolume{Volume: dir.Key(), Incarnation: oldDir},
		statestore.RecoverVolume{Volume: dir.Key(), Incarnation: oldDir},
		statestore.Disown{Volume: volume.Ref{Key: dir.Key()}, Incarnation: oldDir},
		statestore.Pin{Pin: claims.Pin{Replica: claims.Replica{Job: "db"}, Request: "r0", Volume: volume.Ref{Key: dir.Key()}}, Incarnation: oldDir},
		statestore.PauseVolume{Volume: dir.Key(), Incarnation: oldDir},
		statestore.ResumeVolume{Volume: dir.Key(), Incarnation: oldDir},
		statestore.DeleteVolume{Volume: dir.Key(), Incarnation: oldDir, WhenIdle: true},
	} {
		s.Refuses(volume.Stale, late)
	}
}

func TestARepeatedMoveDoesNotGoBackToAnOldCopy(t *testing.T) {
	s := withNodes(t)
	s.CreateHost(fixture.Host("dir", "n1", 100))
	first := statestore.MoveVolume{Volume: fixture.Key("dir"), Node: "n1", Path: "/second-disk", Number: 1}
	s.Do(first, first)
	must.EqOp(t, "/second-disk", s.Steps("adopt dir on n1")[0].Volume.Status.Path)
	s.Do(statestore.MoveVolume{Volume: fixture.Key("dir"), Node: "n2", Path: "/copy", Number: 2})
	s.Refuses(volume.Stale, first)
}

func TestALateUnfenceLiftsNoLaterFence(t *testing.T) {
	s := withNodes(t)
	var first uint64
	unfence := statestore.UnfenceNode{Node: "n1", Epoch: &first}
	s.Do(statestore.FenceNode{Node: "n1"}, unfence, statestore.FenceNode{Node: "n1", Epoch: 1})
	s.Refuses(volume.Stale, unfence)
}

func TestAFingerprintFromAnEarlierBootIsStale(t *testing.T) {
	s := withNodes(t)
	boot := func(id string) statestore.Command {
		return statestore.PutNode{Node: fingerprint.Node{ID: "n1", BootID: id}}
	}
	s.Do(boot("a"), boot("b"), boot(""), boot("b"), boot(""), boot("c"))
	s.Refuses(volume.Stale, boot("a"))
	s.Refuses(volume.Stale, boot("b"))
	s.Do(statestore.RemoveNode{Node: "n1"}, boot("b"))
}
