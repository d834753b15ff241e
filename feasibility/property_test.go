package feasibility_test

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
	"github.com/berth/berth/volume"
)

// TestMain seeds rapid and keeps its failure files out of the tree. Flags and the environment win.
func TestMain(m *testing.M) {
	for _, d := range []struct{ flag, env, value string }{
		{"rapid.seed", "RAPID_SEED", "1"},
		{"rapid.checks", "RAPID_CHECKS", "40"},
		{"rapid.nofailfile", "RAPID_NOFAILFILE", "true"},
	} {
		if _, set := os.LookupEnv(d.env); !set {
			if err := flag.Set(d.flag, d.value); err != nil {
				log.Fatal(err)
			}
		}
	}
	m.Run()
}

// forAllocs checks a property of allocs on three kinds of store: one that any commands have left, one that is
// crowded with allocs that share volumes and slots, and one that limits the making of volumes.
func forAllocs(t *testing.T, check func(*rapid.T, *statestore.Store, claims.Alloc)) {
	t.Run("any history", rapid.MakeCheck(func(t *rapid.T) {
		store := statestore.NewOn(statestore.Tree())
		for i, command := range storetest.Commands().Draw(t, "history") {
			_, _ = store.Apply(command) // some are meant to be refused
			if i%16 == 15 {
				check(t, store, storetest.Alloc(store.View()).Draw(t, "alloc"))
			}
		}
	}))
	t.Run("crowded", rapid.MakeCheck(func(t *rapid.T) {
		store := drawCrowdedStore(t)
		for range 6 {
			check(t, store, drawSharer(t, "new"))
		}
	}))
	t.Run("limited", rapid.MakeCheck(func(t *rapid.T) {
		store := drawLimitedStore(t, 4)
		for range 4 {
			check(t, store, drawMaker(t, "new"))
		}
	}))
}

var (
	crowdedNodes = []volume.NodeID{"n0", "n1"}
	// The modes that share come up most.
	csiModes = []volume.AccessMode{
		volume.MultiNodeMultiWriter, volume.MultiNodeMultiWriter, volume.MultiNodeMultiWriter, volume.MultiNodeSingleWriter,
		volume.MultiNodeSingleWriter, volume.MultiNodeReaderOnly, volume.SingleNodeMultiWriter, volume.SingleNodeWriter,
	}
	hostModes = []volume.AccessMode{volume.SingleNodeMultiWriter, volume.SingleNodeSingleWriter}
)

const crowdedVolumes = 7

func drawCrowdedStore(t *rapid.T) *statestore.Store {
	var batch []statestore.Command
	for _, id := range crowdedNodes {
		node := fixture.Node(id, "a")
		node.HostVolumes["static"] = fingerprint.HostVolume{Path: "/static"}
		for _, plugin := range []volume.PluginID{"ebs", "nfs"} {
			node.CSINodes[plugin] = fingerprint.CSINode{Healthy: true, SingleNodeMultiWriter: true, AttachLimit: rapid.Int64Range(1, 4).Draw(t, "limit")}
		}
		batch = append(batch, statestore.PutNode{Node: node})
	}
	for i := range crowdedVolumes {
		spec := fixture.CSI(fmt.Sprint("v", i), slices.Compact(slices.Clone(csiModes))...)
		if i >= 5 {
			spec.Plugin = "nfs"
		}
		batch = append(batch, statestore.RegisterVolume{Spec: spec})
	}
	store := statestore.NewOn(statestore.Tree())
	_, err := store.Apply(batch...)
	must.NoError(t, err)
	for i := 0; i < 40 && len(liveAllocs(store.View())) < 7; i++ {
		alloc, node := drawSharer(t, volume.AllocID(fmt.Sprint("a", i))), rapid.SampledFrom(crowdedNodes).Draw(t, "node")
		place := statestore.Place{Alloc: alloc, Node: node}
		// An import can take a node past its limit.
		_, _ = store.Apply(rapid.SampledFrom([][]statestore.Command{
			{place}, {place}, {place}, {statestore.Import{Alloc: alloc, Node: node}},
			{place, statestore.Stop{Alloc: alloc.ID}},
		}).Draw(t, "batch")...)
	}
	return store
}

func drawSharer(t *rapid.T, id volume.AllocID) claims.Alloc {
	request := rapid.Custom(func(t *rapid.T) volume.Request {
		r := fixture.UseHost("static")
		r.Access = rapid.SampledFrom(hostModes).Draw(t, "mode")
		if i := rapid.IntRange(0, crowdedVolumes).Draw(t, "volume"); i < crowdedVolumes {
			r = fixture.UseCSI(fmt.Sprint("v", i), rapid.SampledFrom(csiModes).Draw(t, "mode"))
		}
		r.ReadOnly = r.ReadOnly || rapid.Bool().Draw(t, "read-only")
		return r
	})
	return fixture.Alloc(id, rapid.SliceOfN(request, 1, 3).Draw(t, "requests")...)
}

func liveAllocs(view *statestore.View) (ids []volume.AllocID) {
	for alloc := range view.Allocs() {
		if slices.ContainsFunc(view.ClaimsOfAlloc(alloc.ID), func(c claims.Claim) bool { return c.Phase.Live() }) {
			ids = append(ids, alloc.ID)
		}
	}
	return ids
}

func nodesAndAStranger(view *statestore.View) []volume.NodeID {
	ids := []volume.NodeID{"stranger"}
	for node := range view.Nodes() {
		ids = append(ids, node.ID)
	}
	return ids
}

func sizeOf(info statestore.VolumeInfo) int64 { return cmp.Or(info.Status.Bytes, info.Spec.MinBytes) }
