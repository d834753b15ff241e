package csiplugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func (c *Client) create(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	offers, err := c.controllerOffers(ctx)
	if err != nil {
		return none, err
	}
	request, err := c.createRequest(step.Volume, offers)
	if err != nil {
		return none, err
	}
	reply, err := c.controller.CreateVolume(ctx, request)
	made := reply.GetVolume()
	switch {
	case status.Code(err) == codes.AlreadyExists:
		return none, fmt.Errorf("%w (an earlier attempt made the disk named %s)", err, request.GetName())
	case err != nil:
		return none, err
	case made.GetVolumeId() == "":
		return none, badReply(ctx, errors.New("it has no volume ID"))
	}
	return claims.Outcome{
		ExternalID: made.GetVolumeId(),
		Bytes:      made.GetCapacityBytes(),
		Context:    made.GetVolumeContext(),
		Topology:   topologyOf(made, step, offers.plugin),
		Warning:    sourceWarning(request.GetVolumeContentSource(), made.GetContentSource()),
	}, nil
}

func (c *Client) createRequest(v volume.Volume, offers controllerOffers) (*csi.CreateVolumeRequest, error) {
	spec := v.Spec
	switch {
	case !offers.Creates:
		return nil, c.unsupported("create volumes")
	case spec.SnapshotID != "" && !offers.Snapshots:
		return nil, c.unsupported("create volumes from snapshots")
	case spec.CloneID != "" && !offers.Clones:
		return nil, c.unsupported("clone volumes")
	case len(v.Status.MutableParameters) > 0 && !offers.Modifies:
		return nil, c.unsupported("take mutable parameters")
	}
	capabilities, err := c.capabilities(spec, offers.singleNodeModes)
	if err != nil {
		return nil, err
	}
	request := &csi.CreateVolumeRequest{
		Name:                c.VolumeName(v),
		CapacityRange:       capacityRange(spec.MinBytes, spec.MaxBytes),
		VolumeCapabilities:  capabilities,
		Parameters:          spec.Parameters,
		MutableParameters:   v.Status.MutableParameters, // the spec's can change between attempts, which must be alike
		Secrets:             spec.Secrets.Reveal(),
		VolumeContentSource: contentSource(spec),
	}
	if offers.plugin.topology {
		request.AccessibilityRequirements = topologyRequirement(spec)
	}
	return request, nil
}

// topologyOf returns where a new volume can be used, or nil to leave that as it was asked for.
func topologyOf(made *csi.Volume, step *claims.Step, plugin pluginOffers) volume.Topology {
	home := step.Volume.Status.Home
	switch {
	case len(made.GetAccessibleTopology()) > 0:
		return fromPlaces(made.GetAccessibleTopology())
	case home.Node != "":
		return volume.Topology{home.Segments}.Clone()
	case len(step.Allowed) > 0:
		return step.Allowed.Clone()
	case !plugin.topology:
		return volume.Topology{{}} // everywhere: its nodes report no segments, so none lies in what was asked for
	}
	return nil
}

// sourceWarning says if a reply gives reason to doubt that a volume is the copy that was asked for. A
// plugin that ignores the source makes an empty volume.
func sourceWarning(asked, named *csi.VolumeContentSource) string {
	sameSnapshot := named.GetSnapshot().GetSnapshotId() == asked.GetSnapshot().GetSnapshotId()
	sameVolume := named.GetVolume().GetVolumeId() == asked.GetVolume().GetVolumeId()
	switch {
	case asked == nil, sameSnapshot && sameVolume:
		return ""
	case named.GetType() == nil:
		return "the plugin named no source for the volume, so it may be empty and not a copy"
	}
	return "the plugin named another source for the volume than the one asked for"
}

func (c *Client) delete(ctx context.Context, v volume.Volume) error {
	offers, err := c.controllerOffers(ctx)
	if err != nil {
		return err
	}
	if !offers.Creates {
		return c.unsupported("delete volumes")
	}
	_, err = c.controller.DeleteVolume(ctx, &csi.DeleteVolumeRequest{
		VolumeId: v.Status.ExternalID,
		Secrets:  v.Spec.Secrets.Reveal(),
	})
	return err
}

