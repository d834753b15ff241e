package csiplugin_test

import (
	"context"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/go-set/v3"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

const (
	hasController = csi.PluginCapability_Service_CONTROLLER_SERVICE
	hasTopology   = csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS
	online        = csi.PluginCapability_VolumeExpansion_ONLINE
	offline       = csi.PluginCapability_VolumeExpansion_OFFLINE
)

// calls has the call that each kind of step stands for.
var calls = map[claims.StepKind]string{
	claims.Create: "CreateVolume", claims.Delete: "DeleteVolume", claims.Expand: "ControllerExpandVolume",
	claims.Attach: "ControllerPublishVolume", claims.Detach: "ControllerUnpublishVolume",
	claims.Stage: "NodeStageVolume", claims.Unstage: "NodeUnstageVolume",
	claims.Publish: "NodePublishVolume", claims.Unpublish: "NodeUnpublishVolume", claims.ExpandNode: "NodeExpandVolume",
	claims.Modify:       "ControllerModifyVolume",
	claims.TakeSnapshot: "CreateSnapshot", claims.PollSnapshot: "CreateSnapshot", claims.DeleteSnapshot: "DeleteSnapshot",
}

type answer func(ctx context.Context, request any) (proto.Message, error)

// fake is a plugin that says what it is told to, with a client of it. It starts with every
// capability, some unknown ones too, and gives an empty reply to any call that has no answer.
type fake struct {
	*csiplugin.Client
	t        *testing.T
	dir      string
	listener atomic.Pointer[bufconn.Listener]
	stop     func()

	mu       sync.Mutex
	answers  map[string]answer
	requests map[string][]any
	services *set.Set[string]
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, dir: t.TempDir(), answers: map[string]answer{}, requests: map[string][]any{}, services: set.New[string](0)}
	f.reply("GetPluginCapabilities", strictcsi.PluginCapabilities(online, hasController, hasTopology, 99))
	f.controllerLacks()
	f.nodeLacks()
	f.reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "i-1"})
	f.reply("CreateVolume", &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: "disk-1"}})
	f.start()
	dial := func(ctx context.Context) (net.Conn, error) { return f.listener.Load().DialContext(ctx) }
	f.Client = newClient(t, csiplugin.Config{Dial: dial, MountDir: f.dir})
	return f
}

func (f *fake) start() {
	f.listener.Store(bufconn.Listen(64 << 10))
	f.stop = f.serve(f.listener.Load()).Stop
}

func newClient(t *testing.T, config csiplugin.Config) *csiplugin.Client {
	if config.Plugin = "ebs"; config.Cluster == "" {
		config.Cluster = "test"
	}
	client, err := csiplugin.New(config)
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, client.Close()) })
	return client
}

// socketPath is shorter than one under t.TempDir, which can pass the limit on a socket's address.
func socketPath(t *testing.T, name string) string {
	dir, err := os.MkdirTemp("", "csi") //nolint:usetesting // see above
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, name)
}

func (f *fake) serve(listener net.Listener) *grpc.Server {
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		call := path.Base(info.FullMethod)
		f.mu.Lock()
		f.requests[call] = append(f.requests[call], request)
		f.services.Insert(strings.TrimPrefix(path.Dir(info.FullMethod), "/csi.v1."))
		answer := f.answers[call]
		f.mu.Unlock()
		if answer == nil {
			return &emptypb.Empty{}, nil
		}
		return answer(ctx, request)
	}))
	csi.RegisterIdentityServer(server, csi.UnimplementedIdentityServer{})
	csi.RegisterControllerServer(server, csi.UnimplementedControllerServer{})
	csi.RegisterNodeServer(server, csi.UnimplementedNodeServer{})
	go server.Serve(listener) //nolint:errcheck // it ends only when it is stopped
	f.t.Cleanup(server.Stop)
	return server
}

func (f *fake) on(call string, answer answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers[call] = answer
}

func (f *fake) reply(call string, reply proto.Message) {
	f.on(call, func(context.Context, any) (proto.Message, error) { return reply, nil })
}

func (f *fake) fail(call string, failure *status.Status) {
	f.on(call, func(context.Context, any) (proto.Message, error) { return nil, failure.Err() })
}

