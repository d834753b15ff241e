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

func directoryOf(name string, bytes int64) volume.Request {
	return volume.Request{Kind: volume.Host, Source: name, Template: &volume.Template{Plugin: "mkdir", MinBytes: bytes}}
}

func TestACordonStopsOnlyNewVolumes(t *testing.T) {
	s := withDisk(t)
	s.CreateHost(fixture.Host("dir", "n1", 10))
	s.Do(statestore.Cordon{Plugin: "ebs"}, statestore.Cordon{Plugin: "mkdir"})
	for _, command := range []statestore.Command{
		create("new", 10), place("a", "n1", fromTemplate("new", volume.Template{})),
		statestore.CreateVolume{Spec: fixture.Host("new", "n1", 0)}, place("a", "n1", directoryOf("new", 0)),
		statestore.MoveVolume{Volume: fixture.Key("dir"), Node: "n2", Path: "/copy"},
	} {
		must.StrContains(t, s.Refuses(volume.Paused, command).Detail, "uncordon it")
	}
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("old", volume.SingleNodeWriter)}, writeDB("a", "n1"),
		update(s, "db", doubled), update(s, "dir", doubled), take("nightly"), statestore.DeleteVolume{Volume: fixture.Key("old")})
}

func TestANodesCordonOutlivesTheNodeAndThePluginsCordon(t *testing.T) {
	s := withController(t, capable)
	ofNode := statestore.Cordon{Plugin: "ebs", Node: "n1"}
	s.Do(ofNode, statestore.Cordon{Plugin: "ebs"}, statestore.Uncordon{Plugin: "ebs"})
	s.Do(statestore.RemoveNode{Node: "n1"}, statestore.PutNode{Node: fixture.Node("n3", "a")}, statestore.PutNode{Node: fixture.Node("n1", "a")})
	must.Eq(t, []statestore.Cordon{ofNode}, slices.Collect(s.View().Cordons()))
	must.Eq(t, []volume.NodeID{"n2", "n3"}, feasible(s, fixture.Alloc("a", fromTemplate("db", volume.Template{}))))
}

func TestAHomeIsChosenAwayFromACordon(t *testing.T) {
	s := withLocalControllers(t)
	s.Do(statestore.Cordon{Plugin: "ebs", Node: "n1"}, create("db", 10, preferring("a")))
	must.EqOp(t, "n2", s.Volume("db").Status.Home.Node)
	s.Refuses(volume.Paused, create("other", 10, requiring("a")))
}

func TestAFailedCreateIsTriedAgainUnderACordonOnlyIfItsDiskMayExist(t *testing.T) {
	s := withController(t, capable)
	s.Do(create("none", 10))
	failWith(s, "create none", claims.Failure{Final: true})
	s.Do(create("maybe", 10))
	failWith(s, "create maybe", claims.Failure{Final: true, MayExist: true})
	s.Do(statestore.Cordon{Plugin: "ebs"}, update(s, "maybe"))
	s.Steps("create maybe")
	s.Refuses(volume.Paused, update(s, "none"))
}

func TestAQuotaRefusesWhateverAddsPastIt(t *testing.T) {
	s := withDisk(t)
	s.Do(statestore.SetQuota{Bytes: 19})
	registered := fixture.CSI("old", volume.SingleNodeWriter)
	registered.Bytes = 10
	for _, command := range []statestore.Command{
		create("new", 10), create("new", 0, cloningDB), statestore.RegisterVolume{Spec: registered},
		statestore.CreateVolume{Spec: fixture.Host("dir", "n1", 10)}, update(s, "db", doubled), take("nightly"),
		place("a", "n1", fromTemplate("new", volume.Template{FromVolume: "db"})),
		place("a", "n1", directoryOf("dir", 5), fromTemplate("new", volume.Template{MinBytes: 5})),
	} {
		must.StrContains(t, s.Refuses(volume.OverQuota, command).Detail, "has used 10 of its 19 bytes")
		withDisk(t).Do(statestore.SetQuota{Bytes: 20}, command)
	}
	s.Do(create("new", 100, func(spec *volume.Spec) { spec.Namespace = "other" }))
}

func TestANamespacePastOneLimitCanStillAddToTheOther(t *testing.T) {
	s := withDisk(t)
	s.Do(create("logs", 10), statestore.SetQuota{Volumes: 1}, update(s, "db", doubled), take("nightly"), writeDB("a", "n1"))
	s.Refuses(volume.OverQuota, create("new", 0))
	s.Do(statestore.SetQuota{Bytes: 1}, create("new", 0))
}

func TestAVolumeCountsAtItsRealSizeUntilItsRecordIsGone(t *testing.T) {
	s := withController(t, capable)
	s.Do(statestore.SetQuota{Bytes: 20}, create("db", 10))
	s.Complete("create db", claims.Outcome{ExternalID: "vol-db", Bytes: 16})
	s.Do(deleteDB)
	s.Refuses(volume.OverQuota, create("new", 5))
	finish(s)
	s.Do(create("new", 20))
}

func TestAQuotaOfNoLimitsIsRemoved(t *testing.T) {
	s := withNodes(t)
	s.Do(statestore.SetQuota{Volumes: 1}, statestore.SetQuota{Namespace: "prod", Bytes: 2}, statestore.SetQuota{Namespace: "default"})
	must.Eq(t, []statestore.Quota{{Namespace: "prod", Bytes: 2}}, slices.Collect(s.View().Quotas()))
	must.EqOp(t, statestore.Quota{Namespace: "default"}, s.View().Quota(""))
}

func TestBadLimitsNameTheirFields(t *testing.T) {
	s := withNodes(t)
	must.Eq(t, []string{"Plugin"}, badFields(t, s, statestore.Cordon{Node: "n1"}))
	must.Eq(t, []string{"Volumes", "Bytes"}, badFields(t, s, statestore.SetQuota{Volumes: -1, Bytes: -1}))
}
