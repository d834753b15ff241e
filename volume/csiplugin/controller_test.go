package csiplugin_test

import (
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestCreate(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Create)
	spec := &step.Volume.Spec
	spec.Parameters, spec.SnapshotID = map[string]string{"type": "gp3"}, "snap-1"
	spec.Capabilities = append(spec.Capabilities, volume.Capability{Access: volume.MultiNodeReaderOnly, Attachment: volume.BlockDevice})
	f.reply("CreateVolume", &csi.CreateVolumeResponse{Volume: &csi.Volume{
		VolumeId: "disk-2", CapacityBytes: 25, VolumeContext: volumeContext, AccessibleTopology: []*csi.Topology{{Segments: zoneA}},
		ContentSource: sourceSnapshot("snap-1"),
	}})
	request, outcome := sent[*csi.CreateVolumeRequest](f, step)
	must.Eq(t, claims.Outcome{ExternalID: "disk-2", Bytes: 25, Context: volumeContext, Topology: volume.Topology{zoneA}}, outcome)
	must.Eq(t, "snap-1", request.GetVolumeContentSource().GetSnapshot().GetSnapshotId())
	mustEqual(t, &csi.CreateVolumeRequest{
		Name: f.VolumeName(step.Volume), CapacityRange: &csi.CapacityRange{RequiredBytes: 20, LimitBytes: 30},
		Parameters: spec.Parameters, Secrets: secrets, VolumeContentSource: request.GetVolumeContentSource(),
		VolumeCapabilities: []*csi.VolumeCapability{writer, {
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY},
			AccessType: &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}},
		}},
	}, request)

	spec.MinBytes, spec.MaxBytes, spec.SnapshotID, spec.CloneID = 0, 0, "", "disk-0"
	request, _ = sent[*csi.CreateVolumeRequest](f, step)
	must.Nil(t, request.GetCapacityRange())
	must.Eq(t, "disk-0", request.GetVolumeContentSource().GetVolume().GetVolumeId())
}

var (
	zoneA, zoneB, zoneC = volume.Segments{"zone": "a"}, volume.Segments{"zone": "b"}, volume.Segments{"zone": "c"}
	rackInA             = volume.Segments{"zone": "a", "rack": "7"}
)

func TestCreateSendsTopology(t *testing.T) {
	type places = volume.Topology
	read := func(sent []*csi.Topology) (all places) {
		for _, place := range sent {
			all = append(all, place.GetSegments())
		}
		return all
	}
	f, step := newFake(t), stepOf(claims.Create)
	for name, c := range map[string]struct{ required, preferred, wantRequired, wantPreferred places }{
		"none":           {},
		"in order":       {places{zoneA, zoneB}, places{zoneB, zoneA, zoneB}, places{zoneA, zoneB}, places{zoneB, zoneA}},
		"only preferred": {nil, places{zoneC}, nil, places{zoneC}},
		"outside":        {places{zoneA}, places{zoneC}, places{zoneA}, nil},
		"other case":     {places{zoneA}, places{{"Zone": "a"}}, places{zoneA}, places{zoneA}},
		"narrower":       {places{zoneB, zoneA}, places{rackInA}, places{zoneB, zoneA}, places{zoneA}},
		"wider":          {places{zoneB, rackInA}, places{zoneA}, places{zoneB, rackInA}, places{rackInA}},
		"everywhere":     {places{zoneA, {}}, places{{}}, nil, nil},
	} {
		step.Volume.Spec.Topology, step.Volume.Spec.Preferred = c.required, c.preferred
		request, _ := sent[*csi.CreateVolumeRequest](f, step)
		got := request.GetAccessibilityRequirements()
		must.Eq(t, c.wantRequired, read(got.GetRequisite()), must.Sprint(name))
		must.Eq(t, c.wantPreferred, read(got.GetPreferred()), must.Sprint(name))
		must.Eq(t, len(c.wantRequired)+len(c.wantPreferred) == 0, got == nil, must.Sprint(name))
	}

	step.Volume.Spec.Topology = places{zoneA}
	f.reply("CreateVolume", &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: "disk-2"}})
	_, outcome := sent[*csi.CreateVolumeRequest](f, step)
	must.SliceEmpty(t, outcome.Topology) // so the store keeps what was asked for

	f.reply("GetPluginCapabilities", strictcsi.PluginCapabilities(online, hasController))
	request, outcome := sent[*csi.CreateVolumeRequest](f, step)
	must.Nil(t, request.GetAccessibilityRequirements())
	must.Eq(t, places{{}}, outcome.Topology)
}

func TestAttachAndDetach(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Attach)
	f.reply("ControllerPublishVolume", &csi.ControllerPublishVolumeResponse{PublishContext: publishContext})
	want := &csi.ControllerPublishVolumeRequest{VolumeId: "disk-1", NodeId: "i-1", VolumeCapability: writer, Secrets: secrets, VolumeContext: volumeContext}
	attach := func(readOnly bool) {
		request, outcome := sent[*csi.ControllerPublishVolumeRequest](f, step)
		want.Readonly = readOnly
		mustEqual(t, want, request)
		must.Eq(t, claims.Outcome{PublishContext: publishContext}, outcome)
	}
	attach(false)
	step.ReadOnly = true
	attach(true)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_PUBLISH_READONLY)
	attach(false)

	step = stepOf(claims.Detach)
	for fenced, reason := range map[bool]csi.ControllerUnpublishVolumeRequest_Reason{
		false: csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED, true: csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_TIMEOUT,
	} {
		step.Fenced = fenced
		request, _ := sent[*csi.ControllerUnpublishVolumeRequest](f, step)
		mustEqual(t, &csi.ControllerUnpublishVolumeRequest{VolumeId: "disk-1", NodeId: "i-1", Secrets: secrets, Reason: reason}, request)
	}
	step.Fenced = true
	step.NodeOff = true
	request, _ := sent[*csi.ControllerUnpublishVolumeRequest](f, step)
	must.Eq(t, csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE, request.GetReason())
}