func (f *fake) hang(call string) {
	f.on(call, func(ctx context.Context, _ any) (proto.Message, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
}

func (f *fake) controllerLacks(lacking ...csi.ControllerServiceCapability_RPC_Type) {
	f.reply("ControllerGetCapabilities", strictcsi.ControllerCapabilities(allBut(lacking)...))
}

func (f *fake) nodeLacks(lacking ...csi.NodeServiceCapability_RPC_Type) {
	f.reply("NodeGetCapabilities", strictcsi.NodeCapabilities(allBut(lacking)...))
}

func allBut[T ~int32](lacking []T) (all []T) {
	for capability := range T(30) {
		if !slices.Contains(lacking, capability) {
			all = append(all, capability)
		}
	}
	return all
}

func (f *fake) received(call string) []any {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[call]
}

func (f *fake) servicesCalled() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.services.Slice()
}

// sent performs a step that must succeed, and returns the request that the plugin got.
func sent[R proto.Message](f *fake, step claims.Step) (R, claims.Outcome) {
	f.t.Helper()
	outcome, err := f.Perform(f.t.Context(), step)
	must.NoError(f.t, err)
	requests := f.received(calls[step.Token.Kind])
	must.SliceNotEmpty(f.t, requests)
	return requests[len(requests)-1].(R), outcome
}

// refuses requires that a step fails for good, without its call being made.
func (f *fake) refuses(step claims.Step, reason volume.Reason) {
	f.t.Helper()
	_, err := f.Perform(f.t.Context(), step)
	must.ErrorIs(f.t, err, reason)
	must.StrHasPrefix(f.t, reason.String()+": ", err.Error())
	must.True(f.t, claims.FailureOf(err).Final)
	must.SliceEmpty(f.t, f.received(calls[step.Token.Kind]))
}

// skips requires that a step succeeds, without its call being made.
func (f *fake) skips(step claims.Step) {
	f.t.Helper()
	outcome, err := f.Perform(f.t.Context(), step)
	must.NoError(f.t, err)
	must.Eq(f.t, claims.Outcome{}, outcome)
	must.SliceEmpty(f.t, f.received(calls[step.Token.Kind]))
}

func mustEqual(t *testing.T, want, got proto.Message) {
	t.Helper()
	must.True(t, proto.Equal(want, got), must.Sprintf("want %v\n got %v", want, got))
}

var (
	secrets        = map[string]string{"password": "hunter2"}
	volumeContext  = map[string]string{"pool": "fast", "empty": ""}
	publishContext = map[string]string{"device": "/dev/xvdb"}
)

func stepOf(kind claims.StepKind) claims.Step {
	capability := volume.Capability{Access: volume.SingleNodeWriter}
	step := claims.Step{
		Token: claims.Token{Kind: kind},
		Volume: volume.Volume{
			Spec: volume.Spec{
				Kind: volume.CSI, ID: "db[0]", Plugin: "ebs", Capabilities: []volume.Capability{capability}, MinBytes: 20, MaxBytes: 30,
				FSType: "ext4", MountFlags: volume.NewMountFlags("noatime"), Secrets: volume.NewSecrets(secrets),
			},
			Status: volume.Status{Incarnation: 7, ExternalID: "disk-1", Bytes: 10, Context: volumeContext},
		},
		Node: "n1", ExternalNodeID: "i-1", Capability: capability, Stages: true, PublishContext: publishContext, Alloc: "web-1", Request: "data",
	}
	switch kind {
	case claims.Modify:
		step.Volume.Spec.MutableParameters = map[string]string{"iops": "3000"}
	case claims.TakeSnapshot, claims.PollSnapshot, claims.DeleteSnapshot:
		step.Snapshot = aSnapshot()
	}
	return step
}

// mounted is the capability of stepOf's volume, in the given mode.
func mounted(mode csi.VolumeCapability_AccessMode_Mode) *csi.VolumeCapability {
	return &csi.VolumeCapability{
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: mode},
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{FsType: "ext4", MountFlags: []string{"noatime"}}},
	}
}

var writer = mounted(csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER)
