package csiplugin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// nodeCall is what the calls to the node service have in common.
type nodeCall struct {
	paths
	offers nodeOffers
}

func (c *Client) prepareNodeCall(ctx context.Context, step *claims.Step) (nodeCall, error) {
	at, err := c.pathsOf(step)
	if err != nil {
		return nodeCall{}, err
	}
	offers, err := c.nodeOffers(ctx)
	if !offers.Stages {
		at.staging = ""
	}
	return nodeCall{paths: at, offers: offers}, err
}

func (c *Client) stage(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	call, err := c.prepareNodeCall(ctx, step)
	if err != nil {
		return none, err
	}
	if !call.offers.Stages {
		return none, c.skip(ctx)
	}
	v := step.Volume
	capability, err := c.capability(v.Spec, step.Capability, call.offers.SingleNodeMultiWriter)
	if err != nil {
		return none, err
	}
	if err := makeDir(call.staging); err != nil {
		return none, err
	}
	_, err = c.node.NodeStageVolume(ctx, &csi.NodeStageVolumeRequest{
		VolumeId:          v.Status.ExternalID,
		StagingTargetPath: call.staging,
		VolumeCapability:  capability,
		PublishContext:    step.PublishContext,
		VolumeContext:     v.Status.Context,
		Secrets:           v.Spec.Secrets.Reveal(),
	})
	return claims.Outcome{Path: call.staging}, err
}

func (c *Client) publish(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	call, err := c.prepareNodeCall(ctx, step)
	if err != nil {
		return none, err
	}
	if call.offers.Stages && !step.Stages {
		return none, c.refuse(volume.Unsupported, "the plugin has begun to stage volumes since this one came to the node: "+
			"release every alloc that uses it there, and then place new ones")
	}
	v := step.Volume
	capability, err := c.capability(v.Spec, step.Capability, call.offers.SingleNodeMultiWriter)
	if err != nil {
		return none, err
	}
	if err := makeDir(filepath.Dir(call.target)); err != nil {
		return none, err
	}
	_, err = c.node.NodePublishVolume(ctx, &csi.NodePublishVolumeRequest{
		VolumeId:          v.Status.ExternalID,
		StagingTargetPath: call.staging,
		TargetPath:        call.target,
		VolumeCapability:  capability,
		Readonly:          step.ReadOnly,
		PublishContext:    step.PublishContext,
		VolumeContext:     v.Status.Context,
		Secrets:           v.Spec.Secrets.Reveal(),
	})
	return claims.Outcome{Path: call.target}, err
}

// errNodeDoesNotExpand is no success, which the store would record as a growth, and is not final.
var errNodeDoesNotExpand = errors.New("the plugin does not expand volumes on this node: the step goes once the node has reported that")

func (c *Client) expandNode(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	call, err := c.prepareNodeCall(ctx, step)
	if err != nil {
		return none, err
	}
	if !call.offers.Expands {
		return none, errNodeDoesNotExpand
	}
	v := step.Volume
	capability, err := c.capability(v.Spec, step.Capability, call.offers.SingleNodeMultiWriter)
	if err != nil {
		return none, err
	}
	reply, err := c.node.NodeExpandVolume(ctx, &csi.NodeExpandVolumeRequest{
		VolumeId:          v.Status.ExternalID,
		VolumePath:        call.target,
		StagingTargetPath: call.staging,
		VolumeCapability:  capability,
		CapacityRange:     capacityRange(v.Status.Bytes, 0),
		Secrets:           v.Spec.Secrets.Reveal(),
	})
	return claims.Outcome{Bytes: reply.GetCapacityBytes()}, err
}

func (c *Client) unpublish(ctx context.Context, step *claims.Step) error {
	at, err := c.pathsOf(step)
	if err != nil {
		return err
	}
	if err := c.requireService(ctx, RoleNode); err != nil {
		return err
	}
	_, err = c.node.NodeUnpublishVolume(ctx, &csi.NodeUnpublishVolumeRequest{
		VolumeId:   step.Volume.Status.ExternalID,
		TargetPath: at.target,
	})
	err = unlessUnmounted(err, at.target)
	if err != nil || at.target != c.targetPath(step) {
		return err
	}
	return removeEmpty(at.target, filepath.Dir(at.target))
}

func (c *Client) unstage(ctx context.Context, step *claims.Step) error {
	call, err := c.prepareNodeCall(ctx, step)
	if err != nil {
		return err
	}
	if !call.offers.Stages {
		return c.skip(ctx)
	}
	_, err = c.node.NodeUnstageVolume(ctx, &csi.NodeUnstageVolumeRequest{
		VolumeId:          step.Volume.Status.ExternalID,
		StagingTargetPath: call.staging,
	})
	err = unlessUnmounted(err, call.staging)
	if err != nil || call.staging != c.stagingPath(step) {
		return err
	}
	return removeEmpty(call.staging)
}

// unlessUnmounted returns the error of an unpublish or unstage, unless the plugin does not know the volume
// and nothing is mounted at the path. Otherwise a claim whose mount never succeeded could not end.
func unlessUnmounted(err error, path string) error {
	if status.Code(err) != codes.NotFound {
		return err
	}
	if problem := requireUnmounted(path); problem != nil {
		return fmt.Errorf("%w (%w)", err, problem)
	}
	return nil
}
