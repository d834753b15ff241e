package csiplugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

var errClosed = fmt.Errorf("the plugin's client is closed: %w", net.ErrClosed)

// Fingerprint calls [Client.FingerprintNode], [Client.FingerprintController] or both, as
// Config.Role says. It is [volume.Invalid] if there is no role.
func (c *Client) Fingerprint(ctx context.Context, node *fingerprint.Node) error {
	switch c.config.Role {
	case RoleNode:
		return c.FingerprintNode(ctx, node)
	case RoleController:
		return c.FingerprintController(ctx, node)
	case RoleBoth:
		return errors.Join(c.FingerprintNode(ctx, node), c.FingerprintController(ctx, node))
	}
	return volume.FieldErrors{{Path: "Config.Role", Problem: "is required"}}.Err()
}

// FingerprintNode puts the report of the plugin's node service into node.CSINodes.
//
// An error says why the plugin is not healthy, and node is still fit to submit: it then has the last
// good report marked unhealthy, or none if there has never been one. A call that a later one has
// overtaken gives the later one's result.
//
// It leaves node alone if the role leaves the service out, which is [volume.Unsupported], or if the
// client is closed, which is [net.ErrClosed].
func (c *Client) FingerprintNode(ctx context.Context, node *fingerprint.Node) error {
	if c.config.Role == RoleController {
		return c.unsupported("serve a node on this socket")
	}
	report, err := reportOf(ctx, c, &c.nodeProbes, c.describeNode, node.CSINodes)
	if report != nil {
		fresh := *report
		fresh.Healthy = err == nil
		fresh.Topology = maps.Clone(report.Topology)
		node.CSINodes = with(node.CSINodes, c.config.Plugin, fresh)
	}
	return err
}

// FingerprintController is [Client.FingerprintNode] for the controller service and
// node.CSIControllers. It is [volume.Unsupported] where the socket serves no controller.
func (c *Client) FingerprintController(ctx context.Context, node *fingerprint.Node) error {
	if c.config.Role == RoleNode || c.config.NoController {
		return c.unsupported("act as a controller on this socket")
	}
	report, err := reportOf(ctx, c, &c.controllerProbes, c.describeController, node.CSIControllers)
	if report != nil {
		fresh := *report
		fresh.Healthy = err == nil
		node.CSIControllers = with(node.CSIControllers, c.config.Plugin, fresh)
	}
	return err
}

// reportOf probes a service. It returns the newest good report, or else the one that the node has, or
// else nil. A blank one is never made up: the store would take it for a plugin that needs no attach or stage.
func reportOf[Report any](
	ctx context.Context, c *Client, history *probes[Report],
	describe func(context.Context) (Report, error), onNode map[volume.PluginID]Report,
) (*Report, error) {
	ctx, cancel := context.WithTimeout(ctx, min(c.config.Timeout, briefTimeout))
	defer cancel()
	report, err := history.run(func() (none Report, err error) {
		if err := c.requireReady(ctx); err != nil {
			return none, err
		}
		return describe(ctx)
	})
	if c.closed.Load() {
		return nil, errClosed
	}
	earlier, reported := onNode[c.config.Plugin]
	if report == nil && reported {
		return &earlier, err
	}
	return report, err
}

func with[Report any](reports map[volume.PluginID]Report, plugin volume.PluginID, report Report) map[volume.PluginID]Report {
	if reports == nil {
		reports = map[volume.PluginID]Report{}
	}
	reports[plugin] = report
	return reports
}

func (c *Client) describeController(ctx context.Context) (fingerprint.CSIController, error) {
	offers, err := c.controllerOffers(ctx)
	if err == nil && !offers.plugin.controller {
		err = c.unsupported("act as a controller")
	}
	return offers.CSIController, err
}

func (c *Client) describeNode(ctx context.Context) (fingerprint.CSINode, error) {
	offers, err := c.nodeOffers(ctx)
	report := offers.CSINode
	if err != nil {
		return report, err
	}
	plugin, err := c.pluginOffers(ctx)
	if err != nil {
		return report, err
	}
	report.HasController = plugin.controller
	info, err := c.node.NodeGetInfo(ctx, &csi.NodeGetInfoRequest{})
	switch {
	case errors.Is(err, volume.Unsupported):
		return report, nil // only a plugin that attaches must implement it
	case err != nil:
		return report, err
	case info.GetNodeId() == "":
		return report, badReply(ctx, errors.New("it has no node ID"))
	}
	report.ExternalNodeID = info.GetNodeId()
	report.AttachLimit = info.GetMaxVolumesPerNode()
	report.Topology = info.GetAccessibleTopology().GetSegments()
	// One bad report would have the store refuse the node's whole fingerprint.
	alone := fingerprint.Node{ID: "node", CSINodes: with(nil, c.config.Plugin, report)}
	if err := alone.Validate(); err != nil {
		return report, badReply(ctx, err)
	}
	return report, nil
}
