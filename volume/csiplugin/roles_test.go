package csiplugin_test

import (
	"context"
	"net"
	"strings"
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

// clientWith returns another client of the same plugin.
func (f *fake) clientWith(config csiplugin.Config) *csiplugin.Client {
	config.Dial = f.listener.Load().DialContext
	config.MountDir = f.dir
	return newClient(f.t, config)
}

// tryEverything calls each method that can reach a plugin, whatever comes of it.
func tryEverything(ctx context.Context, client *csiplugin.Client) {
	_ = client.FingerprintNode(ctx, &fingerprint.Node{})
	_ = client.FingerprintController(ctx, &fingerprint.Node{})
	_ = client.ValidateVolume(ctx, registered())
	_, _ = client.ListVolumes(ctx)
	_, _ = client.ListSnapshots(ctx)
	_, _ = client.Capacity(ctx, csiplugin.Pool{})
	_, _ = client.Usage(ctx, aMount())
	for kind := range calls {
		_, _ = client.Perform(ctx, stepOf(kind))
	}
}

func TestOnlyTheNamedServiceIsCalled(t *testing.T) {
	for _, c := range []struct {
		config   csiplugin.Config
		services []string
	}{
		{csiplugin.Config{Role: csiplugin.RoleNode}, []string{"Identity", "Node"}},
		{csiplugin.Config{Role: csiplugin.RoleController}, []string{"Controller", "Identity"}},
		{csiplugin.Config{Role: csiplugin.RoleBoth}, []string{"Controller", "Identity", "Node"}},
		{csiplugin.Config{NoController: true}, []string{"Identity", "Node"}},
		{csiplugin.Config{Driver: "another.driver"}, []string{"Identity"}},
	} {
		f := newFake(t)
		tryEverything(t.Context(), f.clientWith(c.config))
		must.SliceContainsAll(t, c.services, f.servicesCalled())
	}
}

// Success would pass for a detach, and a final failure would keep the step from the right socket.
func TestStepOnTheWrongSocketIsRetried(t *testing.T) {
	f := newFake(t)
	f.reply("GetPluginInfo", &csi.GetPluginInfoResponse{Name: "efs.example"})
	for kind := range calls {
		step := stepOf(kind)
		wrong := csiplugin.RoleNode
		if strings.HasPrefix(calls[kind], "Node") {
			wrong = csiplugin.RoleController
		}
		_, err := f.clientWith(csiplugin.Config{Role: wrong}).Perform(t.Context(), step)
		must.ErrorIs(t, err, volume.PluginMissing)
		must.False(t, claims.FailureOf(err).Final)

		_, err = f.clientWith(csiplugin.Config{Driver: "ebs.example"}).Perform(t.Context(), step)
		must.ErrorContains(t, err, `belongs to the driver "efs.example", not to "ebs.example"`)
		must.False(t, claims.FailureOf(err).Final)
	}
}

func TestSocketThatChangesItsDriverIsUnhealthy(t *testing.T) {
	f, node := newFake(t), fingerprint.Node{}
	client := f.clientWith(csiplugin.Config{Role: csiplugin.RoleBoth, Driver: "ebs.example"})
	for _, name := range []string{"ebs.example", "efs.example"} {
		f.reply("GetPluginInfo", &csi.GetPluginInfoResponse{Name: name})
		healthy := name == "ebs.example"
		must.Eq(t, healthy, client.Fingerprint(t.Context(), &node) == nil)
		must.Eq(t, healthy, node.CSINodes["ebs"].Healthy)
		must.Eq(t, healthy, node.CSIControllers["ebs"].Healthy)
	}
}

func TestTwoSocketsMakeOneNodesReport(t *testing.T) {
	node := fingerprint.Node{}
	must.NoError(t, newFake(t).clientWith(csiplugin.Config{Role: csiplugin.RoleController}).Fingerprint(t.Context(), &node))
	must.MapEmpty(t, node.CSINodes)
	must.NoError(t, newFake(t).clientWith(csiplugin.Config{Role: csiplugin.RoleNode}).Fingerprint(t.Context(), &node))
	must.True(t, node.CSINodes["ebs"].Healthy && node.CSIControllers["ebs"].Healthy)
	must.ErrorContains(t, newFake(t).Fingerprint(t.Context(), &node), "Config.Role")
}

func TestPluginThatRunsWithoutItsControllerIsSchedulable(t *testing.T) {
	for noController, want := range map[bool]volume.Reason{false: volume.ControllerUnavailable, true: 0} {
		h, node := newHost(t), fingerprint.Node{ID: "n1"}
		client := newFake(t).clientWith(csiplugin.Config{Role: csiplugin.RoleNode, NoController: noController})
		must.NoError(t, client.Fingerprint(t.Context(), &node))
		h.apply(statestore.PutNode{Node: node})
		h.register("db", "disk-1")
		_, err := h.Apply(mountDB("n1", "web-1")...)
		must.Eq(t, want, volume.ReasonOf(err))
	}
	_, err := csiplugin.New(csiplugin.Config{Role: csiplugin.RoleBoth, NoController: true})
	must.ErrorContains(t, err, "contradicts the role both")
}

func TestPluginWithoutProbeIsHealthy(t *testing.T) {
	f, node := newFake(t), fingerprint.Node{}
	f.fail("Probe", status.New(codes.Unimplemented, ""))
	must.NoError(t, f.clientWith(csiplugin.Config{Role: csiplugin.RoleBoth}).Fingerprint(t.Context(), &node))
	must.True(t, node.CSINodes["ebs"].Healthy && node.CSIControllers["ebs"].Healthy)
}

func TestDeadInstanceDoesNotOverwriteItsReplacement(t *testing.T) {
	for name, lastWords := range map[string]answer{
		"a failure": func(context.Context, any) (proto.Message, error) { return nil, status.Error(codes.Unavailable, "gone") },
		"a report":  func(context.Context, any) (proto.Message, error) { return &csi.NodeGetInfoResponse{NodeId: "old"}, nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, replaced, late := newFake(t), make(chan struct{}), make(chan error)
				f.on("NodeGetInfo", func(ctx context.Context, request any) (proto.Message, error) {
					<-replaced
					return lastWords(ctx, request)
				})
				var slow, quick fingerprint.Node
				go func() { late <- f.FingerprintNode(t.Context(), &slow) }()
				synctest.Wait()
				f.reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "new"})
				must.NoError(t, f.FingerprintNode(t.Context(), &quick))
				close(replaced)
				must.NoError(t, <-late)
				must.Eq(t, "new", slow.CSINodes["ebs"].ExternalNodeID)
				must.Eq(t, quick, slow)
			})
		})
	}
}

func TestClosedClientLeavesItsReplacementsReport(t *testing.T) {
	f, node := newFake(t), fingerprint.Node{}
	old, err := csiplugin.New(csiplugin.Config{Plugin: "ebs", Cluster: "test", Role: csiplugin.RoleBoth, Dial: f.listener.Load().DialContext})
	must.NoError(t, err)
	must.NoError(t, old.Fingerprint(t.Context(), &node))
	must.NoError(t, old.Close())
	f.reply("NodeGetInfo", &csi.NodeGetInfoResponse{NodeId: "new"})
	must.NoError(t, f.FingerprintNode(t.Context(), &node))

	must.ErrorIs(t, old.Fingerprint(t.Context(), &node), net.ErrClosed)
	must.Eq(t, "new", node.CSINodes["ebs"].ExternalNodeID)
	must.True(t, node.CSINodes["ebs"].Healthy && node.CSIControllers["ebs"].Healthy)
}
