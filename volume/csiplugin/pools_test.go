package csiplugin_test

import (
	"context"
	"slices"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func (f *fake) hasFree(bytes int64) {
	f.reply("GetCapacity", &csi.GetCapacityResponse{AvailableCapacity: bytes})
}

func (h *host) poolSurvey() csiplugin.PoolSurvey {
	ask := func(ctx context.Context, node volume.NodeID, pool csiplugin.Pool) (fingerprint.StoragePool, error) {
		return h.plugins[node].Capacity(ctx, pool)
	}
	return csiplugin.PoolSurvey{Store: h.Store, Commit: h.Commit, Plugin: "ebs", Ask: ask}
}

func (h *host) reportPools() error { return csiplugin.ReportPools(h.t.Context(), h.poolSurvey()) }

// room returns the bytes that new volumes can have, by place.
func (h *host) room() map[string]int64 {
	room := map[string]int64{}
	for pool := range h.View().Pools() {
		room[volume.Topology{pool.Place}.String()] += pool.FreeBytes - pool.Reserved
	}
	return room
}

func TestCapacity(t *testing.T) {
	f, pool := newFake(t), csiplugin.Pool{Place: zoneA, Parameters: map[string]string{"type": "gp3"}}
	for largest, want := range map[*wrapperspb.Int64Value]fingerprint.StoragePool{
		nil:                  {FreeBytes: 100},
		wrapperspb.Int64(40): {FreeBytes: 100, LargestVolume: 40},
		wrapperspb.Int64(0):  {},
	} {
		f.reply("GetCapacity", &csi.GetCapacityResponse{AvailableCapacity: 100, MaximumVolumeSize: largest})
		got, err := f.Capacity(t.Context(), pool)
		must.NoError(t, err)
		want.Place, want.Parameters = pool.Place, pool.Parameters
		must.Eq(t, want, got)
	}
	mustEqual(t, &csi.GetCapacityRequest{Parameters: pool.Parameters, AccessibleTopology: &csi.Topology{Segments: zoneA}}, f.received("GetCapacity")[0].(proto.Message))

	f.hasFree(-1)
	_, err := f.Capacity(t.Context(), pool)
	must.ErrorContains(t, err, "unusable")
	f.reply("GetPluginCapabilities", strictcsi.PluginCapabilities(online, hasController))
	_, err = f.Capacity(t.Context(), pool)
	must.ErrorIs(t, err, volume.Unsupported)
	must.Len(t, 4, f.received("GetCapacity"))
}

func TestEachNodeReportsItsOwnPool(t *testing.T) {
	h := newHost(t, "n1", "n2")
	h.placeApart()
	h.plugins["n1"].hasFree(10)
	h.plugins["n2"].hasFree(100)
	must.NoError(t, h.reportPools())
	must.Eq(t, map[string]int64{"node=n1": 10, "node=n2": 100}, h.room())

	h.apply(statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Down})
	h.plugins["n2"].hasFree(90)
	err := h.reportPools()
	must.ErrorIs(t, err, volume.ControllerUnavailable)
	must.ErrorContains(t, err, "node=n1")
	must.Eq(t, map[string]int64{"node=n1": 10, "node=n2": 90}, h.room())

	h.apply(statestore.RemoveNode{Node: "n1"})
	must.NoError(t, h.reportPools())
	must.Eq(t, map[string]int64{"node=n2": 90}, h.room())

	h.plugins["n2"].controllerLacks(csi.ControllerServiceCapability_RPC_GET_CAPACITY)
	must.ErrorIs(t, h.reportPools(), volume.Unsupported)
	must.MapEmpty(t, h.room())
}

func TestReportDoesNotCountAVolumeMadeWhileItWasTaken(t *testing.T) {
	h := newHost(t, "n1")
	h.plugins["n1"].hasFree(100)
	must.NoError(t, h.reportPools())
	survey := h.poolSurvey()
	survey.Ask = func(context.Context, volume.NodeID, csiplugin.Pool) (fingerprint.StoragePool, error) {
		h.settle(statestore.CreateVolume{Spec: specOf("db")})
		return fingerprint.StoragePool{FreeBytes: 100}, nil
	}
	must.NoError(t, csiplugin.ReportPools(t.Context(), survey))
	must.Eq(t, map[string]int64{"anywhere": 80}, h.room())
	h.plugins["n1"].hasFree(80)
	must.NoError(t, h.reportPools())
	must.Eq(t, map[string]int64{"anywhere": 80}, h.room())
}

func TestSharedPoolsAreAskedOnceOfAControllerThatAnswers(t *testing.T) {
	h := newHost(t, "n1", "n2")
	h.plugins["n1"].fail("GetCapacity", status.New(codes.Unavailable, "restarting"))
	h.plugins["n2"].hasFree(100)
	h.apply(statestore.ReportPool{Plugin: "efs", Pool: fingerprint.StoragePool{Place: zoneB, FreeBytes: 5}})
	survey := h.poolSurvey()
	survey.Parameters = []map[string]string{{"type": "gp3"}, {"type": "io2"}, {"type": "gp3"}}
	must.NoError(t, csiplugin.ReportPools(t.Context(), survey))
	must.Len(t, 2, h.plugins["n2"].received("GetCapacity"))
	must.Len(t, 3, slices.Collect(h.View().Pools()))

	must.NoError(t, h.reportPools())
	must.Eq(t, map[string]int64{"anywhere": 100, "zone=b": 5}, h.room())
	must.ErrorIs(t, csiplugin.ReportPools(t.Context(), csiplugin.PoolSurvey{}), volume.Invalid)
}
