package csiplugin

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Capabilities are asked for before each use and never cached, so an upgrade of the plugin takes
// effect at once. Values that this package does not know are ignored.

// pluginOffers is what the plugin offers as a whole.
type pluginOffers struct{ controller, topology, expandsOnline bool }

func (c *Client) pluginOffers(ctx context.Context) (offers pluginOffers, err error) {
	reply, err := c.identity.GetPluginCapabilities(ctx, &csi.GetPluginCapabilitiesRequest{})
	for _, capability := range reply.GetCapabilities() {
		switch service := capability.GetService().GetType(); {
		case service == csi.PluginCapability_Service_CONTROLLER_SERVICE:
			offers.controller = true
		case service == csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS:
			offers.topology = true
		case capability.GetVolumeExpansion().GetType() == csi.PluginCapability_VolumeExpansion_ONLINE:
			offers.expandsOnline = true
		}
	}
	return offers, err
}

// controllerOffers is what the controller service offers, which is nothing if there is none.
type controllerOffers struct {
	fingerprint.CSIController
	plugin                      pluginOffers
	singleNodeModes, listsNodes bool
}

func (c *Client) controllerOffers(ctx context.Context) (controllerOffers, error) {
	plugin, err := c.pluginOffers(ctx)
	if err != nil || !plugin.controller {
		return controllerOffers{plugin: plugin}, err
	}
	reply, err := c.controller.ControllerGetCapabilities(ctx, &csi.ControllerGetCapabilitiesRequest{})
	has := map[csi.ControllerServiceCapability_RPC_Type]bool{}
	for _, capability := range reply.GetCapabilities() {
		has[capability.GetRpc().GetType()] = true
	}
	return controllerOffers{
		CSIController: fingerprint.CSIController{
			Creates:          has[csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME],
			Attaches:         has[csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME],
			AttachesReadOnly: has[csi.ControllerServiceCapability_RPC_PUBLISH_READONLY],
			Lists:            has[csi.ControllerServiceCapability_RPC_LIST_VOLUMES],
			Expands:          has[csi.ControllerServiceCapability_RPC_EXPAND_VOLUME],
			ExpandsOnline:    plugin.expandsOnline,
			Clones:           has[csi.ControllerServiceCapability_RPC_CLONE_VOLUME],
			Snapshots:        has[csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT],
		},
		plugin:          plugin,
		singleNodeModes: has[csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER],
		listsNodes:      has[csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES],
	}, err
}

// nodeOffers returns a report with only the node service's capabilities filled in.
func (c *Client) nodeOffers(ctx context.Context) (fingerprint.CSINode, error) {
	reply, err := c.node.NodeGetCapabilities(ctx, &csi.NodeGetCapabilitiesRequest{})
	has := map[csi.NodeServiceCapability_RPC_Type]bool{}
	for _, capability := range reply.GetCapabilities() {
		has[capability.GetRpc().GetType()] = true
	}
	return fingerprint.CSINode{
		Stages:                has[csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME],
		Expands:               has[csi.NodeServiceCapability_RPC_EXPAND_VOLUME],
		SingleNodeMultiWriter: has[csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER],
	}, err
}

// require refuses an action, such as "list volumes", that the plugin does not offer.
func (c *Client) require(offered bool, action string) error {
	if offered {
		return nil
	}
	return c.refuse(volume.Unsupported, "the plugin cannot "+action)
}
