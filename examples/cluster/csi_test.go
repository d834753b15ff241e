//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/examples/cluster/internal/api"
)

const csiCapability = `capability { access_mode = "single-node-writer", attachment_mode = "file-system" }`

// csiAnswers is a CSI plugin: what it says to each call that has a fixed answer.
var csiAnswers = map[string]struct {
	reply proto.Message
	json  string
}{
	"Probe":                      {&csi.ProbeResponse{}, `{}`},
	"GetPluginInfo":              {&csi.GetPluginInfoResponse{}, `{"name": "test", "vendorVersion": "1"}`},
	"GetPluginCapabilities":      {&csi.GetPluginCapabilitiesResponse{}, `{"capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}]}`},
	"ControllerGetCapabilities":  {&csi.ControllerGetCapabilitiesResponse{}, `{"capabilities": [{"rpc": {"type": "CREATE_DELETE_VOLUME"}}]}`},
	"NodeGetCapabilities":        {&csi.NodeGetCapabilitiesResponse{}, `{}`},
	"NodeGetInfo":                {&csi.NodeGetInfoResponse{}, `{"nodeId": "i-1"}`},
	"NodeGetVolumeStats":         {&csi.NodeGetVolumeStatsResponse{}, `{}`},
	"CreateVolume":               {&csi.CreateVolumeResponse{}, `{"volume": {"volumeId": "disk-7"}}`},
	"NodePublishVolume":          {&csi.NodePublishVolumeResponse{}, `{}`},
	"NodeUnpublishVolume":        {&csi.NodeUnpublishVolumeResponse{}, `{}`},
	"ControllerPublishVolume":    {&csi.ControllerPublishVolumeResponse{}, `{}`},
	"ControllerUnpublishVolume":  {&csi.ControllerUnpublishVolumeResponse{}, `{}`},
	"ListVolumes":                {&csi.ListVolumesResponse{}, `{}`},
	"ControllerExpandVolume":     {&csi.ControllerExpandVolumeResponse{}, `{"capacityBytes": $BYTES}`},
	"ControllerModifyVolume":     {&csi.ControllerModifyVolumeResponse{}, `{}`},
	"GetCapacity":                {&csi.GetCapacityResponse{}, `{}`},
	"CreateSnapshot":             {&csi.CreateSnapshotResponse{}, `{}`},
	"ListSnapshots":              {&csi.ListSnapshotsResponse{}, `{}`},
	"DeleteSnapshot":             {&csi.DeleteSnapshotResponse{}, `{}`},
	"ValidateVolumeCapabilities": {&csi.ValidateVolumeCapabilitiesResponse{}, `{"message": "ask again on Monday"}`},
	"DeleteVolume":               {&csi.DeleteVolumeResponse{}, `{}`},
}

// csiPlugin gives csiAnswers, and confirms any capabilities of the one disk that it has.
type csiPlugin struct {
	socket   string
	requests sync.Map // by call, the last request as JSON
	refused  sync.Map // the calls that are to fail
	replies  sync.Map // by call, JSON that replaces that of csiAnswers
}

func (p *csiPlugin) answer(_ context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	call := path.Base(info.FullMethod)
	p.requests.Store(call, protojson.Format(request.(proto.Message)))
	_, refused := p.refused.Load(call)
	if refused {
		return nil, status.Error(codes.InvalidArgument, "refused")
	}
	validate, _ := request.(*csi.ValidateVolumeCapabilitiesRequest)
	if validate.GetVolumeId() == "disk-7" {
		confirmed := &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: validate.GetVolumeCapabilities()}
		return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: confirmed}, nil
	}
	answer, ok := csiAnswers[call]
	if !ok || validate != nil && validate.GetVolumeId() != "vague" {
		return nil, status.Error(codes.NotFound, "no such disk")
	}
	own, replaced := p.replies.Load(call)
	if replaced {
		answer.json = own.(string)
	}
	reply := proto.Clone(answer.reply)
	return reply, protojson.Unmarshal([]byte(echoing(request.(proto.Message)).Replace(answer.json)), reply)
}

