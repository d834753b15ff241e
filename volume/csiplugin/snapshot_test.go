package csiplugin_test

import (
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func aSnapshot() *volume.Snapshot {
	return &volume.Snapshot{
		Spec:   volume.SnapshotSpec{ID: "Nightly #1", Source: "db[0]", Plugin: "ebs", Secrets: volume.NewSecrets(secrets)},
		Status: volume.SnapshotStatus{Origin: volume.Created, Incarnation: 7, ExternalID: "snap-1", SourceExternalID: "disk-1"},
	}
}

func (f *fake) takes(snapshot *csi.Snapshot) {
	f.reply("CreateSnapshot", &csi.CreateSnapshotResponse{Snapshot: snapshot})
}

func (f *fake) listsSnapshots(snapshots ...*csi.Snapshot) {
	reply := &csi.ListSnapshotsResponse{}
	for _, snapshot := range snapshots {
		reply.Entries = append(reply.Entries, &csi.ListSnapshotsResponse_Entry{Snapshot: snapshot})
	}
	f.reply("ListSnapshots", reply)
}

func (f *fake) hidesSnapshots() {
	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS, csi.ControllerServiceCapability_RPC_GET_SNAPSHOT)
}

func (h *host) snapshot(id string) volume.Snapshot {
	snapshot, found := h.View().Snapshot(volume.Key{ID: id})
	must.True(h.t, found)
	return snapshot
}

func TestSnapshotIsTakenPolledRestoredAndDeleted(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	f.hidesSnapshots()
	h.register("db", "disk-0")
	parameters := map[string]string{"tier": "archive"}
	h.apply(statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: "nightly", Source: "db", Parameters: parameters}})
	f.takes(&csi.Snapshot{SnapshotId: "snap-1"})
	for range 2 {
		must.NoError(t, h.takeStep())
		must.Eq(t, volume.SnapshotCut, h.snapshot("nightly").Status.State)
	}
	f.takes(&csi.Snapshot{SnapshotId: "snap-1", ReadyToUse: true, SizeBytes: 15, AccessibleTopology: []*csi.Topology{{}}})
	h.settle()
	snapshot := h.snapshot("nightly")
	must.Eq(t, volume.SnapshotReady, snapshot.Status.State)
	must.Eq(t, 15, snapshot.Status.Bytes)
	must.Len(t, 1, snapshot.Status.Topology)
	must.Len(t, 3, f.received("CreateSnapshot"))
	for _, request := range f.received("CreateSnapshot") {
		want := &csi.CreateSnapshotRequest{Name: f.SnapshotName(snapshot), SourceVolumeId: "disk-0", Parameters: parameters, Secrets: secrets}
		mustEqual(t, want, request.(proto.Message))
	}

	restored := specOf("restored")
	restored.FromSnapshot = "nightly"
	h.settle(statestore.CreateVolume{Spec: restored})
	mustEqual(t, sourceSnapshot("snap-1"), f.received("CreateVolume")[0].(*csi.CreateVolumeRequest).GetVolumeContentSource())

	h.settle(statestore.DeleteSnapshot{Snapshot: snapshot.Spec.Key()})
	mustEqual(t, &csi.DeleteSnapshotRequest{SnapshotId: "snap-1", Secrets: secrets}, f.received("DeleteSnapshot")[0].(proto.Message))
}

func TestPollNeverTakesAnotherSnapshotForTheOneThatWasCut(t *testing.T) {
	f, poll := newFake(t), stepOf(claims.PollSnapshot)
	f.takes(&csi.Snapshot{SnapshotId: "snap-2", ReadyToUse: true})
	f.listsSnapshots(&csi.Snapshot{SnapshotId: "unrelated", ReadyToUse: true})
	_, err := f.Perform(t.Context(), poll)
	must.ErrorContains(t, err, "does not list the snapshot")
	must.False(t, claims.FailureOf(err).Final)
	must.SliceEmpty(t, f.received("CreateSnapshot"))

	f.fail("ListSnapshots", status.New(codes.Unimplemented, "advertised, but not written"))
	_, err = f.Perform(t.Context(), poll)
	must.ErrorContains(t, err, `has taken another, "snap-2"`)
	must.True(t, claims.FailureOf(err).Final)
}

func TestPollOutlivesTheSourceWhereTheSnapshotCanBeLookedUp(t *testing.T) {
	f := newFake(t)
	f.fail("CreateSnapshot", status.New(codes.NotFound, "no such volume"))
	for _, usable := range []bool{false, true} {
		f.listsSnapshots(&csi.Snapshot{SnapshotId: "snap-1", ReadyToUse: usable, SizeBytes: 15})
		outcome, err := f.Perform(t.Context(), stepOf(claims.PollSnapshot))
		must.NoError(t, err)
		must.Eq(t, claims.Outcome{ExternalID: "snap-1", Bytes: 15, Usable: usable}, outcome)
	}

	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS)
	f.reply("GetSnapshot", &csi.GetSnapshotResponse{Snapshot: &csi.Snapshot{SnapshotId: "snap-1", ReadyToUse: true}})
	outcome, err := f.Perform(t.Context(), stepOf(claims.PollSnapshot))
	must.NoError(t, err)
	must.True(t, outcome.Usable)
	mustEqual(t, &csi.GetSnapshotRequest{SnapshotId: "snap-1", Secrets: secrets}, f.received("GetSnapshot")[0].(proto.Message))

	f.hidesSnapshots()
	_, err = f.Perform(t.Context(), stepOf(claims.PollSnapshot))
	must.ErrorContains(t, err, "register it again")
}