func (c *Client) expand(ctx context.Context, v volume.Volume) (none claims.Outcome, err error) {
	offers, err := c.controllerOffers(ctx)
	switch {
	case err != nil:
		return none, err
	case !offers.Expands && offers.ExpandsOnline:
		return claims.Outcome{ExpandOnNodes: true, OnlyOnNodes: true}, c.skip(ctx)
	case !offers.Expands:
		return none, c.unsupported("expand volumes")
	}
	spec := v.Spec
	request := &csi.ControllerExpandVolumeRequest{
		VolumeId:      v.Status.ExternalID,
		CapacityRange: capacityRange(spec.MinBytes, spec.MaxBytes),
		Secrets:       spec.Secrets.Reveal(),
	}
	// Of several, the wrong one could have the plugin skip growing a file system.
	if len(spec.Capabilities) == 1 {
		request.VolumeCapability, err = c.capability(spec, spec.Capabilities[0], offers.singleNodeModes)
		if err != nil {
			return none, err
		}
	}
	reply, err := c.controller.ControllerExpandVolume(ctx, request)
	return claims.Outcome{Bytes: reply.GetCapacityBytes(), ExpandOnNodes: reply.GetNodeExpansionRequired()}, err
}

func (c *Client) modify(ctx context.Context, v volume.Volume) error {
	offers, err := c.controllerOffers(ctx)
	if err != nil {
		return err
	}
	if !offers.Modifies {
		return c.unsupported("modify volumes")
	}
	_, err = c.controller.ControllerModifyVolume(ctx, &csi.ControllerModifyVolumeRequest{
		VolumeId:          v.Status.ExternalID,
		MutableParameters: v.Spec.MutableParameters,
		Secrets:           v.Spec.Secrets.Reveal(),
	})
	return err
}

// errNoNodeID refuses an attach or detach. A detach that names no node would be from every node.
var errNoNodeID = volume.FieldErrors{
	{Path: "ExternalNodeID", Problem: "is required: the node's plugin gave no ID for the node"},
}.Err()

func (c *Client) attach(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	offers, err := c.controllerOffers(ctx)
	switch {
	case err != nil:
		return none, err
	case !offers.Attaches:
		return none, c.skip(ctx)
	case step.ExternalNodeID == "":
		return none, errNoNodeID
	}
	v := step.Volume
	capability, err := c.capability(v.Spec, step.Capability, offers.singleNodeModes)
	if err != nil {
		return none, err
	}
	reply, err := c.controller.ControllerPublishVolume(ctx, &csi.ControllerPublishVolumeRequest{
		VolumeId:         v.Status.ExternalID,
		NodeId:           step.ExternalNodeID,
		VolumeCapability: capability,
		Readonly:         step.ReadOnly && offers.AttachesReadOnly,
		Secrets:          v.Spec.Secrets.Reveal(),
		VolumeContext:    v.Status.Context,
	})
	return claims.Outcome{PublishContext: reply.GetPublishContext()}, err
}

func (c *Client) detach(ctx context.Context, step *claims.Step) error {
	offers, err := c.controllerOffers(ctx)
	switch {
	case err != nil:
		return err
	case !offers.Attaches:
		return c.skip(ctx)
	case step.ExternalNodeID == "":
		return errNoNodeID
	}
	_, err = c.controller.ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{
		VolumeId: step.Volume.Status.ExternalID,
		NodeId:   step.ExternalNodeID,
		Secrets:  step.Volume.Spec.Secrets.Reveal(),
		Reason:   detachReason(step),
	})
	return err
}

// detachReason asserts no more than is known: a plugin may detach by force from a node that is out of service.
func detachReason(step *claims.Step) csi.ControllerUnpublishVolumeRequest_Reason {
	switch {
	case step.NodeOff:
		return csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE
	case step.Fenced:
		return csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_TIMEOUT
	}
	return csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED
}
