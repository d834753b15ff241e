package csiplugin_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// These tests have the fake plugin do what real drivers do.

// nameDisks has a plugin give each disk the ID that idOf makes of its name.
func (f *fake) nameDisks(idOf func(name string) string) {
	f.on("CreateVolume", func(_ context.Context, request any) (proto.Message, error) {
		name := request.(*csi.CreateVolumeRequest).GetName()
		return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: idOf(name)}}, nil
	})
}

func TestNodeLocalDiskIsMadeAndDeletedOnItsOwnNode(t *testing.T) {
	h := newHost(t, "n1", "n2", "n3")
	h.placeApart()
	spec := specOf("db")
	spec.Topology = volume.Topology{placeOf("n2"), placeOf("n3")}
	h.settle(statestore.CreateVolume{Spec: spec})
	must.Eq(t, volume.Topology{placeOf("n2")}, h.volume("db").Status.Topology)
	h.settle(statestore.DeleteVolume{Volume: spec.Key()})
	for node, want := range map[volume.NodeID]int{"n1": 0, "n2": 1, "n3": 0} {
		must.Len(t, want, h.plugins[node].received("CreateVolume"))
		must.Len(t, want, h.plugins[node].received("DeleteVolume"))
	}
}

func TestTemplatesVolumeWithNoTopologyIsUsableWhereverItWasAllowed(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Create)
	step.Volume.Spec.Topology = volume.Topology{zoneA}
	for _, allowed := range []volume.Topology{{zoneA, zoneB}, {{}}} {
		step.Allowed = allowed
		_, outcome := sent[*csi.CreateVolumeRequest](f, step)
		must.Eq(t, allowed, outcome.Topology)
	}
	step.Volume.Status.Home = volume.Home{Node: "n1", Segments: rackInA}
	_, outcome := sent[*csi.CreateVolumeRequest](f, step)
	must.Eq(t, volume.Topology{rackInA}, outcome.Topology)
}

func TestClaimWhoseStageNeverSucceededCanEnd(t *testing.T) {
	h := newHost(t, "n1")
	key := h.register("db", "disk-1")
	for _, call := range []string{"NodeStageVolume", "NodeUnstageVolume"} {
		h.plugins["n1"].fail(call, status.New(codes.NotFound, "no such disk"))
	}
	h.apply(mountDB("n1", "web-1")...)
	must.NoError(t, h.takeStep())
	must.ErrorContains(t, h.takeStep(), "NodeStageVolume")
	h.settle(statestore.Release{Alloc: "web-1"})
	must.SliceEmpty(t, h.View().ClaimsOnVolume(key))
	left, err := filepath.Glob(filepath.Join(h.plugins["n1"].dir, "*", "*"))
	must.NoError(t, err)
	must.SliceEmpty(t, left)
}

func TestUnknownDiskIsUnmountedOnlyIfNothingIsAtItsPath(t *testing.T) {
	f := newFake(t)
	link := filepath.Join(t.TempDir(), "link")
	must.NoError(t, os.Symlink(f.dir, link))
	problems := map[string]string{f.dir: "", filepath.Join(f.dir, "no", "such"): "", link: "is still a link"}
	if _, err := os.Stat("/proc/self"); err == nil {
		problems["/proc"] = "something is still mounted"
	}
	for _, kind := range []claims.StepKind{claims.Unstage, claims.Unpublish} {
		f.fail(calls[kind], status.New(codes.NotFound, "no such disk"))
		for path, problem := range problems {
			step := stepOf(kind)
			step.StagingPath, step.TargetPath = path, path
			_, err := f.Perform(t.Context(), step)
			if problem == "" {
				must.NoError(t, err)
				continue
			}
			must.ErrorContains(t, err, problem)
			must.False(t, claims.FailureOf(err).Final)
		}
	}
}

func TestExpansionIsOnlineUnlessDeclaredOfflineAlone(t *testing.T) {
	both := strictcsi.PluginCapabilities(offline, hasController)
	both.Capabilities = append(both.Capabilities, strictcsi.PluginCapabilities(online).GetCapabilities()...)
	for declared, growsInUse := range map[*csi.GetPluginCapabilitiesResponse]bool{
		strictcsi.PluginCapabilities(csi.PluginCapability_VolumeExpansion_UNKNOWN, hasController): true,
		strictcsi.PluginCapabilities(online, hasController):                                       true,
		strictcsi.PluginCapabilities(offline, hasController):                                      false,
		both: true,
	} {
		h := newHost(t, "n1")
		h.plugins["n1"].reply("GetPluginCapabilities", declared)
		h.report("n1")
		h.settle(statestore.CreateVolume{Spec: specOf("db")})
		h.settle(mountDB("n1", "web-1")...)
		h.settle(growTo("db", 40))
		must.Eq(t, growsInUse, h.volume("db").Status.Bytes == 40)
		h.settle(statestore.Release{Alloc: "web-1"})
		must.Eq(t, 40, h.volume("db").Status.Bytes)
	}
}

func growTo(id string, bytes int64) statestore.Command {
	spec := specOf(id)
	spec.MinBytes = bytes
	return statestore.UpdateVolume{Spec: spec}
}

