package strictcsi

import (
	"context"
	"net"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
)

// Dialer connects to one instance of the plugin, in memory, so it works under testing/synctest.
type Dialer = func(context.Context) (net.Conn, error)

var errPoweredOff = status.Error(codes.Unavailable, "the machine is off")

// instance is one process of the plugin.
type instance struct {
	p       *Plugin
	machine *machine
}

// ServeController starts a controller that is never off. It is not for a plugin that is [Features.Local].
func (p *Plugin) ServeController() Dialer {
	return p.serveController(&machine{})
}

// ServeControllerOn starts a controller on a machine that ServeNode has added.
func (p *Plugin) ServeControllerOn(id string) Dialer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.serveController(p.machines[id])
}

func (p *Plugin) serveController(m *machine) Dialer {
	i := instance{p: p, machine: m}
	return i.serve(&csi.Controller_ServiceDesc, controllerService{instance: i})
}

// ServeNode adds a machine, and starts its node service.
func (p *Plugin) ServeNode(id, zone string) Dialer {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := instance{p: p, machine: &machine{zone: zone}}
	p.machines[id] = i.machine
	return i.serve(&csi.Node_ServiceDesc, nodeService{instance: i, id: id})
}

func (i instance) serve(description *grpc.ServiceDesc, service any) Dialer {
	server := grpc.NewServer(grpc.UnaryInterceptor(i.refuseWhileOff))
	server.RegisterService(description, service)
	csi.RegisterIdentityServer(server, identityService{features: i.p.features})
	listener := bufconn.Listen(16 << 10)
	go server.Serve(listener) //nolint:errcheck // it ends only when it is stopped
	i.p.t.Cleanup(server.Stop)
	return listener.DialContext
}

func (i instance) refuseWhileOff(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	i.p.mu.Lock()
	off := i.machine.off
	i.p.mu.Unlock()
	if off {
		return nil, errPoweredOff
	}
	return next(ctx, request)
}

type identityService struct {
	csi.UnimplementedIdentityServer
	features Features
}

func (identityService) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: "strict.test", VendorVersion: "1"}, nil
}

func (identityService) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

func (s identityService) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	expansion := csi.PluginCapability_VolumeExpansion_OFFLINE
	switch {
	case s.features.HidesExpansion:
		expansion = csi.PluginCapability_VolumeExpansion_UNKNOWN
	case s.features.ExpandsOnline:
		expansion = csi.PluginCapability_VolumeExpansion_ONLINE
	}
	return PluginCapabilities(expansion, offered(map[csi.PluginCapability_Service_Type]bool{
		csi.PluginCapability_Service_CONTROLLER_SERVICE:               true,
		csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS: s.features.Zonal,
	})...), nil
}

func offered[T comparable](capabilities map[T]bool) (list []T) {
	for capability, has := range capabilities {
		if has {
			list = append(list, capability)
		}
	}
	return list
}

// PluginCapabilities returns the answer of a plugin with these capabilities.
func PluginCapabilities(expansion csi.PluginCapability_VolumeExpansion_Type, services ...csi.PluginCapability_Service_Type) *csi.GetPluginCapabilitiesResponse {
	all := []*csi.PluginCapability{{Type: &csi.PluginCapability_VolumeExpansion_{VolumeExpansion: &csi.PluginCapability_VolumeExpansion{Type: expansion}}}}
	for _, service := range services {
		all = append(all, &csi.PluginCapability{Type: &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: service}}})
	}
	return &csi.GetPluginCapabilitiesResponse{Capabilities: all}
}

// ControllerCapabilities returns the answer of a controller with these capabilities.
func ControllerCapabilities(calls ...csi.ControllerServiceCapability_RPC_Type) *csi.ControllerGetCapabilitiesResponse {
	reply := &csi.ControllerGetCapabilitiesResponse{}
	for _, call := range calls {
		rpc := &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: call}}
		reply.Capabilities = append(reply.Capabilities, &csi.ControllerServiceCapability{Type: rpc})
	}
	return reply
}

// NodeCapabilities returns the answer of a node with these capabilities.
func NodeCapabilities(calls ...csi.NodeServiceCapability_RPC_Type) *csi.NodeGetCapabilitiesResponse {
	reply := &csi.NodeGetCapabilitiesResponse{}
	for _, call := range calls {
		rpc := &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: call}}
		reply.Capabilities = append(reply.Capabilities, &csi.NodeServiceCapability{Type: rpc})
	}
	return reply
}