// echoing replaces $NAME and $BYTES with the name and the size that a request asks for.
func echoing(request proto.Message) *strings.Replacer {
	create, _ := request.(*csi.CreateVolumeRequest)
	expand, _ := request.(*csi.ControllerExpandVolumeRequest)
	bytes := max(create.GetCapacityRange().GetRequiredBytes(), expand.GetCapacityRange().GetRequiredBytes())
	return strings.NewReplacer("$NAME", create.GetName(), "$BYTES", fmt.Sprint(bytes))
}

func (p *csiPlugin) lastRequest(t *testing.T, call string) string {
	t.Helper()
	request, made := p.requests.Load(call)
	must.True(t, made, must.Sprint(call))
	return request.(string)
}

// got reports whether the plugin has had a call.
func (p *csiPlugin) got(call string) bool {
	_, made := p.requests.Load(call)
	return made
}

// offer gives the controller capabilities, beside that to create and delete.
func (p *csiPlugin) offer(types ...string) {
	list := `{"rpc": {"type": "CREATE_DELETE_VOLUME"}}`
	for _, name := range types {
		list += `, {"rpc": {"type": "` + name + `"}}`
	}
	p.replies.Store("ControllerGetCapabilities", `{"capabilities": [`+list+`]}`)
}

func serveCSI(t *testing.T) *csiPlugin {
	dir, err := os.MkdirTemp("", "csi") //nolint:usetesting // the path of a socket must be short
	must.NoError(t, err)
	plugin := &csiPlugin{socket: filepath.Join(dir, "s")}
	listener, err := net.Listen("unix", plugin.socket)
	must.NoError(t, err)
	server := grpc.NewServer(grpc.UnaryInterceptor(plugin.answer))
	csi.RegisterIdentityServer(server, csi.UnimplementedIdentityServer{})
	csi.RegisterControllerServer(server, csi.UnimplementedControllerServer{})
	csi.RegisterNodeServer(server, csi.UnimplementedNodeServer{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = os.RemoveAll(dir)
	})
	return plugin
}

// serveStorage is a plugin that makes any number of disks, each of the size asked for.
func serveStorage(t *testing.T, capabilities ...string) *csiPlugin {
	plugin := serveCSI(t)
	plugin.offer(capabilities...)
	plugin.replies.Store("CreateVolume", `{"volume": {"volumeId": "$NAME", "capacityBytes": $BYTES}}`)
	return plugin
}

func TestSecretsReachTheCSIPluginAndNobodyElse(t *testing.T) {
	plugin := serveCSI(t)
	dev := startDev(t, "-csi", "store="+plugin.socket)
	const spec = `type = "csi", plugin_id = "store", secrets { key = "hush1" }
		mount_options { mount_flags = ["pass=hush2"] }
		` + csiCapability
	write(t, "v.hcl", spec, `id = "db[0]"`)
	write(t, "other.hcl", spec, `id = "other", external_id = "disk-8"`)
	write(t, "g.json", `{"Job": "db", "Requests": [{"Name": "v", "Kind": "csi", "Source": "db", "PerAlloc": true,
		"Access": "single-node-writer", "Template": {"Plugin": "store", "Secrets": {"key": "hush3"}}}]}`)

	printed := succeeds(t, "volume create v.hcl", "disk-7") + fails(t, "volume register other.hcl", "not-found") + succeeds(t, "run g.json -json")
	waitFor(t, "the mount", func() bool { return strings.Contains(succeeds(t, "alloc status -json"), `"published"`) })
	printed += succeeds(t, "volume status db", filepath.Join(dev.dir, "mounts"))
	for _, target := range []string{"/v1/volumes?type=csi", "/v1/volume/db[0]", "/v1/volumes/search?prefix=d", "/v1/allocs"} {
		_, body := dev.curl(dev.read(api.TokenFile), "GET", target, "")
		printed += contains(t, body, "db[0]")
	}
	succeeds(t, "alloc release -job db")
	waitFor(t, "the unmount", func() bool { return len(decoded[[]api.Claim](t, "alloc status -json")) == 0 })
	succeeds(t, "volume delete db[0]", "is deleted")

	must.StrNotContains(t, printed+dev.output(), "hush")
	for call, text := range map[string]string{
		"CreateVolume": "hush1", "ValidateVolumeCapabilities": "hush1", "NodePublishVolume": "hush2", "NodeUnpublishVolume": "disk-7", "DeleteVolume": "hush1",
	} {
		must.StrContains(t, plugin.lastRequest(t, call), text)
	}
}
