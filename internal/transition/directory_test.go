package transition_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func report(s fixture.Store, name string, report fingerprint.HostVolume) {
	s.Edit("n1", func(node *fingerprint.Node) {
		if node.HostVolumes == nil {
			node.HostVolumes = map[string]fingerprint.HostVolume{}
		}
		node.HostVolumes[name] = report
	})
}

func registerAt(id, path string) statestore.Command {
	return statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: id, Name: id, Node: "n1", Path: path}}
}

func soleWriter(name string) volume.Request {
	return volume.Request{Kind: volume.Host, Source: name, Access: volume.SingleNodeSingleWriter}
}

func TestDirectoriesDoNotNest(t *testing.T) {
	s := withNodes(t)
	report(s, "static", fingerprint.HostVolume{Path: "/srv/static"})
	s.Do(registerAt("first", "/srv/a"))
	for _, path := range []string{"/srv/a/", "/srv//b/../a", "/srv/a/sub", "/srv", "/", "/srv/static/."} {
		s.Refuses(volume.Exists, registerAt("second", path))
	}
	s.Do(registerAt("sibling", "/srv/ab"), registerAt("beneath-a-static", "/srv/static/sub"))
}

func TestARefusalNamesNoVolumeOfAnotherNamespace(t *testing.T) {
	s := withNodes(t)
	s.Do(statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, Namespace: "x", ID: "payroll", Name: "p", Node: "n1", Path: "/a"}})
	refusal := s.Refuses(volume.Exists, registerAt("mine", "/a/b"))
	must.StrNotContains(t, refusal.Error(), "payroll")
}

func TestAPluginThatAnswersWithAnothersPathHasFailed(t *testing.T) {
	s := withNodes(t)
	s.CreateHost(fixture.Host("first", "n1", 0))
	s.Do(statestore.CreateVolume{Spec: fixture.Host("second", "n1", 0)})
	report(s, "second", fingerprint.HostVolume{ID: "second", Path: "/volumes/first/sub"})
	must.EqOp(t, volume.Pending, s.Volume("second").Status.State)
	must.EqOp(t, volume.Ready, s.Volume("first").Status.State)

	s.Complete("create second on n1", claims.Outcome{Path: "/volumes/first/sub"})
	must.EqOp(t, volume.Failed, s.Volume("second").Status.State)
	s.Do(statestore.DeleteVolume{Volume: fixture.Key("second")})
	s.Steps()
}

func TestAStaticVolumeAtADynamicOnesPathIsReadOnly(t *testing.T) {
	s := withNodes(t)
	s.CreateHost(fixture.Host("db", "n1", 0))
	report(s, "backup", fingerprint.HostVolume{Path: "/volumes/db/"})
	s.Refuses(volume.ReadOnly, place("a", "n1", fixture.UseHost("backup")))
	s.Do(place("a", "n1", volume.Request{Kind: volume.Host, Source: "backup", ReadOnly: true}), place("b", "n1", fixture.UseHost("db")))
}

func TestStaticVolumesOnOnePathGetNoSecondWriter(t *testing.T) {
	s := withNodes(t)
	report(s, "data", fingerprint.HostVolume{Path: "/srv"})
	s.Do(place("a", "n1", soleWriter("data")))
	s.Edit("n1", func(node *fingerprint.Node) {
		node.HostVolumes = map[string]fingerprint.HostVolume{"renamed": {Path: "/srv"}}
	})
	s.Refuses(volume.ReadOnly, place("b", "n1", fixture.UseHost("renamed")))
	s.Refuses(volume.Exists, registerAt("dynamic", "/srv"))

	s.Do(statestore.Release{Alloc: "a"})
	report(s, "alias", fingerprint.HostVolume{Path: "/srv"})
	s.Refuses(volume.NoCapability, place("b", "n1", soleWriter("renamed")))
	s.Do(place("b", "n1", fixture.UseHost("renamed")))
}

func TestTheReportOfAnEarlierIncarnationIsAnOrphan(t *testing.T) {
	s := withNodes(t)
	s.Do(statestore.CreateVolume{Spec: fixture.Host("db", "n1", 0)})
	report(s, "db", fingerprint.HostVolume{ID: "db", Path: "/db", Incarnation: s.Volume("db").Status.Incarnation})
	s.Do(statestore.DeregisterVolume{Volume: fixture.Key("db")}, statestore.CreateVolume{Spec: fixture.Host("db", "n1", 0)})
	must.EqOp(t, volume.Pending, s.Volume("db").Status.State)
	must.Len(t, 1, slices.Collect(s.View().Orphans()))
}

