package statestore_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func withCatalogue(t *testing.T) fixture.Store {
	s := withDisk(t)
	s.Edit("n2", func(n *fingerprint.Node) { n.Pool = "fast" })
	s.CreateHost(fixture.Host("data", "n1", 0))
	s.Do(statestore.CreateVolume{Spec: fixture.Host("dbx", "n2", 0)}, write("a", "n2"))
	for _, name := range []string{"default/db2", "prod/a", "prod/db", "prod/web", "prod2/db3"} {
		spec := fixture.CSI(name, volume.SingleNodeWriter)
		spec.Namespace, spec.ID, _ = strings.Cut(name, "/")
		s.Do(statestore.RegisterVolume{Spec: spec})
	}
	return s
}

func names(volumes []statestore.VolumeInfo) (list []string) {
	for _, v := range volumes {
		list = append(list, v.Spec.Key().String())
	}
	return list
}

func TestListingFiltersAtEveryPageSize(t *testing.T) {
	view := withCatalogue(t).View()
	for filter, want := range map[statestore.Filter]string{
		{}:                                  "data db db2 dbx",
		{Namespace: "prod"}:                 "prod/a prod/db prod/web",
		{Namespace: "pro"}:                  "",
		{AllNamespaces: true, Prefix: "db"}: "db db2 dbx prod/db prod2/db3",
		{Kind: volume.Host}:                 "data dbx",
		{Plugin: "ebs"}:                     "db db2",
		{Pool: "fast"}:                      "dbx",
		{State: volume.Ready, Prefix: "db"}: "db db2",
		{Node: "n2"}:                        "db dbx",
		{Node: "n2", Kind: volume.CSI}:      "db",
		{Node: "n2", Namespace: "prod"}:     "",
	} {
		must.EqOp(t, want, strings.Join(names(slices.Collect(view.Volumes(filter))), " "), must.Sprintf("%+v", filter))
		for limit := range 6 {
			page := view.List(filter, volume.Key{}, limit)
			got := names(page.Volumes)
			for page.Next != (volume.Key{}) {
				must.SliceLen(t, limit, page.Volumes)
				page = view.List(filter, page.Next, limit)
				must.SliceNotEmpty(t, page.Volumes)
				got = append(got, names(page.Volumes)...)
			}
			must.EqOp(t, want, strings.Join(got, " "), must.Sprintf("%+v by %d", filter, limit))
		}
	}
}

func TestPagesAreStableWhileVolumesComeAndGo(t *testing.T) {
	s := withCatalogue(t)
	first := s.View().List(statestore.Filter{}, volume.Key{}, 2)
	s.Do(statestore.Release{Alloc: "a"}, statestore.DeregisterVolume{Volume: first.Next},
		statestore.RegisterVolume{Spec: fixture.CSI("aaa", volume.SingleNodeWriter)})
	must.Eq(t, []string{"db2", "dbx"}, names(s.View().List(statestore.Filter{}, first.Next, 2).Volumes))
}

func TestVolumesYieldsMoreThanAPage(t *testing.T) {
	s := fixture.NewStore(t)
	var want []string
	var batch []statestore.Command
	for i := range 3 * statestore.DefaultPageSize {
		want = append(want, fmt.Sprintf("v%03d", i))
		batch = append(batch, statestore.RegisterVolume{Spec: fixture.CSI(want[i], volume.SingleNodeWriter)})
	}
	s.Do(batch...)
	must.Eq(t, want, names(slices.Collect(s.View().Volumes(statestore.Filter{}))))
}

func TestSearch(t *testing.T) {
	view := withCatalogue(t).View()
	for filter, want := range map[statestore.Filter]string{
		{Prefix: "db"}:                       "db",
		{Prefix: "da"}:                       "data",
		{Prefix: "db", Kind: volume.Host}:    "dbx",
		{Prefix: "w", AllNamespaces: true}:   "prod/web",
		{Prefix: "db", Namespace: "prod2"}:   "prod2/db3",
		{Prefix: "db3", AllNamespaces: true}: "prod2/db3",
	} {
		found, err := view.Search(filter)
		must.NoError(t, err)
		must.EqOp(t, want, found.Spec.Key().String())
	}
	_, err := view.Search(statestore.Filter{Namespace: "prod2"})
	must.ErrorIs(t, err, volume.Invalid)
	_, err = view.Search(statestore.Filter{Prefix: "w"})
	must.ErrorIs(t, err, volume.NotFound)
	_, err = view.Search(statestore.Filter{Prefix: "db", AllNamespaces: true})
	must.EqError(t, err, `"db" matches several volumes: [db prod/db]`)
	var ambiguous *statestore.AmbiguousError
	_, err = view.Search(statestore.Filter{Prefix: "d"})
	must.True(t, errors.As(err, &ambiguous))
	must.SliceLen(t, 4, ambiguous.Matches)
	_, found := view.Volume(fixture.Key("da"))
	must.False(t, found)
}

