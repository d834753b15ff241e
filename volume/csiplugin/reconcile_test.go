package csiplugin_test

import (
	"context"
	"errors"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func (h *host) comparison() csiplugin.Comparison {
	reach := func(node volume.NodeID) (csiplugin.Controller, error) { return h.plugins[node], nil }
	return csiplugin.Comparison{Store: h.Store, Plugin: "ebs", Cluster: "test", Reach: reach}
}

func (h *host) reconcile() csiplugin.Differences {
	h.t.Helper()
	differences, err := csiplugin.Reconcile(h.t.Context(), h.comparison())
	must.NoError(h.t, err)
	return differences
}

func externalIDs(disks []csiplugin.Disk) (ids []string) {
	for _, disk := range disks {
		ids = append(ids, disk.ExternalID)
	}
	return ids
}

func attachedTo(id string, machines ...string) *csi.ListVolumesResponse {
	reply := page("", id)
	reply.Entries[0].Status = &csi.ListVolumesResponse_VolumeStatus{PublishedNodeIds: machines}
	return reply
}

func TestReconcileTellsLeakedDisksFromOthers(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	f.nameDisks(func(name string) string { return "pool/" + name })
	for _, id := range []string{"kept", "dropped", "named"} {
		h.settle(statestore.CreateVolume{Spec: specOf(id)})
	}
	h.apply(statestore.CreateVolume{Spec: specOf("pending")})
	kept, dropped, named := h.volume("kept"), h.volume("dropped"), h.volume("named")
	h.apply(statestore.DeregisterVolume{Volume: dropped.Spec.Key()}, statestore.DeregisterVolume{Volume: named.Spec.Key()})
	anothers := f.clientWith(csiplugin.Config{Cluster: "other"}).VolumeName(dropped)
	copied := "z/" + anothers + "@" + f.VolumeName(dropped)
	respelt := "y/" + f.VolumeName(kept)

	listing := page("", "1", "2", "3", anothers, copied, respelt, kept.Status.ExternalID, dropped.Status.ExternalID, f.VolumeName(h.volume("pending")))
	listing.Entries[0].Volume.VolumeContext = map[string]string{"volumeName": f.VolumeName(named)}
	listing.Entries[1].Volume.VolumeContext = map[string]string{"source": f.VolumeName(named)}
	f.reply("ListVolumes", listing)
	before := h.View().Index()
	found := h.reconcile()
	must.Eq(t, []string{"1", dropped.Status.ExternalID}, externalIDs(found.Leaked))
	must.Eq(t, []string{"2", "3", anothers, respelt, copied}, externalIDs(found.Unattributed))
	must.Eq(t, csiplugin.Differences{Leaked: found.Leaked, Unattributed: found.Unattributed}, found)
	must.Eq(t, before, h.View().Index())
	must.SliceEmpty(t, f.received("DeleteVolume"))
}

func TestReconcileCallsADiskGoneOnlyOnThePluginsWord(t *testing.T) {
	h := newHost(t, "n1")
	for _, id := range []string{"gone", "missed", "unsure", "deleting"} {
		h.register(id, id)
	}
	h.apply(statestore.DeleteVolume{Volume: volume.Key{ID: "deleting"}})
	h.plugins["n1"].on("ValidateVolumeCapabilities", func(_ context.Context, asked any) (proto.Message, error) {
		request := asked.(*csi.ValidateVolumeCapabilitiesRequest)
		switch request.GetVolumeId() {
		case "missed":
			confirmed := &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: request.GetVolumeCapabilities()}
			return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: confirmed}, nil
		case "unsure":
			return nil, status.Error(codes.Unauthenticated, "hunter2 is wrong")
		}
		return nil, status.Error(codes.NotFound, "no such disk")
	})
	found := h.reconcile()
	must.Len(t, 1, found.Gone)
	must.Eq(t, specOf("gone").Key(), found.Gone[0].Volume)
	must.Len(t, 1, found.Unconfirmed)
	must.Eq(t, "unsure", found.Unconfirmed[0].ExternalID)
	must.StrContains(t, found.Unconfirmed[0].Message, "[redacted] is wrong")
}

