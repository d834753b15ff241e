package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func (c *Client) create(ctx context.Context, v volume.Volume) (none claims.Outcome, err error) {
	spec := v.Spec
	offers, err := c.controllerOffers(ctx)
	capabilities, unfit := c.capabilities(spec, offers.singleNodeModes)
	if err := cmp.Or(err,
		c.require(offers.Creates, "create volumes"),
		c.require(offers.Snapshots || spec.SnapshotID == "", "create volumes from snapshots"),
		c.require(offers.Clones || spec.CloneID == "", "clone volumes"),
		unfit,
	); err != nil {
		return none, err
	}
	request := &csi.CreateVolumeRequest{
		Name: c.VolumeName(v), CapacityRange: capacityRange(spec.MinBytes, spec.MaxBytes), VolumeCapabilities: capabilities,
		Parameters: spec.Parameters, Secrets: spec.Secrets.Reveal(), VolumeContentSource: contentSource(spec),
	}
	if offers.plugin.topology {
		request.AccessibilityRequirements = topologyRequirement(spec)
	}
	reply, err := c.controller.CreateVolume(ctx, request)
	made := reply.GetVolume()
	switch {
	case status.Code(err) == codes.AlreadyExists:
		return none, fmt.Errorf("%w (an earlier attempt made %s: submit that spec again, or the storage is left behind)", err, request.Name)
	case err != nil:
		return none, err
	case made.GetVolumeId() == "":
		return none, badReply(ctx, errors.New("it has no volume ID"))
	}
	topology := fromPlaces(made.GetAccessibleTopology())
	if len(topology) == 0 && !offers.plugin.topology {
		topology = volume.Topology{{}} // everywhere: its nodes report no segments, so none lies in what was asked for
	}
	return claims.Outcome{
		ExternalID: made.GetVolumeId(), Bytes: made.GetCapacityBytes(),
		Context: made.GetVolumeContext(), Topology: topology,
	}, nil
}

func (c *Client) delete(ctx context.Context, v volume.Volume) error {
	offers, err := c.controllerOffers(ctx)
	if err := cmp.Or(err, c.require(offers.Creates, "delete volumes")); err != nil {
		return err
	}
	_, err = c.controller.DeleteVolume(ctx, &csi.DeleteVolumeRequest{VolumeId: v.Status.ExternalID, Secrets: v.Spec.Secrets.Reveal()})
	return err
}

func (c *Client) expand(ctx context.Context, v volume.Volume) (none claims.Outcome, err error) {
	spec := v.Spec
	offers, err := c.controllerOffers(ctx)
	if err := cmp.Or(err, c.require(offers.Expands || offers.plugin.expandsOnline, "expand volumes")); err != nil {
		return none, err
	}
	if !offers.Expands {
		// A plugin that expands online, and not in its controller, must do it all on the nodes.
		return claims.Outcome{Bytes: spec.MinBytes, ExpandOnNodes: true}, nil
	}
	request := &csi.ControllerExpandVolumeRequest{
		VolumeId: v.Status.ExternalID, CapacityRange: capacityRange(spec.MinBytes, spec.MaxBytes), Secrets: spec.Secrets.Reveal(),
	}
	// Of several, the wrong one could have the plugin skip growing a file system.
	if len(spec.Capabilities) == 1 {
		if request.VolumeCapability, err = c.capability(spec, spec.Capabilities[0], offers.singleNodeModes); err != nil {
			return none, err
		}
	}
	reply, err := c.controller.ControllerExpandVolume(ctx, request)
	return claims.Outcome{Bytes: reply.GetCapacityBytes(), ExpandOnNodes: reply.GetNodeExpansionRequired()}, err
}

func (c *Client) attach(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	v := step.Volume
	offers, err := c.controllerOffers(ctx)
	capability, unfit := c.capability(v.Spec, step.Capability, offers.singleNodeModes)
	if err := cmp.Or(err, c.require(offers.Attaches, "attach volumes"), unfit); err != nil {
		return none, err
	}
	reply, err := c.controller.ControllerPublishVolume(ctx, &csi.ControllerPublishVolumeRequest{
		VolumeId: v.Status.ExternalID, NodeId: step.ExternalNodeID, VolumeCapability: capability,
		Readonly: step.ReadOnly && offers.AttachesReadOnly, Secrets: v.Spec.Secrets.Reveal(), VolumeContext: v.Status.Context,
	})
	return claims.Outcome{PublishContext: reply.GetPublishContext()}, err
}

func (c *Client) detach(ctx context.Context, step *claims.Step) error {
	offers, err := c.controllerOffers(ctx)
	if err := cmp.Or(err, c.require(offers.Attaches, "detach volumes")); err != nil {
		return err
	}
	reason := csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED
	if step.Fenced {
		reason = csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE
	}
	_, err = c.controller.ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{
		VolumeId: step.Volume.Status.ExternalID, NodeId: step.ExternalNodeID, Secrets: step.Volume.Spec.Secrets.Reveal(), Reason: reason,
	})
	return err
}
