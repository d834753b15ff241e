package csiplugin_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func aMount() csiplugin.Mount {
	return csiplugin.Mount{Volume: stepOf(claims.Publish).Volume, StagingPath: "/staged", TargetPath: "/published"}
}

func TestUsageFromTheStoreToThePlugin(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	key := h.register("db", "disk-1")
	_, err := csiplugin.FindMount(h.View(), volume.Key{ID: "other"})
	must.ErrorIs(t, err, volume.NotFound)
	h.apply(mountDB("n1", "web-1")...)
	_, err = csiplugin.FindMount(h.View(), key)
	must.ErrorIs(t, err, volume.VolumeNotReady)
	h.settle()

	found, err := csiplugin.FindMount(h.View(), volume.Key{ID: "db"})
	must.NoError(t, err)
	data, err := found.MarshalBinary()
	must.NoError(t, err)
	var mount csiplugin.Mount
	must.NoError(t, mount.UnmarshalBinary(data))
	must.Eq(t, "n1", mount.Node)

	f.reply("NodeGetVolumeStats", &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{
		{Unit: csi.VolumeUsage_INODES, Total: 10, Used: 3, Available: 7},
		{Unit: csi.VolumeUsage_BYTES, Total: 100, Used: 20, Available: 75},
		{Unit: 99, Total: 1},
	}})
	usage, err := f.Usage(t.Context(), mount)
	must.NoError(t, err)
	must.Eq(t, volume.Usage{Bytes: volume.Gauge{Total: 100, Used: 20, Free: 75}, Inodes: volume.Gauge{Total: 10, Used: 3, Free: 7}}, usage)
	publish := f.received("NodePublishVolume")[0].(*csi.NodePublishVolumeRequest)
	mustEqual(t, &csi.NodeGetVolumeStatsRequest{
		VolumeId: "disk-1", VolumePath: publish.GetTargetPath(), StagingTargetPath: publish.GetStagingTargetPath(),
	}, f.received("NodeGetVolumeStats")[0].(proto.Message))

	f.fail("NodeGetVolumeStats", status.New(codes.NotFound, "no mount with hunter2"))
	_, err = f.Usage(t.Context(), mount)
	must.ErrorIs(t, err, volume.NotFound)
	must.ErrorContains(t, err, "no mount with [redacted]")

	h.apply(statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Down})
	_, err = csiplugin.FindMount(h.View(), key)
	must.ErrorIs(t, err, volume.VolumeNotReady)
}

func TestUsageRefusals(t *testing.T) {
	f := newFake(t)
	_, err := f.Usage(t.Context(), csiplugin.Mount{Volume: aMount().Volume, TargetPath: "relative"})
	must.ErrorContains(t, err, "TargetPath")
	f.nodeLacks(csi.NodeServiceCapability_RPC_GET_VOLUME_STATS)
	_, err = f.Usage(t.Context(), aMount())
	must.ErrorIs(t, err, volume.Unsupported)
	must.SliceEmpty(t, f.received("NodeGetVolumeStats"))

	f.nodeLacks()
	f.reply("NodeGetVolumeStats", &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{{Unit: csi.VolumeUsage_BYTES, Used: -1}}})
	_, err = f.Usage(t.Context(), aMount())
	must.ErrorContains(t, err, "unusable")
}

func TestUsageTakesTurnsWithStepsAndHoldsNoneUpForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		f.hang("NodeGetVolumeStats")
		measured, unpublished := make(chan error, 1), make(chan error, 1)
		go func() {
			_, err := f.Usage(t.Context(), aMount())
			measured <- err
		}()
		synctest.Wait()
		go func() {
			_, err := f.Perform(t.Context(), stepOf(claims.Unpublish))
			unpublished <- err
		}()
		synctest.Wait()
		must.SliceEmpty(t, f.received("NodeUnpublishVolume"))

		other := stepOf(claims.Unpublish)
		other.Volume.Status.ExternalID = "disk-2"
		sent[*csi.NodeUnpublishVolumeRequest](f, other)
		must.ErrorIs(t, <-measured, context.DeadlineExceeded)
		must.NoError(t, <-unpublished)
	})
}
