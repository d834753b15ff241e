package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// FingerprintNode puts the report of the plugin's node service into node.CSINodes.
//
// An error says why the plugin is not healthy, and node is still fit to submit: it then has the last
// good report marked unhealthy, or none if there has never been one.
func (c *Client) FingerprintNode(ctx context.Context, node *fingerprint.Node) error {
	report, err := probed(ctx, c, c.describeNode)
	if report, known := remember(&c.lastNode, report, err, node.CSINodes, c.config.Plugin); known {
		report.Healthy, report.Topology = err == nil, maps.Clone(report.Topology)
		node.CSINodes = with(node.CSINodes, c.config.Plugin, report)
	}
	return err
}

// FingerprintController is [Client.FingerprintNode] for the controller service and
// node.CSIControllers. It is [volume.Unsupported] where the socket serves no controller.
func (c *Client) FingerprintController(ctx context.Context, node *fingerprint.Node) error {
	report, err := probed(ctx, c, c.describeController)
	if report, known := remember(&c.lastController, report, err, node.CSIControllers, c.config.Plugin); known {
		report.Healthy = err == nil
		node.CSIControllers = with(node.CSIControllers, c.config.Plugin, report)
	}
	return err
}

// probed describes a plugin that is ready. One that is not may misstate what it can do.
func probed[R any](ctx context.Context, c *Client, describe func(context.Context) (R, error)) (none R, err error) {
	ctx, cancel := context.WithTimeout(ctx, min(c.config.Timeout, fingerprintTimeout))
	defer cancel()
	reply, err := c.identity.Probe(ctx, &csi.ProbeRequest{})
	if err != nil {
		return none, err
	}
	if ready := reply.GetReady(); ready != nil && !ready.GetValue() {
		return none, c.refuse(volume.PluginUnhealthy, "the plugin is still starting")
	}
	return describe(ctx)
}

// remember returns the newest good report. A blank one is never made up: the store would take it
// for a plugin that needs no attach or stage.
func remember[R any](last *atomic.Pointer[R], fresh R, err error, reports map[volume.PluginID]R, plugin volume.PluginID) (R, bool) {
	if err == nil {
		last.Store(&fresh)
	}
	if report := last.Load(); report != nil {
		return *report, true
	}
	report, known := reports[plugin]
	return report, known
}

func with[R any](reports map[volume.PluginID]R, plugin volume.PluginID, report R) map[volume.PluginID]R {
	if reports == nil {
		reports = map[volume.PluginID]R{}
	}
	reports[plugin] = report
	return reports
}

func (c *Client) describeController(ctx context.Context) (fingerprint.CSIController, error) {
	offers, err := c.controllerOffers(ctx)
	return offers.CSIController, cmp.Or(err, c.require(offers.plugin.controller, "act as a controller"))
}

func (c *Client) describeNode(ctx context.Context) (fingerprint.CSINode, error) {
	plugin, err := c.pluginOffers(ctx)
	if err != nil {
		return fingerprint.CSINode{}, err
	}
	report, err := c.nodeOffers(ctx)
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
	report.ExternalNodeID, report.AttachLimit = info.GetNodeId(), info.GetMaxVolumesPerNode()
	report.Topology = info.GetAccessibleTopology().GetSegments()
	// One bad report would have the store refuse the node's whole fingerprint.
	alone := fingerprint.Node{ID: "node", CSINodes: with(nil, c.config.Plugin, report)}
	if err := alone.Validate(); err != nil {
		return report, badReply(ctx, err)
	}
	return report, nil
}