func TestOrphansAreListedAndCanBeTakenBack(t *testing.T) {
	s := withDisk(t)
	s.CreateHost(fixture.Host("data", "n1", 0))
	must.SliceEmpty(t, slices.Collect(s.View().Orphans()))
	orphans := []statestore.Orphan{{Node: "n1", Name: "data", ID: "data", Path: "/volumes/data", Dismissed: true}}
	s.Do(statestore.MoveVolume{Volume: fixture.Key("data"), Node: "n2", Path: "/copy"})
	must.Eq(t, orphans, slices.Collect(s.View().Orphans()))
	must.EqOp(t, "/copy", s.Steps("adopt data on n2")[0].Volume.Status.Path)

	s.Do(statestore.DeregisterVolume{Volume: fixture.Key("data")})
	must.Eq(t, orphans, slices.Collect(s.View().Orphans()))
	s.Do(statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "data", Name: "data", Node: "n1", Path: orphans[0].Path}})
	must.SliceEmpty(t, slices.Collect(s.View().Orphans()))
	must.EqOp(t, volume.Ready, s.Volume("data").Status.State)
}

func TestAVolumeMovedBackIsNotGivenTheCopyLeftBehind(t *testing.T) {
	s := withDisk(t)
	s.CreateHost(fixture.Host("data", "n1", 0))
	s.Do(statestore.MoveVolume{Volume: fixture.Key("data"), Node: "n2", Path: "/copy"}, statestore.MoveVolume{Volume: fixture.Key("data"), Node: "n1", Path: "/newer"})
	must.EqOp(t, volume.Pending, s.Volume("data").Status.State)
	s.Complete("adopt data on n1", claims.Outcome{})
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", fixture.UseHost("data")), Node: "n1"})
	must.EqOp(t, "/newer", s.View().ClaimsOfAlloc("a")[0].Path)
}

func TestListingANodeAsItFillsAndEmpties(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"))
	var want []string
	for round := range 6 {
		var batch []statestore.Command
		for i := range 50 {
			id := fmt.Sprintf("v%d-%02d", round%3, i)
			alloc := fixture.Alloc(volume.AllocID(id), fixture.UseCSI(id, volume.SingleNodeWriter))
			switch fills, csi := round < 3, i%2 == 0; {
			case fills && csi:
				batch = append(batch, statestore.RegisterVolume{Spec: fixture.CSI(id, volume.SingleNodeWriter)}, statestore.Place{Alloc: alloc, Node: "n1"})
			case fills:
				batch = append(batch, statestore.CreateVolume{Spec: fixture.Host(id, "n1", 0)})
			case csi:
				batch = append(batch, statestore.Release{Alloc: alloc.ID})
			default:
				batch = append(batch, statestore.DeregisterVolume{Volume: fixture.Key(id), Abandon: true})
			}
			if round < 3 {
				want = append(want, id)
			} else {
				want = want[1:]
			}
		}
		s.Do(batch...)
		must.True(t, slices.Equal(want, inPages(s.View(), statestore.Filter{Node: "n1"}, 7)))
	}
}

func TestListingManyPoolsAndALargeJob(t *testing.T) {
	s := fixture.NewStore(t)
	request := fixture.UseHost("data")
	var want []string
	var batch []statestore.Command
	for i := range 60 {
		node := fixture.Node(volume.NodeID(fmt.Sprint("n", i)), "a")
		node.Pool = fmt.Sprint("pool-", i%20)
		request.Sticky = true
		request.Template = &volume.Template{Plugin: "mkdir", ID: fmt.Sprintf("v%02d", i)}
		alloc := fixture.Alloc(volume.AllocID(fmt.Sprint("a", i)), request)
		alloc.Job, alloc.Index = "db", 60-i
		batch = append(batch, statestore.PutNode{Node: node}, statestore.Place{Alloc: alloc, Node: node.ID})
		want = append(want, request.Template.ID)
	}
	s.Do(batch...)
	for _, limit := range []int{1, 100} {
		must.Eq(t, want, inPages(s.View(), statestore.Filter{}, limit))
		must.Eq(t, want, inPages(s.View(), statestore.Filter{OwnerJob: "db"}, limit))
		must.Nil(t, inPages(s.View(), statestore.Filter{OwnerJob: "web"}, limit))
		must.Eq(t, []string{"v01", "v21", "v41"}, inPages(s.View(), statestore.Filter{Pool: "pool-1"}, limit))
	}
}

func inPages(view *statestore.View, filter statestore.Filter, limit int) (listed []string) {
	for after := (volume.Key{}); ; {
		page := view.List(filter, after, limit)
		listed = append(listed, names(page.Volumes)...)
		if after = page.Next; after == (volume.Key{}) {
			return listed
		}
	}
}
