package feasibility_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestAnOfferIsWhatTheCommitGives(t *testing.T) {
	forAllocs(t, func(t *rapid.T, store *statestore.Store, alloc claims.Alloc) {
		before := store.View()
		match := feasibility.NewPlan(before).Match(alloc)
		for _, node := range nodesAndAStranger(before) {
			offers := slices.Collect(match.Offers(node))
			staged, err := store.Stage(statestore.Place{Alloc: alloc, Node: node})
			must.Eq(t, err == nil, match.Score(node) > 0)
			must.LessEq(t, 1, match.Score(node))
			if err != nil {
				must.SliceEmpty(t, offers)
				continue
			}
			after := staged.View()
			mustOffer(t, given(before, after, alloc.ID), offers)
			must.Eq(t, !after.MayStart(alloc) && slices.ContainsFunc(after.WaitsFor(alloc.ID), isUngranted), match.WouldWait(node))
			// To repeat the placement gives the same claims.
			mustOffer(t, given(after, after, alloc.ID), slices.Collect(feasibility.NewPlan(after).Match(alloc).Offers(node)))
		}
	})
}

func isUngranted(wait claims.Wait) bool { return wait.Phase == claims.Waiting }

// mustOffer lets the reasons for a wait differ, since the claims of later requests can add to them.
func mustOffer(t *rapid.T, want, got []feasibility.Offer) {
	must.Len(t, len(want), got)
	for i := range want {
		if i < len(want)-1 && want[i].Wait != 0 && got[i].Wait != 0 {
			want[i].Wait = got[i].Wait
		}
		must.Eq(t, want[i], got[i])
	}
}

// given reads from two views what a commit gave an alloc.
func given(before, after *statestore.View, id volume.AllocID) (offers []feasibility.Offer) {
	unlimited := statestore.Room{Free: fingerprint.Unlimited}
	for _, c := range after.ClaimsOfAlloc(id) {
		offer := feasibility.Offer{Request: c.Request, Kind: c.Kind, Volume: c.Volume, Slots: unlimited, Bytes: unlimited}
		for _, wait := range after.WaitsFor(id) {
			if wait.Request == c.Request && isUngranted(wait) {
				offer.Wait = wait.Reason
			}
		}
		if info, isRecorded := after.Volume(c.Volume.Key); isRecorded {
			_, existed := before.Volume(c.Volume.Key)
			offer.Creates = !existed && !slices.ContainsFunc(offers, func(o feasibility.Offer) bool { return o.Volume == c.Volume })
			offer.Plugin = info.Spec.Plugin
			offer.Size = sizeOf(info)
		}
		if c.Kind == volume.CSI {
			offer.Slots = after.Slots(c.Node, c.Plugin)
			if _, existed := before.Volume(c.Volume.Key); !existed {
				offer.Bytes = roomOfPool(after, c)
			}
			offer.Attached = slices.ContainsFunc(before.ClaimsOnVolume(c.Volume.Key), func(other claims.Claim) bool {
				return other.Node == c.Node && other.Phase.Holds() && other.Mount != claims.Undoing
			})
		} else if offer.Plugin != "" {
			offer.Bytes = after.Bytes(c.Node, offer.Plugin)
		}
		offers = append(offers, offer)
	}
	return offers
}

// roomOfPool returns the room of the pool of a claim's volume: of those that its node lies in, the narrowest.
func roomOfPool(view *statestore.View, c claims.Claim) statestore.Room {
	info, _ := view.Volume(c.Volume.Key)
	place := view.Node(c.Node).Fingerprint.CSINodes[c.Plugin].Topology
	room, segments := statestore.Room{Free: fingerprint.Unlimited}, -1
	for pool := range view.Pools() {
		if pool.Plugin == c.Plugin && maps.Equal(pool.Parameters, info.Spec.Parameters) && place.Contains(pool.Place) && len(pool.Place) > segments {
			room, segments = statestore.Room{Used: pool.Reserved, Free: pool.FreeBytes - pool.Reserved}, len(pool.Place)
		}
	}
	return room
}

func TestScoreRanksBySoonestUseAndThenByRoom(t *testing.T) {
	limited := func(id volume.NodeID, limit int64) fingerprint.Node {
		node := fixture.Node(id, "a")
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: limit}
		return node
	}
	s := fixture.NewStore(t, limited("attached", 1), limited("roomy", 100), limited("tight", 2), limited("waits", 1), fingerprint.Node{ID: "unfit"})
	s.Do(
		statestore.RegisterVolume{Spec: fixture.CSI("zonal", volume.MultiNodeMultiWriter)},
		statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)},
		statestore.Place{Alloc: fixture.Alloc("peer", useZonal), Node: "attached"},
		statestore.Place{Alloc: fixture.Alloc("old", useDB), Node: "waits"}, statestore.Stop{Alloc: "old"},
	)
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("new", useZonal))
	var scores []float64
	for _, node := range []volume.NodeID{"attached", "roomy", "tight", "waits", "unfit"} {
		scores = append(scores, match.Score(node))
	}
	for i, want := range []float64{0.8, 0.748, 0.65, 0.05, 0} {
		must.InDelta(t, want, scores[i], 1e-9)
	}
}

func TestScoreKeepsARollingUpdateOnItsNode(t *testing.T) {
	tight := fixture.Node("old-node", "a")
	tight.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, AttachLimit: 1}
	s := fixture.NewStore(t, tight, fixture.Node("roomy", "a"))
	s.Do(
		statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)},
		statestore.Place{Alloc: fixture.Alloc("old", useDB), Node: "old-node"}, statestore.Mount{Alloc: "old"}, statestore.Stop{Alloc: "old"},
	)
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("new", useDB))
	must.Positive(t, match.Score("roomy"))
	must.Greater(t, match.Score("roomy"), match.Score("old-node"))
}

func TestOffersAllocateNothingForEachNode(t *testing.T) {
	s, _ := withFleet(t, 100, 3)
	made := fixture.UseHost("scratch")
	made.Template = &volume.Template{Plugin: "mkdir", MinBytes: 10}
	pooled := fixture.UseCSI("pooled", volume.SingleNodeWriter)
	pooled.Template = &volume.Template{Plugin: "ebs", MinBytes: 10}
	s.Edit(nodeID(0), func(node *fingerprint.Node) {
		node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: strings.Repeat("long", 20), Topology: fixture.Zone("0")[0]}
	})
	s.Do(putController(true), statestore.ReportPool{Plugin: "ebs", Pool: fingerprint.StoragePool{Place: fixture.Zone("0")[0], FreeBytes: 100}})
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", useZonal, useDB, fixture.UseHost("data"), made, pooled))
	nodes := slices.Collect(match.Nodes())
	must.SliceNotEmpty(t, nodes)
	var bytes int64
	must.Zero(t, testing.AllocsPerRun(2, func() {
		for _, node := range nodes {
			for offer := range match.Offers(node) {
				bytes += offer.Size
			}
			if !match.WouldWait(node) || match.Score(node) == 0 {
				bytes = -1
			}
		}
	}))
	must.Positive(t, bytes)
}

func TestTheBodyOfALoopOverOffersMayAskAboutAnotherNode(t *testing.T) {
	s, _ := withFleet(t, 100, 3)
	match := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", useZonal, fixture.UseHost("data")))
	var got []feasibility.Offer
	for offer := range match.Offers(nodeID(0)) {
		must.Positive(t, match.Score(nodeID(5)))
		got = append(got, offer)
	}
	must.Eq(t, slices.Collect(match.Offers(nodeID(0))), got)
}
