package transition_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// replica returns an alloc of the job db that sticks to the volume data.
func replica(id volume.AllocID, index int) claims.Alloc {
	alloc := fixture.Alloc(id, volume.Request{Kind: volume.Host, Source: "data", Sticky: true})
	alloc.Job = "db"
	alloc.Index = index
	return alloc
}

var staticData = volume.Ref{Node: "n1", Name: "data"}

func TestAStaticVolumeKeepsItsOwner(t *testing.T) {
	s := withNodes(t)
	s.Report("n1", "data", false)
	first, second := replica("a", 0), replica("b", 1)
	takeOver := statestore.Pin{Pin: claims.Pin{Replica: second.Replica(), Request: "r0", Volume: staticData}}
	s.Do(statestore.Place{Alloc: first, Node: "n1"}, statestore.Unpin{Replica: first.Replica()})
	must.Eq(t, []volume.AllocID{"a"}, s.Refuses(volume.Pinned, takeOver).Holders)

	s.Do(statestore.Release{Alloc: "a"})
	s.Refuses(volume.Pinned, statestore.Place{Alloc: second, Node: "n1"})
	s.Refuses(volume.Pinned, statestore.Import{Alloc: second, Node: "n1"})
	s.Do(takeOver, statestore.Place{Alloc: second, Node: "n1"})
	must.Eq(t, []volume.Ref{staticData}, slices.Collect(s.View().OwnedByJob("", "db")))

	s.Do(statestore.DisownJob{Job: "db"})
	_, owned := s.View().Owner(staticData)
	must.False(t, owned)
}

func TestTheUpgradeGivesAVolumeToItsWriter(t *testing.T) {
	s, node := fixture.NewStore(t), fixture.Node("n1", "a")
	node.HostVolumes["data"] = fingerprint.HostVolume{Path: "/srv"}
	writer := replica("a", 0)
	alsoPinned := claims.Pin{Replica: replica("b", 1).Replica(), Request: "r0", Volume: staticData}
	s.Do(statestore.PutNode{Node: node}, statestore.Place{Alloc: writer, Node: "n1"}, statestore.Pin{Pin: alsoPinned}, statestore.Format1{})
	_, owned := s.View().Owner(staticData)
	must.False(t, owned)

	// Even a refused batch upgrades, at an index of the host's.
	_, err := s.ApplyAt(2, statestore.Release{})
	must.ErrorIs(t, err, volume.Invalid)
	owner, _ := s.View().Owner(staticData)
	must.EqOp(t, writer.Replica(), owner)
}

func TestAPinnedReplicasExplanationLeadsWithItsData(t *testing.T) {
	s := withNodes(t)
	s.Report("n1", "data", false)
	s.Report("n2", "data", false)
	s.Do(statestore.Place{Alloc: replica("a", 0), Node: "n1"}, statestore.Release{Alloc: "a"},
		statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Draining})
	text := feasibility.NewPlan(s.View()).Match(replica("b", 0)).Explain().Error()
	must.StrHasPrefix(t, "request r0: the replica's data is in data on node n1, which is draining", text)
	must.StrNotContains(t, text, "unpin")
}

func TestATemplatesVolumeGetsAUUIDOfItsOwn(t *testing.T) {
	request := volume.Request{Name: "r", Kind: volume.Host, Source: "data", Template: &volume.Template{Plugin: "mkdir"}}
	id := request.TemplateSpec("", "a/1", 0).ID
	must.RegexMatch(t, regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`), id)
	must.EqOp(t, id, request.TemplateSpec("default", "a/1", 7).ID)
	must.NotEqOp(t, id, request.TemplateSpec("other", "a/1", 0).ID)
}

func TestAnAllocOfFormat1CanBeRepeated(t *testing.T) {
	s := withNodes(t)
	request := volume.Request{Kind: volume.Host, Source: "data", Template: &volume.Template{Plugin: "mkdir", ID: "a-r0"}}
	s.Do(place("a", "n1", request))
	request.Template = &volume.Template{Plugin: "mkdir"}
	s.Do(place("a", "n1", request))
	s.Steps("create a-r0 on n1")
}