func TestUnusableSnapshotReplyIsNotFinal(t *testing.T) {
	f := newFake(t)
	for _, taken := range []*csi.Snapshot{nil, {SnapshotId: "snap-1", SizeBytes: -1}} {
		f.takes(taken)
		_, err := f.Perform(t.Context(), stepOf(claims.TakeSnapshot))
		must.ErrorContains(t, err, "unusable")
		must.False(t, claims.FailureOf(err).Final)
	}
}

func TestSnapshotNamesStayApartAndNeverChange(t *testing.T) {
	f, snapshot := newFake(t), aSnapshot()
	name := f.SnapshotName(*snapshot)
	must.Eq(t, "sh3okza2nb6j2k6hpg6ca6xfxhsm5rn-berth-nightly-1", name)
	must.NotEq(t, name[:31], f.clientWith(csiplugin.Config{Cluster: "other"}).SnapshotName(*snapshot)[:31])
	snapshot.Status.Incarnation++
	must.NotEq(t, name[:31], f.SnapshotName(*snapshot)[:31])
	snapshot.Spec.ID = strings.Repeat("x", 200)
	must.LessEq(t, 63, len(f.SnapshotName(*snapshot)))
}

func TestFindSnapshot(t *testing.T) {
	f := newFake(t)
	spec := volume.SnapshotSpec{ID: "old", Plugin: "ebs", ExternalID: "snap-1", Secrets: volume.NewSecrets(secrets)}
	f.listsSnapshots(&csi.Snapshot{SnapshotId: "snap-0"}, &csi.Snapshot{SnapshotId: "snap-1", SourceVolumeId: "disk-1", SizeBytes: 15, ReadyToUse: true})
	found, err := f.FindSnapshot(t.Context(), spec)
	must.NoError(t, err)
	must.Eq(t, csiplugin.Listed{ExternalID: "snap-1", SourceExternalID: "disk-1", Bytes: 15, Usable: true}, found)
	mustEqual(t, &csi.ListSnapshotsRequest{SnapshotId: "snap-1", MaxEntries: 500, Secrets: secrets}, f.received("ListSnapshots")[0].(proto.Message))

	fails := func() error {
		_, err := f.FindSnapshot(t.Context(), spec)
		return err
	}
	f.listsSnapshots()
	must.ErrorIs(t, fails(), volume.NotFound)
	f.fail("ListSnapshots", status.New(codes.Internal, "hunter2 is wrong"))
	must.ErrorContains(t, fails(), "[redacted] is wrong")
	f.hidesSnapshots()
	must.ErrorIs(t, fails(), volume.Unsupported)
	spec.Plugin = "efs"
	must.ErrorIs(t, fails(), volume.Invalid)
}

func TestReconcileCoversSnapshotsEvenIfVolumesAreNotListed(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES)
	f.nameDisks(func(name string) string { return name })
	h.settle(statestore.CreateVolume{Spec: specOf("db")})
	take := func(id string) *csi.Snapshot {
		h.apply(statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: id, Source: "db"}})
		return &csi.Snapshot{SnapshotId: f.VolumeName(h.volume("db")) + "@" + f.SnapshotName(h.snapshot(id)), ReadyToUse: true}
	}
	taken := map[string]*csi.Snapshot{}
	for _, id := range []string{"kept", "dropped", "gone"} {
		taken[id] = take(id)
		f.takes(taken[id])
		h.settle()
	}
	h.apply(statestore.DeregisterSnapshot{Snapshot: volume.Key{ID: "dropped"}})
	byHand := &csi.Snapshot{SnapshotId: f.VolumeName(h.volume("db")) + "@by-hand"}
	f.listsSnapshots(taken["kept"], taken["dropped"], take("pending"), byHand)

	found := h.reconcile()
	must.Eq(t, []string{taken["dropped"].GetSnapshotId()}, externalIDs(found.LeakedSnapshots))
	must.Eq(t, []string{byHand.GetSnapshotId()}, externalIDs(found.UnattributedSnapshots))
	must.Len(t, 1, found.GoneSnapshots)
	must.Eq(t, "gone", found.GoneSnapshots[0].Volume.ID)
	must.Len(t, 1, found.Unreached)
	must.StrContains(t, found.Unreached[0].Message, "cannot list volumes")
	must.SliceEmpty(t, found.Unconfirmed)

	volumesOnly := h.comparison()
	volumesOnly.Reach = func(volume.NodeID) (csiplugin.Controller, error) { return struct{ csiplugin.Controller }{f}, nil }
	_, err := csiplugin.Reconcile(t.Context(), volumesOnly)
	must.ErrorIs(t, err, volume.Unsupported)
}
