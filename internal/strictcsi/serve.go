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

var errPoweredOff = status.Error(codes.Unavailable, "the node is off")

// ServeController starts an instance that serves the controller.
func (p *Plugin) ServeController() Dialer {
	server := grpc.NewServer()
	csi.RegisterControllerServer(server, controllerService{p: p})
	return p.serve(server)
}

// ServeNode adds a node, and starts the instance that serves it.
func (p *Plugin) ServeNode(id, zone string) Dialer {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := &node{zone: zone}
	p.nodes[id] = n
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		p.mu.Lock()
		off := n.off
		p.mu.Unlock()
		if off {
			return nil, errPoweredOff
		}
		return next(ctx, request)
	}))
	csi.RegisterNodeServer(server, nodeService{p: p, id: id, zone: zone})
	return p.serve(server)
}

func (p *Plugin) serve(server *grpc.Server) Dialer {
	csi.RegisterIdentityServer(server, identityService{features: p.features})
	listener := bufconn.Listen(16 << 10)
	go server.Serve(listener) //nolint:errcheck // it ends only when it is stopped
	p.t.Cleanup(server.Stop)
	return listener.DialContext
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
	if s.features.ExpandsOnline {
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