func TestLostDataStartsNothingUntilTheLossIsAccepted(t *testing.T) {
	s, key := withNodes(t), fixture.Key("db")
	s.CreateHost(fixture.Host("db", "n1", 0))
	s.Do(place("a", "n1", fixture.UseHost("db")))
	report(s, "db", fingerprint.HostVolume{ID: "db", Problem: "its disk is missing"})
	must.False(t, s.View().CanStart("a"))
	must.StrContains(t, s.Volume("db").Status.Message, "its disk is missing")

	accept := statestore.RecoverVolume{Volume: key, Incarnation: s.Volume("db").Status.Incarnation, AcceptLoss: true}
	s.Refuses(volume.InUse, accept)
	s.Do(statestore.Release{Alloc: "a"}, accept)
	must.True(t, s.Complete("adopt db on n1", claims.Outcome{}).AcceptLoss)
	s.Refuses(volume.Stale, accept)
}

func TestAClaimedVolumeWhoseRecordWasLostCanBeRecovered(t *testing.T) {
	s := withNodes(t)
	s.CreateHost(fixture.Host("db", "n1", 0))
	s.Do(place("a", "n1", fixture.UseHost("db")))
	s.Edit("n1", func(node *fingerprint.Node) {
		node.HostVolumes = map[string]fingerprint.HostVolume{"?": {ID: "db", Problem: "bad record"}}
	})
	must.StrContains(t, s.Volume("db").Status.Message, "bad record")

	s.Do(statestore.RecoverVolume{Volume: fixture.Key("db")})
	must.False(t, s.Complete("adopt db on n1", claims.Outcome{}).Volume.Status.Adopted)
	node := fixture.Node("n1", "a")
	node.HostVolumes["db"] = fingerprint.HostVolume{ID: "db", Path: "/volumes/db"}
	must.Eq(t, []volume.AllocID{"a"}, s.Do(statestore.PutNode{Node: node}).Startable)
}

func TestAVolumeThatItsNodeHasIdentifiedAndThenLostStartsNothing(t *testing.T) {
	s := withNodes(t)
	s.Do(statestore.CreateVolume{Spec: fixture.Host("db", "n1", 0)})
	report(s, "db", fingerprint.HostVolume{ID: "db", Path: "/db", Incarnation: s.Volume("db").Status.Incarnation})
	s.Do(place("a", "n1", fixture.UseHost("db")), statestore.MoveVolume{Volume: fixture.Key("db"), Node: "n1", Path: "/db"})
	s.Do(statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Down})
	must.True(t, s.View().CanStart("a"))
	must.EqOp(t, "/db", s.View().ClaimsOfAlloc("a")[0].Path)
	s.Do(statestore.PutNode{Node: fixture.Node("n1", "a")})
	must.False(t, s.View().CanStart("a"))
}

func TestAProblemReachesAVolumeThatIsRegisteredLater(t *testing.T) {
	s := withNodes(t)
	report(s, "?", fingerprint.HostVolume{ID: "db", Problem: "bad record"})
	s.Do(registerAt("db", "/db"))
	must.StrContains(t, s.Volume("db").Status.Message, "bad record")
}

func TestAPathOnRecordCountsWhileItsNodeIsRemoved(t *testing.T) {
	s := withNodes(t)
	for _, id := range []string{"a", "b"} {
		s.Do(statestore.CreateVolume{Spec: fixture.Host(id, "n1", 0)})
	}
	s.Do(statestore.RemoveNode{Node: "n1"})
	for _, step := range s.Steps("create a on n1", "create b on n1") {
		s.Do(statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{Path: "/one"}})
	}
	must.EqOp(t, "/one", s.Volume("a").Status.Path)
	must.EqOp(t, volume.Failed, s.Volume("b").Status.State)

	registered := fixture.Host("c", "n2", 0)
	registered.Path = "/two"
	other := fixture.Host("d", "n2", 0)
	other.Path = "/three"
	s.Do(statestore.RegisterVolume{Spec: registered}, statestore.RegisterVolume{Spec: other}, statestore.RemoveNode{Node: "n2"})
	other.Path = "/two/inside"
	s.Refuses(volume.Exists, statestore.UpdateVolume{Spec: other})
}

func TestAnAllocIsRefusedRatherThanLeftToWaitForItsOwnDirectory(t *testing.T) {
	s := withNodes(t)
	report(s, "cache", fingerprint.HostVolume{Path: "/d"})
	report(s, "data", fingerprint.HostVolume{Path: "/d/", ReadOnly: true})
	reader, writer := fixture.UseHost("data"), fixture.UseHost("cache")
	reader.ReadOnly = true
	s.Do(place("a", "n1", reader, writer), statestore.Release{Alloc: "a"})

	reader.Access = volume.SingleNodeSingleWriter
	s.Refuses(volume.ReadOnly, place("b", "n1", reader, writer))
	s.Refuses(volume.NoCapability, place("b", "n1", writer, reader))
	must.SliceEmpty(t, feasible(s, fixture.Alloc("b", reader, writer)))
}

func TestAReportOfAPathToAdoptMaySpellItOtherwise(t *testing.T) {
	s := withNodes(t)
	s.Do(registerAt("a", "/volumes/inner/.."))
	report(s, "a", fingerprint.HostVolume{ID: "a", Path: "/volumes"})
	must.EqOp(t, volume.Ready, s.Volume("a").Status.State)
}
