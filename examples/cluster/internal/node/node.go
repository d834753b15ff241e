// Package node is the side of a server that touches storage. It reports what its plugins have, and
// makes the calls that the leader asks for. It reaches the store over HTTP, as a node of its own would.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/keylock"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

// Config describes a node.
type Config struct {
	ID   volume.NodeID
	Pool string
	// DataDir is an absolute path.
	DataDir string
	// VolumesDir defaults to a directory in DataDir.
	VolumesDir string
	// PluginDir holds host volume plugins. Without it there is only mkdir.
	PluginDir string
	// Static gives the path of each static volume, by name.
	Static map[string]string
	// CSI gives each CSI plugin's sockets.
	CSI map[volume.PluginID]CSISockets
}

// Validate reports what the store would refuse in the node's report.
func (c Config) Validate() error {
	for name, path := range c.Static {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the static volume %q needs an absolute path, and has %q", name, path)
		}
	}
	report := fingerprint.Node{
		ID:             c.ID,
		Pool:           c.Pool,
		HostVolumes:    c.staticVolumes(),
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{},
	}
	for plugin, sockets := range c.CSI {
		err := sockets.validate()
		if err != nil {
			return fmt.Errorf("the CSI plugin %q: %w", plugin, err)
		}
		report.CSIControllers[plugin] = fingerprint.CSIController{}
	}
	return report.Validate()
}

func (c Config) staticVolumes() map[string]fingerprint.HostVolume {
	volumes := map[string]fingerprint.HostVolume{}
	for name, path := range c.Static {
		volumes[name] = fingerprint.HostVolume{Path: path}
	}
	return volumes
}

// Cluster is what a node knows of its servers.
type Cluster struct {
	ID string
	// Server is any one of them.
	Server *api.Client
	// Stored returns a recent copy of the node's report as the store has it.
	Stored func() fingerprint.Node
}

// Node is a running node.
type Node struct {
	config  Config
	cluster Cluster
	log     *slog.Logger
	host    *hostplugin.Node
	csi     map[volume.PluginID]csiClients
	volumes keylock.Locks[volume.Key]
	// machine is the report, but for its host volumes and plugins.
	machine atomic.Pointer[fingerprint.Node]
}

// Open restores the node's host volumes.
func Open(ctx context.Context, config Config, cluster Cluster, log *slog.Logger) (_ *Node, err error) {
	n := &Node{config: config, cluster: cluster, log: log, csi: map[volume.PluginID]csiClients{}}
	n.host, err = hostplugin.Open(ctx, hostplugin.Config{
		NodeID:     config.ID,
		Pool:       config.Pool,
		StateDir:   filepath.Join(config.DataDir, "node"),
		VolumesDir: cmp.Or(config.VolumesDir, filepath.Join(config.DataDir, "volumes")),
		PluginDir:  config.PluginDir,
		Static:     config.staticVolumes(),
		Announce:   n.announce,
	})
	if err != nil {
		return nil, err
	}
	for plugin, sockets := range config.CSI {
		n.csi[plugin], err = n.connectCSI(plugin, sockets)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("the CSI plugin %s: %w", plugin, err), n.Close())
		}
	}
	_ = n.probe(ctx) // so that no report lacks the CSI plugins; Run logs their problems
	return n, nil
}

// Close leaves the volumes and mounts as they are.
func (n *Node) Close() error {
	errs := []error{n.host.Close()}
	for _, clients := range n.csi {
		errs = append(errs, clients.close())
	}
	return errors.Join(errs...)
}
