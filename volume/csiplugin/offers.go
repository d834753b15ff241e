package csiplugin

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Capabilities are asked for before each use and never cached, so an upgrade of the plugin takes
// effect at once. Values that this package does not know are ignored.

// pluginOffers is what the plugin offers as a whole.
type pluginOffers struct{ controller, topology, expandsOnline bool }

func (c *Client) pluginOffers(ctx context.Context) (pluginOffers, error) {
	reply, err := c.identity.GetPluginCapabilities(ctx, &csi.GetPluginCapabilitiesRequest{})
	if err != nil {
		return pluginOffers{}, err
	}
	services := set.FromFunc(reply.GetCapabilities(), func(offer *csi.PluginCapability) csi.PluginCapability_Service_Type {
		return offer.GetService().GetType()
	})
	expansions := set.FromFunc(reply.GetCapabilities(), func(offer *csi.PluginCapability) csi.PluginCapability_VolumeExpansion_Type {
		return offer.GetVolumeExpansion().GetType()
	})
	online := expansions.Contains(csi.PluginCapability_VolumeExpansion_ONLINE)
	offline := expansions.Contains(csi.PluginCapability_VolumeExpansion_OFFLINE)
	return pluginOffers{
		controller:    services.Contains(csi.PluginCapability_Service_CONTROLLER_SERVICE) && !c.config.NoController,
		topology:      services.Contains(csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS),
		expandsOnline: online || !offline, // many plugins that expand online declare neither
	}, nil
}

// controllerOffers is what the controller service offers, which is nothing if there is none.
type controllerOffers struct {
	fingerprint.CSIController
	plugin                                     pluginOffers
	singleNodeModes, listsNodes, getsSnapshots bool
}

// controllerOffers comes before every other call to the controller service.
func (c *Client) controllerOffers(ctx context.Context) (controllerOffers, error) {
	if c.config.NoController {
		return controllerOffers{}, nil
	}
	if err := c.requireService(ctx, RoleController); err != nil {
		return controllerOffers{}, err
	}
	plugin, err := c.pluginOffers(ctx)
	if err != nil || !plugin.controller {
		return controllerOffers{}, err
	}
	reply, err := c.controller.ControllerGetCapabilities(ctx, &csi.ControllerGetCapabilitiesRequest{})
	if err != nil {
		return controllerOffers{}, err
	}
	has := set.FromFunc(reply.GetCapabilities(), func(offer *csi.ControllerServiceCapability) csi.ControllerServiceCapability_RPC_Type {
		return offer.GetRpc().GetType()
	}).Contains
	return controllerOffers{
		CSIController: fingerprint.CSIController{
			Creates:          has(csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME),
			Attaches:         has(csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME),
			AttachesReadOnly: has(csi.ControllerServiceCapability_RPC_PUBLISH_READONLY),
			Lists:            has(csi.ControllerServiceCapability_RPC_LIST_VOLUMES),
			Expands:          has(csi.ControllerServiceCapability_RPC_EXPAND_VOLUME),
			ExpandsOnline:    plugin.expandsOnline,
			Clones:           has(csi.ControllerServiceCapability_RPC_CLONE_VOLUME),
			Snapshots:        has(csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT),
			ListsSnapshots:   has(csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS),
			Modifies:         has(csi.ControllerServiceCapability_RPC_MODIFY_VOLUME),
			ReportsCapacity:  has(csi.ControllerServiceCapability_RPC_GET_CAPACITY),
		},
		plugin:          plugin,
		singleNodeModes: has(csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER),
		getsSnapshots:   has(csi.ControllerServiceCapability_RPC_GET_SNAPSHOT),
		listsNodes:      has(csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES),
	}, nil
}

// nodeOffers is what the node service offers. Its report has only the capabilities filled in.
type nodeOffers struct {
	fingerprint.CSINode
	measures bool
}

func (c *Client) nodeOffers(ctx context.Context) (nodeOffers, error) {
	if err := c.requireService(ctx, RoleNode); err != nil {
		return nodeOffers{}, err
	}
	reply, err := c.node.NodeGetCapabilities(ctx, &csi.NodeGetCapabilitiesRequest{})
	if err != nil {
		return nodeOffers{}, err
	}
	has := set.FromFunc(reply.GetCapabilities(), func(offer *csi.NodeServiceCapability) csi.NodeServiceCapability_RPC_Type {
		return offer.GetRpc().GetType()
	}).Contains
	return nodeOffers{
		CSINode: fingerprint.CSINode{
			Stages:                has(csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME),
			Expands:               has(csi.NodeServiceCapability_RPC_EXPAND_VOLUME),
			SingleNodeMultiWriter: has(csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER),
		},
		measures: has(csi.NodeServiceCapability_RPC_GET_VOLUME_STATS),
	}, nil
}

// unsupported refuses an action, such as "list volumes", that the plugin does not offer.
func (c *Client) unsupported(action string) error {
	return c.refuse(volume.Unsupported, "the plugin cannot "+action)
}

// skip passes over a step of an attachment that the plugin does not offer. The step may be owed to an
// earlier version, or may have become due before any controller had reported. Only the word of a plugin
// that is ready counts.
func (c *Client) skip(ctx context.Context) error { return c.requireReady(ctx) }