func TestReconcileComparesAttachments(t *testing.T) {
	h := newHost(t, "n1", "n2")
	key := h.register("db", "disk-1")
	compare := func(machines ...string) csiplugin.Differences {
		for _, f := range h.plugins {
			f.reply("ListVolumes", attachedTo("disk-1", machines...))
		}
		return h.reconcile()
	}
	on := func(machine string, node volume.NodeID) csiplugin.Attachment {
		return csiplugin.Attachment{Volume: key, ExternalID: "disk-1", ExternalNodeID: machine, Node: node}
	}
	var none csiplugin.Differences

	h.apply(mountDB("n1", "web-1")...) // the attach is due, so it may or may not have happened
	must.Eq(t, none, compare())
	must.Eq(t, none, compare("i-n1"))
	h.settle()
	must.Eq(t, none, compare("i-n1"))
	must.Eq(t, csiplugin.Differences{
		UnknownAttachments: []csiplugin.Attachment{on("i-n2", "n2"), on("i-stranger", "")},
		LostAttachments:    []csiplugin.Attachment{on("i-n1", "n1")},
	}, compare("i-stranger", "i-n2"))

	for _, f := range h.plugins {
		f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES)
	}
	must.Eq(t, none, compare())
	h.plugins["n1"].controllerLacks()
	h.settle(statestore.Release{Alloc: "web-1"})
	h.apply(mountDB("n2", "self-mounted")[0])
	must.Eq(t, none, compare("i-n2"))
}

func TestReconcileAsksEachNodeForItsOwnDisks(t *testing.T) {
	h := newHost(t, "n1", "n2")
	h.placeApart()
	for node, f := range h.plugins {
		spec := specOf(string(node))
		spec.Topology = volume.Topology{placeOf(node)}
		f.nameDisks(func(string) string { return "on-" + spec.ID })
		f.reply("ListVolumes", page("", "on-"+spec.ID))
		f.fail("ValidateVolumeCapabilities", status.New(codes.NotFound, "not here"))
		h.settle(statestore.CreateVolume{Spec: spec})
	}
	must.Eq(t, csiplugin.Differences{}, h.reconcile())

	h.apply(statestore.SetNodeStatus{Node: "n2", Status: fingerprint.Down})
	found := h.reconcile()
	must.SliceEmpty(t, found.Gone)
	must.Len(t, 1, found.Unconfirmed)
	must.Len(t, 1, found.Unreached)
	must.Eq(t, "n2", found.Unreached[0].Node)
}

func TestReconcileReportsNothingThatTheStoreDoesMeanwhile(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	f.nameDisks(func(name string) string { return name })
	f.fail("ValidateVolumeCapabilities", status.New(codes.NotFound, "no such disk"))
	h.settle(statestore.CreateVolume{Spec: specOf("old")})
	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS)
	h.report("n1")
	comparison := h.comparison()
	// During each listing one volume goes, one comes, and one does both.
	comparison.Reach = func(volume.NodeID) (csiplugin.Controller, error) {
		h.settle(statestore.DeleteVolume{Volume: volume.Key{ID: "old"}})
		h.settle(statestore.CreateVolume{Spec: specOf("old")}, statestore.CreateVolume{Spec: specOf("brief")})
		f.reply("ListVolumes", page("", h.volume("old").Status.ExternalID, h.volume("brief").Status.ExternalID))
		h.settle(statestore.DeleteVolume{Volume: volume.Key{ID: "brief"}})
		return f, nil
	}
	found, err := csiplugin.Reconcile(t.Context(), comparison)
	must.NoError(t, err)
	must.Eq(t, csiplugin.Differences{}, found)
	must.Len(t, 2, f.received("ListVolumes"))
}

func TestReconcileFailsWithoutAListing(t *testing.T) {
	fails := func(comparison csiplugin.Comparison, want error) {
		t.Helper()
		_, err := csiplugin.Reconcile(t.Context(), comparison)
		must.ErrorIs(t, err, want)
	}
	fails(csiplugin.Comparison{}, volume.Invalid)
	fails(newHost(t).comparison(), volume.ControllerUnavailable)
	h := newHost(t, "n1")
	h.plugins["n1"].controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES, csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS)
	fails(h.comparison(), volume.Unsupported)
	unreachable, noRoute := h.comparison(), errors.New("no route")
	unreachable.Reach = func(volume.NodeID) (csiplugin.Controller, error) { return nil, noRoute }
	fails(unreachable, noRoute)
}
