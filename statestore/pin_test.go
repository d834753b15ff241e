package statestore_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func pin(namespace, job string, index int, to volume.Ref) statestore.Pin {
	replica := claims.Replica{Namespace: namespace, Job: job, Group: "g", Index: index}
	return statestore.Pin{Pin: claims.Pin{Replica: replica, Request: "r0", Volume: to}}
}

func TestAPinMadeByHandReplacesTheOld(t *testing.T) {
	s, request := withDisk(t), fixture.UseHost("data")
	request.Sticky = true
	s.CreateHost(fixture.Host("data", "n1", 0))
	s.Report("n2", "data", false)
	dynamic, static := volume.Ref{Key: volume.Key{ID: "data"}}, volume.Ref{Node: "n2", Name: "data"}

	s.Do(pin("", "a", 0, dynamic))
	s.Refuses(volume.Pinned, statestore.Place{Alloc: fixture.Alloc("a", request), Node: "n2"})
	s.Refuses(volume.Pinned, statestore.Import{Alloc: fixture.Alloc("b", request), Node: "n1"})
	s.Refuses(volume.Pinned, statestore.DeleteVolume{Volume: dynamic.Key})
	s.Do(pin("", "a", 0, static), statestore.Place{Alloc: fixture.Alloc("a", request), Node: "n2"}, statestore.DeleteVolume{Volume: dynamic.Key})
	must.EqOp(t, "/volumes/data", s.View().ClaimsOfAlloc("a")[0].Path)

	s.Refuses(volume.VolumeNotReady, pin("", "a", 0, dynamic))
	s.Refuses(volume.Invalid, pin("other", "a", 0, dynamic))
	s.Refuses(volume.Invalid, pin("", "a", 0, volume.Ref{Key: fixture.Key("db")}))
	s.Refuses(volume.NotFound, pin("", "a", 0, volume.Ref{Node: "n2", Name: "logs"}))
	s.Refuses(volume.NodeUnknown, pin("", "a", 0, volume.Ref{Node: "n9", Name: "data"}))
}

func TestUnpinningIsExact(t *testing.T) {
	s := withDisk(t)
	static := func(name string) volume.Ref {
		s.Report("n1", name, false)
		return volume.Ref{Node: "n1", Name: name}
	}
	all := []statestore.Pin{
		pin("default", "db", 1, static("a")), pin("default", "db", 16, static("b")),
		pin("default", "db2", 1, static("c")), pin("other", "db", 1, static("d")),
	}
	var want []claims.Pin
	for _, command := range all {
		s.Do(command)
		want = append(want, command.Pin)
	}
	must.Eq(t, want[:2], slices.Collect(s.View().PinsOfJob("", "db")))
	must.SliceEmpty(t, slices.Collect(s.View().PinsOfJob("", "")))
	s.Do(statestore.Unpin{Replica: want[0].Replica})
	must.Eq(t, want[1:], slices.Collect(s.View().Pins()))
	s.Do(statestore.UnpinJob{Job: "db"}, statestore.UnpinJob{})
	must.Eq(t, want[2:], slices.Collect(s.View().Pins()))
}
