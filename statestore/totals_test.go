package statestore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestTotalsCountEachStateAndPhase(t *testing.T) {
	s := withControlledDisk(t)
	s.Do(write("a", "n1"), statestore.Stop{Alloc: "a"}, write("b", "n1"), takeOfDB("pending"), takeOfDB("failed"))
	s.Do(statestore.FailStep{Token: newestToken(s), Failure: claims.Failure{Message: "denied", Final: true}},
		statestore.CreateVolume{Spec: fixture.Host("dir", "n1", 0)})
	s.Do(statestore.FailStep{Token: newestToken(s), Failure: claims.Failure{Message: "busy"}})
	must.Eq(t, statestore.Totals{
		Volumes: map[volume.State]int{volume.Pending: 1, volume.Ready: 1, volume.Unavailable: 0, volume.Failed: 0, volume.Deleting: 0},
		Snapshots: map[volume.SnapshotState]int{
			volume.SnapshotPending: 1, volume.SnapshotCut: 0, volume.SnapshotReady: 0, volume.SnapshotFailed: 1, volume.SnapshotDeleting: 0,
		},
		Claims:   map[claims.Phase]int{claims.Waiting: 1, claims.Granted: 0, claims.Stopping: 1, claims.Releasing: 0},
		StepsDue: 3, StepsFailing: 2, StepsFailedForGood: 1,
	}, s.View().Totals())
}

func TestConsumptionIsByNamespaceAndPlugin(t *testing.T) {
	s, theirs := withControlledDisk(t), fixture.Host("theirs", "n1", 3)
	theirs.Namespace = "prod"
	s.Do(takeOfDB("nightly"), statestore.CreateVolume{Spec: fixture.Host("dir", "n1", 5)}, statestore.CreateVolume{Spec: theirs})
	must.Eq(t, []statestore.Consumption{
		{Namespace: "default", Plugin: "ebs", Volumes: 1, Snapshots: 1, Bytes: 20},
		{Namespace: "default", Plugin: "mkdir", Volumes: 1, Bytes: 5},
		{Namespace: "prod", Plugin: "mkdir", Volumes: 1, Bytes: 3},
	}, slices.Collect(s.View().Consumptions()))
	must.EqOp(t, statestore.Consumption{Namespace: "default", Volumes: 2, Snapshots: 1, Bytes: 25}, s.View().Consumption(""))
}

func TestVolumesAreListedByLabelOwnerAndLastUse(t *testing.T) {
	s, shop := withControlledDisk(t), volume.Label{Key: "team", Value: "shop"}
	use := func(id volume.AllocID, namespace, team string) statestore.Command {
		template := &volume.Template{Plugin: "mkdir", ID: string(id), Labels: map[string]string{"team": team}}
		alloc := fixture.Alloc(id, volume.Request{Kind: volume.Host, Source: string(id), Template: template})
		alloc.Namespace, alloc.Job = namespace, "web"
		return statestore.Place{Alloc: alloc, Node: "n1"}
	}
	s.Do(at(1), use("early", "", "shop"), use("late", "", "bank"), use("busy", "", "shop"), use("theirs", "prod", "shop"))
	s.Do(at(2), statestore.Release{Alloc: "early"}, at(3), statestore.Release{Alloc: "late"},
		statestore.Disown{Volume: volume.Ref{Key: fixture.Key("early")}})
	for _, test := range []struct {
		filter statestore.Filter
		want   []string
	}{
		{statestore.Filter{Label: shop}, []string{"busy", "early"}},
		{statestore.Filter{Label: shop, AllNamespaces: true}, []string{"busy", "early", "theirs"}},
		{statestore.Filter{Label: shop, Kind: volume.CSI}, nil},
		{statestore.Filter{Label: shop, Node: "n1", Prefix: "e"}, []string{"early"}},
		{statestore.Filter{OwnerJob: "web"}, []string{"busy", "late"}},
		{statestore.Filter{OwnerJob: "web", Label: shop, AllNamespaces: true}, []string{"busy", "theirs"}},
		{statestore.Filter{UnusedSince: time.Unix(3, 0)}, []string{"early"}},
		{statestore.Filter{UnusedSince: time.Unix(4, 0)}, []string{"early", "late"}},
	} {
		var got []string
		for info := range s.View().Volumes(test.filter) {
			got = append(got, info.Spec.ID)
		}
		must.Eq(t, test.want, got, must.Sprintf("%+v", test.filter))
	}
}