func sourceSnapshot(id string) *csi.VolumeContentSource {
	snapshot := &csi.VolumeContentSource_SnapshotSource{SnapshotId: id}
	return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: snapshot}}
}

func TestEachServiceGetsAModeThatItKnows(t *testing.T) {
	f, attach, stage := newFake(t), stepOf(claims.Attach), stepOf(claims.Stage)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER)
	attach.Capability.Access, stage.Capability.Access = volume.SingleNodeSingleWriter, volume.SingleNodeSingleWriter
	attached, _ := sent[*csi.ControllerPublishVolumeRequest](f, attach)
	staged, _ := sent[*csi.NodeStageVolumeRequest](f, stage)
	must.Eq(t, csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER, attached.GetVolumeCapability().GetAccessMode().GetMode())
	must.Eq(t, csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER, staged.GetVolumeCapability().GetAccessMode().GetMode())
}

func TestDelete(t *testing.T) {
	request, _ := sent[*csi.DeleteVolumeRequest](newFake(t), stepOf(claims.Delete))
	mustEqual(t, &csi.DeleteVolumeRequest{VolumeId: "disk-1", Secrets: secrets}, request)
}

func TestExpand(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Expand)
	f.reply("ControllerExpandVolume", &csi.ControllerExpandVolumeResponse{CapacityBytes: 24, NodeExpansionRequired: true})
	request, outcome := sent[*csi.ControllerExpandVolumeRequest](f, step)
	must.Eq(t, claims.Outcome{Bytes: 24, ExpandOnNodes: true}, outcome)
	mustEqual(t, &csi.ControllerExpandVolumeRequest{
		VolumeId: "disk-1", CapacityRange: &csi.CapacityRange{RequiredBytes: 20, LimitBytes: 30}, Secrets: secrets, VolumeCapability: writer,
	}, request)

	step.Volume.Spec.Capabilities = append(step.Volume.Spec.Capabilities, volume.Capability{Access: volume.SingleNodeWriter, Attachment: volume.BlockDevice})
	request, _ = sent[*csi.ControllerExpandVolumeRequest](f, step)
	must.Nil(t, request.GetVolumeCapability())
}

func TestCreateKeepsItsMutableParametersAndModifyFollows(t *testing.T) {
	h, spec := newHost(t, "n1"), specOf("db")
	f, slow, fast := h.plugins["n1"], map[string]string{"iops": "3000"}, map[string]string{"iops": "9000"}
	spec.MutableParameters = slow
	h.apply(statestore.CreateVolume{Spec: spec})
	spec.MutableParameters = fast
	h.settle(statestore.UpdateVolume{Spec: spec})
	must.Eq(t, slow, f.received("CreateVolume")[0].(*csi.CreateVolumeRequest).GetMutableParameters())
	want := &csi.ControllerModifyVolumeRequest{VolumeId: "disk-1", MutableParameters: fast, Secrets: secrets}
	mustEqual(t, want, f.received("ControllerModifyVolume")[0].(*csi.ControllerModifyVolumeRequest))
	must.Eq(t, fast, h.volume("db").Status.MutableParameters)
}

func TestExpandOnNodesAlone(t *testing.T) {
	f := newFake(t)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_EXPAND_VOLUME)
	outcome, err := f.Perform(t.Context(), stepOf(claims.Expand))
	must.NoError(t, err)
	must.Eq(t, claims.Outcome{ExpandOnNodes: true, OnlyOnNodes: true}, outcome)
	must.SliceEmpty(t, f.received("ControllerExpandVolume"))
}

func TestControllerIsCalledOnlyForWhatItOffers(t *testing.T) {
	restore, clone := stepOf(claims.Create), stepOf(claims.Create)
	restore.Volume.Spec.SnapshotID, clone.Volume.Spec.CloneID = "snap-1", "disk-0"
	tuned := stepOf(claims.Create)
	tuned.Volume.Status.MutableParameters = map[string]string{"iops": "3000"}
	for capability, steps := range map[csi.ControllerServiceCapability_RPC_Type][]claims.Step{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME:   {stepOf(claims.Create), stepOf(claims.Delete)},
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME:          {stepOf(claims.Expand)},
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT: {restore, stepOf(claims.TakeSnapshot), stepOf(claims.DeleteSnapshot)},
		csi.ControllerServiceCapability_RPC_MODIFY_VOLUME:          {tuned, stepOf(claims.Modify)},
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME:           {clone},
	} {
		f, nodeOnly := newFake(t), newFake(t)
		f.reply("GetPluginCapabilities", strictcsi.PluginCapabilities(offline, hasController))
		f.controllerLacks(capability)
		nodeOnly.reply("GetPluginCapabilities", &csi.GetPluginCapabilitiesResponse{})
		for _, step := range steps {
			f.refuses(step, volume.Unsupported)
			nodeOnly.refuses(step, volume.Unsupported)
		}
	}
}
