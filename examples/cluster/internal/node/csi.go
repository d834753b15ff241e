package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// CSISockets says where a CSI plugin listens on this machine. No socket is asked for a service that is
// not its own, since some plugins advertise one that they do not run, and crash when it is called.
type CSISockets struct {
	// Combined serves the node, and the controller too if the plugin advertises one.
	Combined string
	// Node and Controller serve one service each. Neither goes with Combined.
	Node, Controller string
	// NoController says that no machine runs a controller, whatever the plugin advertises.
	NoController bool
	// NoCapacity says that what the plugin reports of its free room is not to be believed.
	NoCapacity bool
}

func (s CSISockets) validate() error {
	switch {
	case s.Combined != "" && (s.Node != "" || s.Controller != ""):
		return errors.New("-csi names the socket of both services, so it does not go with -csi-node or -csi-controller")
	case s.NoController && s.Controller != "":
		return errors.New("-csi-no-controller does not go with -csi-controller")
	case s.Combined == "" && s.Node == "" && s.Controller == "":
		return errors.New("it has no socket: give one with -csi, -csi-node or -csi-controller")
	}
	return nil
}

// csiClients has a client for each service that a plugin has here, and nil for any other. The two are
// the same client for a combined socket.
type csiClients struct {
	node, controller *csiplugin.Client
}

// connectCSI returns whatever clients it has made, even with an error.
func (n *Node) connectCSI(plugin volume.PluginID, sockets CSISockets) (clients csiClients, err error) {
	connect := func(socket string, role csiplugin.Role) (*csiplugin.Client, error) {
		if socket == "" {
			return nil, nil
		}
		return csiplugin.New(csiplugin.Config{
			Plugin:       plugin,
			Role:         role,
			NoController: sockets.NoController,
			Endpoint:     socket,
			Cluster:      n.cluster.ID,
			MountDir:     filepath.Join(n.config.DataDir, "mounts"),
		})
	}
	if sockets.Combined != "" {
		const asAdvertised csiplugin.Role = 0
		clients.node, err = connect(sockets.Combined, asAdvertised)
		if !sockets.NoController {
			clients.controller = clients.node
		}
		return clients, err
	}
	clients.node, err = connect(sockets.Node, csiplugin.RoleNode)
	if err != nil {
		return clients, err
	}
	clients.controller, err = connect(sockets.Controller, csiplugin.RoleController)
	return clients, err
}

// fingerprint adds the plugin's reports to the machine's, and returns why they are not healthy.
func (c csiClients) fingerprint(ctx context.Context, machine *fingerprint.Node) (problems []error) {
	for _, service := range []struct {
		client *csiplugin.Client
		probe  func(*csiplugin.Client, context.Context, *fingerprint.Node) error
	}{
		{c.node, (*csiplugin.Client).FingerprintNode},
		{c.controller, (*csiplugin.Client).FingerprintController},
	} {
		if service.client == nil {
			continue
		}
		err := service.probe(service.client, ctx, machine)
		mayBeAbsent := c.node == c.controller
		if !mayBeAbsent || !errors.Is(err, volume.Unsupported) {
			problems = append(problems, err)
		}
	}
	return problems
}

func (c csiClients) close() error {
	var errs []error
	if c.node != nil {
		errs = append(errs, c.node.Close())
	}
	if c.controller != nil && c.controller != c.node {
		errs = append(errs, c.controller.Close())
	}
	return errors.Join(errs...)
}

func (n *Node) csiNode(plugin volume.PluginID) (*csiplugin.Client, error) {
	client := n.csi[plugin].node
	if client == nil {
		return nil, fmt.Errorf("the node %s has no node socket for the CSI plugin %s", n.config.ID, plugin)
	}
	return client, nil
}

func (n *Node) csiController(plugin volume.PluginID) (*csiplugin.Client, error) {
	client := n.csi[plugin].controller
	if client == nil {
		return nil, fmt.Errorf("the node %s has no controller socket for the CSI plugin %s", n.config.ID, plugin)
	}
	return client, nil
}
