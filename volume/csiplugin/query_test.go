package csiplugin_test

import (
	"context"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func registered() volume.Spec {
	spec := stepOf(claims.Create).Volume.Spec
	spec.ExternalID, spec.Context, spec.Parameters = "disk-1", volumeContext, map[string]string{"type": "gp3"}
	spec.Capabilities = append(spec.Capabilities, volume.Capability{Access: volume.MultiNodeReaderOnly})
	return spec
}

func TestValidateTellsDoubtFromContradiction(t *testing.T) {
	type confirmed = csi.ValidateVolumeCapabilitiesResponse_Confirmed
	type capabilities = []*csi.VolumeCapability
	f, spec, other := newFake(t), registered(), map[string]string{"other": "value"}
	reader, flagless := mounted(csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY), proto.CloneOf(writer)
	flagless.GetMount().MountFlags = nil
	shared := mounted(csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER)
	block := &csi.VolumeCapability{AccessMode: writer.GetAccessMode(), AccessType: &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}}
	xfs := proto.CloneOf(writer)
	xfs.GetMount().FsType = "xfs"
	both := capabilities{writer, reader}
	for want, replies := range map[volume.Reason][]*confirmed{
		0: {
			{VolumeCapabilities: capabilities{reader, writer}}, {VolumeCapabilities: capabilities{writer, reader, shared}},
			{VolumeCapabilities: both, VolumeContext: spec.Context, Parameters: spec.Parameters},
		},
		volume.Unsupported: {
			nil, {}, {VolumeCapabilities: capabilities{writer}}, {VolumeCapabilities: capabilities{writer, writer}},
			{VolumeCapabilities: capabilities{flagless, reader}}, {VolumeCapabilities: capabilities{{AccessMode: writer.GetAccessMode()}}},
			{VolumeCapabilities: both, VolumeContext: other}, {VolumeCapabilities: both, Parameters: other},
		},
		volume.NoCapability: {
			{VolumeCapabilities: capabilities{shared}}, {VolumeCapabilities: capabilities{block, reader}}, {VolumeCapabilities: capabilities{xfs, reader}},
			{VolumeCapabilities: both, VolumeContext: map[string]string{"pool": "slow"}},
			{VolumeCapabilities: both, Parameters: map[string]string{"type": "io2"}},
		},
	} {
		for _, reply := range replies {
			f.reply("ValidateVolumeCapabilities", &csi.ValidateVolumeCapabilitiesResponse{Confirmed: reply})
			err := f.ValidateVolume(t.Context(), spec)
			must.Eq(t, want, volume.ReasonOf(err), must.Sprint(reply))
			must.Eq(t, want == 0, err == nil)
		}
	}
	mustEqual(t, &csi.ValidateVolumeCapabilitiesRequest{
		VolumeId: "disk-1", VolumeContext: volumeContext, VolumeCapabilities: both, Parameters: spec.Parameters, Secrets: secrets,
	}, f.received("ValidateVolumeCapabilities")[0].(proto.Message))
}

func TestValidateSendsMutableParametersOnlyIfOffered(t *testing.T) {
	f, spec := newFake(t), registered()
	spec.MutableParameters = map[string]string{"iops": "3000"}
	sentOnes := func(call int) map[string]string {
		must.ErrorIs(t, f.ValidateVolume(t.Context(), spec), volume.Unsupported)
		return f.received("ValidateVolumeCapabilities")[call].(*csi.ValidateVolumeCapabilitiesRequest).GetMutableParameters()
	}
	must.Eq(t, spec.MutableParameters, sentOnes(0))
	f.controllerLacks(csi.ControllerServiceCapability_RPC_MODIFY_VOLUME)
	must.MapEmpty(t, sentOnes(1))
}