func TestNodeThatDoesNotExpandOwesNothingAndClaimsNoGrowth(t *testing.T) {
	h := newHost(t, "n1")
	f := h.plugins["n1"]
	f.controllerLacks(csi.ControllerServiceCapability_RPC_EXPAND_VOLUME)
	h.report("n1")
	h.settle(statestore.CreateVolume{Spec: specOf("db")})
	h.settle(mountDB("n1", "web-1")...)
	h.apply(growTo("db", 40))
	must.NoError(t, h.takeStep())

	f.nodeLacks(csi.NodeServiceCapability_RPC_EXPAND_VOLUME)
	err := h.takeStep()
	must.ErrorContains(t, err, "does not expand volumes on this node")
	must.False(t, claims.FailureOf(err).Final)
	h.report("n1")
	must.SliceEmpty(t, h.due())
	must.SliceEmpty(t, f.received("NodeExpandVolume"))
	must.Less(t, 40, h.volume("db").Status.Bytes)
}

func TestNamesThatAreCutStayApart(t *testing.T) {
	h := newHost(t, "n1")
	h.plugins["n1"].nameDisks(func(name string) string { return strings.ReplaceAll(name, "-", "")[:31] })
	ids := []string{"postgres-production-data[0]", "postgres-production-data[1]"}
	h.settle(statestore.CreateVolume{Spec: specOf(ids[0])}, statestore.CreateVolume{Spec: specOf(ids[1])})
	must.Eq(t, volume.Ready, h.volume(ids[1]).Status.State)
	must.NotEq(t, h.volume(ids[0]).Status.ExternalID, h.volume(ids[1]).Status.ExternalID)
}

func TestCopyThatIsNotConfirmedComesWithAWarning(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Create)
	step.Volume.Spec.SnapshotID = "snap-1"
	for named, warning := range map[*csi.VolumeContentSource]string{nil: "named no source", sourceSnapshot("snap-2"): "named another source"} {
		f.reply("CreateVolume", &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: "disk-1", ContentSource: named}})
		_, outcome := sent[*csi.CreateVolumeRequest](f, step)
		must.StrContains(t, outcome.Warning, warning)
	}
}

func TestAttachThatIsNotOfferedSucceedsWithNoCall(t *testing.T) {
	f, nodeOnly := newFake(t), newFake(t)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME)
	nodeOnly.reply("GetPluginCapabilities", &csi.GetPluginCapabilitiesResponse{})
	for _, kind := range []claims.StepKind{claims.Attach, claims.Detach} {
		f.skips(stepOf(kind))
		nodeOnly.skips(stepOf(kind))
	}
}

func TestStartingPluginIsNotTakenAtItsWord(t *testing.T) {
	f := newFake(t)
	f.reply("Probe", &csi.ProbeResponse{Ready: wrapperspb.Bool(false)})
	f.reply("ControllerGetCapabilities", &csi.ControllerGetCapabilitiesResponse{})
	f.reply("NodeGetCapabilities", &csi.NodeGetCapabilitiesResponse{})
	for _, kind := range []claims.StepKind{claims.Create, claims.Delete, claims.Expand, claims.Attach, claims.Detach, claims.Stage, claims.Unstage} {
		_, err := f.Perform(t.Context(), stepOf(kind))
		must.ErrorContains(t, err, "still starting")
		must.False(t, claims.FailureOf(err).Final)
	}
}

// gRPC uses the code for lack of room when a reply is too large, by which time the disk has been made.
func TestReplyThatIsTooLargeIsNoLackOfRoom(t *testing.T) {
	f := newFake(t)
	f.fail("CreateVolume", status.New(codes.ResourceExhausted, "trying to send message larger than max (9 vs. 8)"))
	_, err := f.Perform(t.Context(), stepOf(claims.Create))
	must.Eq(t, claims.Failure{Message: err.Error()}, claims.FailureOf(err))
}

func TestRefusalNamesTheFieldThatBreaksALimit(t *testing.T) {
	long := strings.Repeat("x", 2100)
	large := map[string]string{"a": long, "b": long}
	f := newFake(t)
	for _, c := range []struct {
		kind  claims.StepKind
		field string
		spoil func(*claims.Step)
	}{
		{claims.Create, "Parameters is over", func(s *claims.Step) { s.Volume.Spec.Parameters = large }},
		{claims.Modify, "MutableParameters is over", func(s *claims.Step) { s.Volume.Spec.MutableParameters = large }},
		{claims.Create, "MountFlags is over", func(s *claims.Step) { s.Volume.Spec.MountFlags = volume.NewMountFlags(long, long) }},
		{claims.Stage, "MountFlags is over", func(s *claims.Step) { s.Volume.Spec.MountFlags = volume.NewMountFlags(long, long) }},
		{claims.Delete, "Secrets is over", func(s *claims.Step) { s.Volume.Spec.Secrets = volume.NewSecrets(large) }},
		{claims.Delete, "Secrets has a key", func(s *claims.Step) { s.Volume.Spec.Secrets = volume.NewSecrets(map[string]string{"a b": "hunter2"}) }},
		{claims.Attach, ": Context is over", func(s *claims.Step) { s.Volume.Status.Context = large }},
		{claims.Stage, "PublishContext is over", func(s *claims.Step) { s.PublishContext = large }},
		{claims.Unstage, "StagingPath", func(s *claims.Step) { s.StagingPath = "/" + long }},
		{claims.Unpublish, "TargetPath", func(s *claims.Step) { s.TargetPath = "/" + long }},
	} {
		step := stepOf(c.kind)
		step.ShortPaths = true
		for _, code := range []codes.Code{codes.InvalidArgument, codes.Unauthenticated} {
			f.fail(calls[c.kind], status.New(code, "no"))
			spoilt := step
			c.spoil(&spoilt)
			_, err := f.Perform(t.Context(), spoilt)
			must.ErrorContains(t, err, c.field)
			must.StrNotContains(t, err.Error(), "xxx")
			_, err = f.Perform(t.Context(), step)
			must.StrNotContains(t, err.Error(), c.field)
		}
	}
}
