package storetest

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const (
	racingSchedulers = 100
	racedVolumes     = 30 // how many volumes of 1 GiB each limit has room for
)

func TestAHundredRacingSchedulersNeverPassALimit(t *testing.T) {
	poolIn := func(zone string) statestore.Command {
		pool := fingerprint.StoragePool{Place: volume.Segments{"zone": zone}, FreeBytes: racedVolumes / 2 * gib}
		return statestore.ReportPool{Plugin: "ebs", Pool: pool}
	}
	for name, race := range map[string]struct {
		limits  []statestore.Command
		refusal volume.Reason
		perZone int // the most volumes that one zone may get
	}{
		"a quota's volumes": {[]statestore.Command{statestore.SetQuota{Volumes: racedVolumes}}, volume.OverQuota, racedVolumes},
		"a quota's bytes":   {[]statestore.Command{statestore.SetQuota{Bytes: racedVolumes * gib}}, volume.OverQuota, racedVolumes},
		"two pools' bytes":  {[]statestore.Command{poolIn(zones[0]), poolIn(zones[1])}, volume.NoCapacity, racedVolumes / 2},
	} {
		t.Run(name, func(t *testing.T) {
			store := statestore.New()
			_, err := store.Apply(slices.Concat(twoZones(), race.limits)...)
			must.NoError(t, err)

			// All plan on the view in which there is room for each, so most plans must lose at the commit.
			empty := store.View()
			var lost atomic.Int64
			var group sync.WaitGroup
			for i := range racingSchedulers {
				group.Go(func() { lost.Add(scheduleOnDemand(t, store, empty, i, race.refusal)) })
			}
			group.Wait()

			// Nothing is deleted, so a limit that was ever passed would still be.
			volumes := slices.Collect(store.View().Volumes(statestore.Filter{}))
			must.Len(t, racedVolumes, volumes)
			must.Len(t, racedVolumes, slices.Collect(store.View().Allocs()))
			for zone, made := range groupBy(volumes, func(v statestore.VolumeInfo) string { return v.Status.Topology.String() }) {
				must.LessEq(t, race.perZone, len(made), must.Sprint("volumes in ", zone))
			}
			must.GreaterEq(t, racingSchedulers-racedVolumes, lost.Load())
			must.NoError(t, CheckInvariants(store.View()))
		})
	}
}

func twoZones() (batch []statestore.Command) {
	for i, id := range nodeIDs {
		batch = append(batch, statestore.PutNode{Node: fingerprint.Node{
			ID:             id,
			CSINodes:       map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true, Topology: volume.Segments{"zone": zones[i%2]}}},
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": {Healthy: true, Creates: true}},
		}})
	}
	return batch
}

// scheduleOnDemand places one replica, whose template makes a volume, and has the plugin make that. It plans
// again after each refusal, until no node is feasible, and returns how many plans were refused.
func scheduleOnDemand(t *testing.T, store *statestore.Store, view *statestore.View, index int, refusal volume.Reason) (lost int64) {
	alloc := claims.Alloc{ID: volume.AllocID(fmt.Sprint("a", index)), Job: "db", Index: index, Requests: []volume.Request{{
		Name: "data", Kind: volume.CSI, Source: "db", PerAlloc: true, Access: volume.SingleNodeWriter,
		Template: &volume.Template{Plugin: "ebs", MinBytes: gib},
	}}}
	for ; ; view = store.View() {
		nodes := slices.Sorted(feasibility.NewPlan(view).Match(alloc).Nodes())
		if len(nodes) == 0 {
			return lost
		}
		runtime.Gosched()
		_, err := store.Apply(statestore.Place{Alloc: alloc, Node: nodes[index%len(nodes)]})
		if err == nil {
			break
		}
		test.ErrorIs(t, err, refusal)
		lost++
		if lost > racingSchedulers {
			t.Errorf("alloc %s stays feasible, and is never committed", alloc.ID)
			return lost
		}
	}
	for step := range store.View().StepsOnVolume(volume.Key{ID: alloc.SourceOf(&alloc.Requests[0])}) {
		_, err := store.Apply(statestore.CompleteStep{Token: step.Token, Outcome: success(step)})
		test.NoError(t, err)
	}
	return lost
}