func TestValidateRefusals(t *testing.T) {
	f, spec := newFake(t), registered()
	for code, reason := range map[codes.Code]volume.Reason{codes.NotFound: volume.NotFound, codes.Unimplemented: volume.Unsupported, codes.Unavailable: 0} {
		f.fail("ValidateVolumeCapabilities", status.New(code, "its words"))
		err := f.ValidateVolume(t.Context(), spec)
		must.ErrorContains(t, err, "its words")
		must.Eq(t, reason, volume.ReasonOf(err))
	}

	f.reply("ValidateVolumeCapabilities", &csi.ValidateVolumeCapabilitiesResponse{Message: "the context must be empty"})
	err := f.ValidateVolume(t.Context(), spec)
	must.ErrorIs(t, err, volume.Unsupported)
	must.ErrorContains(t, err, "the context must be empty")

	f = newFake(t)
	must.ErrorIs(t, f.ValidateVolume(t.Context(), stepOf(claims.Create).Volume.Spec), volume.Invalid)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER)
	spec.Capabilities[0].Access = volume.SingleNodeMultiWriter
	must.ErrorIs(t, f.ValidateVolume(t.Context(), spec), volume.NoCapability)
	f.reply("GetPluginCapabilities", &csi.GetPluginCapabilitiesResponse{})
	must.ErrorIs(t, f.ValidateVolume(t.Context(), spec), volume.Unsupported)
	must.SliceEmpty(t, f.received("ValidateVolumeCapabilities"))
}

func page(next string, ids ...string) *csi.ListVolumesResponse {
	reply := &csi.ListVolumesResponse{NextToken: next}
	for _, id := range ids {
		reply.Entries = append(reply.Entries, &csi.ListVolumesResponse_Entry{Volume: &csi.Volume{VolumeId: id}})
	}
	return reply
}

func TestListStartsAgainAndDropsRepeats(t *testing.T) {
	f := newFake(t)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES)
	pages := []*csi.ListVolumesResponse{page("old", "gone"), nil, page("2", "c", "b"), page("3"), page("", "b", "a")}
	f.on("ListVolumes", func(context.Context, any) (proto.Message, error) {
		if reply := pages[len(f.received("ListVolumes"))-1]; reply != nil {
			return reply, nil
		}
		return nil, status.Error(codes.Aborted, "bad token")
	})
	listed, err := f.ListVolumes(t.Context())
	must.NoError(t, err)
	must.Eq(t, []csiplugin.Listed{{ExternalID: "a"}, {ExternalID: "b"}, {ExternalID: "c"}}, listed)
	for i, token := range []string{"", "old", "", "2", "3"} {
		must.Eq(t, token, f.received("ListVolumes")[i].(*csi.ListVolumesRequest).GetStartingToken())
	}
}

func TestListTrustsAttachmentsOnlyIfOffered(t *testing.T) {
	f, reply := newFake(t), page("", "a", "b")
	reply.Entries[0].Volume = &csi.Volume{VolumeId: "a", CapacityBytes: 5, VolumeContext: volumeContext, AccessibleTopology: []*csi.Topology{{Segments: zoneA}}}
	reply.Entries[0].Status = &csi.ListVolumesResponse_VolumeStatus{PublishedNodeIds: []string{"i-1"}}
	f.reply("ListVolumes", reply)
	listed, err := f.ListVolumes(t.Context())
	must.NoError(t, err)
	must.Eq(t, []csiplugin.Listed{
		{ExternalID: "a", Bytes: 5, Context: volumeContext, Topology: volume.Topology{zoneA}, AttachedTo: []string{"i-1"}},
		{ExternalID: "b", AttachedTo: []string{}},
	}, listed)

	f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES)
	listed, err = f.ListVolumes(t.Context())
	must.NoError(t, err)
	must.Nil(t, listed[0].AttachedTo)
}

func TestListAlwaysEnds(t *testing.T) {
	for want, misbehave := range map[string]func(*fake){
		"unsupported: plugin ebs: the plugin cannot list volumes": func(f *fake) { f.controllerLacks(csi.ControllerServiceCapability_RPC_LIST_VOLUMES) },
		"Aborted":   func(f *fake) { f.fail("ListVolumes", status.New(codes.Aborted, "bad token")) },
		"no ID":     func(f *fake) { f.reply("ListVolumes", page("", "")) },
		"not ended": func(f *fake) { f.reply("ListVolumes", page("again", "a")) },
	} {
		f := newFake(t)
		misbehave(f)
		listed, err := f.ListVolumes(t.Context())
		must.ErrorContains(t, err, want)
		must.Nil(t, listed)
	}
}
