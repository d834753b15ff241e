//go:build linux

// Package loopcsi is a small node-local CSI driver, for tests that need real mounts.
//
// A volume is a sparse image file that holds a file system. Attaching gives it a loop device, staging
// mounts that, and publishing is a bind mount. Each node runs its own controller, which knows only
// that node's images. The driver keeps nothing in memory, so it can be restarted between any two calls.
package loopcsi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	driverName  = "loop.csi.berth.test"
	topologyKey = driverName + "/node"

	volumesDir   = "volumes"
	snapshotsDir = "snapshots"
)

// Config describes the driver of one node. Every field is required.
type Config struct {
	// Node is the driver's ID for its node.
	Node string
	// Dir holds the images. It is made if it is missing.
	Dir string
	// FileSystem is what every volume is formatted with.
	FileSystem FileSystem
	// LimitBytes bounds the sum of the sizes of the volumes and snapshots.
	LimitBytes int64
}

// Driver is the identity, controller and node services of one node.
type Driver struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	csi.UnimplementedNodeServer

	config             Config
	growsOnline        bool
	volumes, snapshots shelf
	turn               sync.Mutex // held for the length of each call
}

// New returns a driver of the images in the configuration's directory.
func New(config Config) (*Driver, error) {
	switch {
	case config.Node == "":
		return nil, errors.New("a node ID is required")
	case config.Dir == "":
		return nil, errors.New("a directory is required")
	case config.LimitBytes <= 0:
		return nil, errors.New("the byte limit must be positive")
	case config.FileSystem != Ext4 && config.FileSystem != XFS:
		return nil, fmt.Errorf("the file system is %q, and must be %s or %s", config.FileSystem, Ext4, XFS)
	}
	volumes, err := openShelf(filepath.Join(config.Dir, volumesDir))
	if err != nil {
		return nil, err
	}
	snapshots, err := openShelf(filepath.Join(config.Dir, snapshotsDir))
	if err != nil {
		return nil, err
	}
	return &Driver{config: config, growsOnline: config.FileSystem.growsOnline(), volumes: volumes, snapshots: snapshots}, nil
}

// Serve answers calls on a Unix socket until the context ends. It replaces a socket that a killed driver left.
func (d *Driver) Serve(ctx context.Context, socket string) error {
	info, err := os.Lstat(socket)
	if err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(socket) // if it stays, listening says so
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(d.takeTurn))
	csi.RegisterIdentityServer(server, d)
	csi.RegisterControllerServer(server, d)
	csi.RegisterNodeServer(server, d)
	defer context.AfterFunc(ctx, server.GracefulStop)()
	return server.Serve(listener)
}

// takeTurn runs one call at a time, and makes INTERNAL of an error that has no code.
func (d *Driver) takeTurn(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	reply, err := handle(ctx, request)
	if status.Code(err) == codes.Unknown {
		return nil, status.Error(codes.Internal, err.Error())
	}
	return reply, err
}

// GetPluginInfo implements [csi.IdentityServer].
func (d *Driver) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: driverName, VendorVersion: "1"}, nil
}

// Probe implements [csi.IdentityServer].
func (d *Driver) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

// GetPluginCapabilities implements [csi.IdentityServer].
func (d *Driver) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	service := func(kind csi.PluginCapability_Service_Type) *csi.PluginCapability {
		return &csi.PluginCapability{Type: &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: kind}}}
	}
	expansion := &csi.PluginCapability_VolumeExpansion{Type: csi.PluginCapability_VolumeExpansion_OFFLINE}
	if d.growsOnline {
		expansion.Type = csi.PluginCapability_VolumeExpansion_ONLINE
	}
	return &csi.GetPluginCapabilitiesResponse{Capabilities: []*csi.PluginCapability{
		service(csi.PluginCapability_Service_CONTROLLER_SERVICE),
		service(csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS),
		{Type: &csi.PluginCapability_VolumeExpansion_{VolumeExpansion: expansion}},
	}}, nil
}

func (d *Driver) topology() *csi.Topology {
	return &csi.Topology{Segments: map[string]string{topologyKey: d.config.Node}}
}

func (d *Driver) isHere(place *csi.Topology) bool {
	return place.GetSegments()[topologyKey] == d.config.Node
}
