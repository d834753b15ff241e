package csiplugin_test

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func TestNewNamesEachBadField(t *testing.T) {
	_, err := csiplugin.New(csiplugin.Config{MountDir: "mounts", Timeout: -1})
	must.ErrorIs(t, err, volume.Invalid)
	for _, field := range []string{"Plugin", "Endpoint", "Cluster", "MountDir", "Timeout"} {
		must.ErrorContains(t, err, field)
	}
	_, err = csiplugin.New(csiplugin.Config{Plugin: "ebs", Cluster: "test", Endpoint: "tcp://localhost:1"})
	must.ErrorContains(t, err, "must be a Unix socket")
}

func TestSocketPathStaysText(t *testing.T) {
	socket := socketPath(t, "a %41#b.sock")
	listener, err := net.Listen("unix", socket)
	must.NoError(t, err)
	newFake(t).serve(listener)
	for _, endpoint := range []string{socket, "unix:" + socket, "unix://" + socket} {
		must.NoError(t, newClient(t, csiplugin.Config{Endpoint: endpoint}).FingerprintNode(t.Context(), &fingerprint.Node{}))
	}
	err = newClient(t, csiplugin.Config{Endpoint: socket + "2"}).FingerprintNode(t.Context(), &fingerprint.Node{})
	must.Eq(t, codes.Unavailable, status.Code(err))
}

func TestReconnectsSoonAfterALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, node := newFake(t), fingerprint.Node{}
		must.NoError(t, f.FingerprintNode(t.Context(), &node))
		f.stop()
		for range 100 {
			must.Error(t, f.FingerprintNode(t.Context(), &node))
			<-time.After(5 * time.Second)
		}
		f.start()
		<-time.After(3 * time.Second)
		must.NoError(t, f.FingerprintNode(t.Context(), &node))
	})
}

func TestFingerprintReadsEachCapability(t *testing.T) {
	for capability, want := range map[csi.ControllerServiceCapability_RPC_Type]fingerprint.CSIController{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME:     {Creates: true},
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME: {Attaches: true},
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY:         {AttachesReadOnly: true},
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES:             {Lists: true},
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME:            {Expands: true},
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME:             {Clones: true},
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT:   {Snapshots: true},
		csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS:           {ListsSnapshots: true},
		csi.ControllerServiceCapability_RPC_MODIFY_VOLUME:            {Modifies: true},
		csi.ControllerServiceCapability_RPC_GET_CAPACITY:             {ReportsCapacity: true},
		99: {},
	} {
		f, node := newFake(t), fingerprint.Node{}
		f.reply("GetPluginCapabilities", strictcsi.PluginCapabilities(offline, hasController))
		reply := strictcsi.ControllerCapabilities(capability)
		reply.Capabilities = append(reply.Capabilities, &csi.ControllerServiceCapability{})
		f.reply("ControllerGetCapabilities", reply)
		must.NoError(t, f.FingerprintController(t.Context(), &node))
		want.Healthy = true
		must.Eq(t, want, node.CSIControllers["ebs"])
	}
	for capability, want := range map[csi.NodeServiceCapability_RPC_Type]fingerprint.CSINode{
		csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME:     {Stages: true},
		csi.NodeServiceCapability_RPC_EXPAND_VOLUME:            {Expands: true},
		csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER: {SingleNodeMultiWriter: true},
		99: {},
	} {
		f, node := newFake(t), fingerprint.Node{}
		want.Healthy, want.HasController, want.ExternalNodeID, want.AttachLimit, want.Topology = true, true, "i-1", 25, volume.Segments{"zone": "a"}
		f.reply("NodeGetCapabilities", strictcsi.NodeCapabilities(capability))
		f.reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "i-1", MaxVolumesPerNode: 25, AccessibleTopology: &csi.Topology{Segments: want.Topology}})
		must.NoError(t, f.FingerprintNode(t.Context(), &node))
		must.Eq(t, want, node.CSINodes["ebs"])
	}
}

func TestFingerprintOfANodeOnlyPlugin(t *testing.T) {
	f, node := newFake(t), fingerprint.Node{}
	f.reply("GetPluginCapabilities", &csi.GetPluginCapabilitiesResponse{})
	f.reply("NodeGetCapabilities", &csi.NodeGetCapabilitiesResponse{})
	f.fail("NodeGetInfo", status.New(codes.Unimplemented, ""))
	must.NoError(t, f.FingerprintNode(t.Context(), &node))
	must.ErrorIs(t, f.FingerprintController(t.Context(), &node), volume.Unsupported)
	must.Eq(t, fingerprint.Node{CSINodes: map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true}}}, node)
	must.SliceEmpty(t, f.received("ControllerGetCapabilities"))
}

func TestUnhealthyPluginKeepsItsCapabilities(t *testing.T) {
	for name, sicken := range map[string]func(*fake){
		"starting":     func(f *fake) { f.reply("Probe", &csi.ProbeResponse{Ready: wrapperspb.Bool(false)}) },
		"failing":      func(f *fake) { f.fail("Probe", status.New(codes.FailedPrecondition, "no iscsid")) },
		"hanging":      func(f *fake) { f.hang("Probe") },
		"half failing": func(f *fake) { f.fail("GetPluginCapabilities", status.New(codes.Internal, "oops")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				report := func(f *fake, node fingerprint.Node, healthy bool) fingerprint.Node {
					must.Eq(t, healthy, f.FingerprintNode(t.Context(), &node) == nil)
					must.Eq(t, healthy, f.FingerprintController(t.Context(), &node) == nil)
					return node
				}
				f, never := newFake(t), newFake(t)
				f.reply("Probe", &csi.ProbeResponse{Ready: wrapperspb.Bool(true)})
				before := report(f, fingerprint.Node{}, true)
				sicken(f)
				sicken(never)
				must.Eq(t, fingerprint.Node{}, report(never, fingerprint.Node{}, false))
				for _, after := range []fingerprint.Node{report(f, fingerprint.Node{}, false), report(never, before, false)} {
					node, controller := after.CSINodes["ebs"], after.CSIControllers["ebs"]
					must.False(t, node.Healthy || controller.Healthy)
					must.True(t, node.Stages && node.ExternalNodeID == "i-1" && controller.Attaches && controller.ExpandsOnline)
				}
			})
		})
	}
}

func TestBadNodeInfoStaysOutOfTheFingerprint(t *testing.T) {
	for _, info := range []*csi.NodeGetInfoResponse{
		{}, {NodeId: "i\x00"}, {NodeId: "i", MaxVolumesPerNode: -1},
		{NodeId: "i", AccessibleTopology: &csi.Topology{Segments: map[string]string{"zone": "a", "Zone": "b"}}},
	} {
		f, node := newFake(t), fingerprint.Node{}
		f.reply("NodeGetInfo", info)
		must.ErrorContains(t, f.FingerprintNode(t.Context(), &node), "unusable")
		must.MapEmpty(t, node.CSINodes)
	}
}
