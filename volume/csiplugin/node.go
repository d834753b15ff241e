package csiplugin

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// mount is what the calls that set a volume up on a node have in common.
type mount struct {
	paths
	offers     fingerprint.CSINode
	capability *csi.VolumeCapability
}

func (c *Client) mountOf(ctx context.Context, step *claims.Step) (m mount, err error) {
	if m.paths, err = c.pathsOf(step); err != nil {
		return m, err
	}
	if m.offers, err = c.nodeOffers(ctx); err != nil {
		return m, err
	}
	m.capability, err = c.capability(step.Volume.Spec, step.Capability, m.offers.SingleNodeMultiWriter)
	return m, err
}

func (c *Client) stage(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	m, err := c.mountOf(ctx, step)
	if err := cmp.Or(err, c.require(m.offers.Stages, "stage volumes")); err != nil {
		return none, err
	}
	if err := makeDir(m.staging); err != nil {
		return none, err
	}
	v := step.Volume
	_, err = c.node.NodeStageVolume(ctx, &csi.NodeStageVolumeRequest{
		VolumeId: v.Status.ExternalID, StagingTargetPath: m.staging, VolumeCapability: m.capability,
		PublishContext: step.PublishContext, VolumeContext: v.Status.Context, Secrets: v.Spec.Secrets.Reveal(),
	})
	return claims.Outcome{Path: m.staging}, err
}

func (c *Client) publish(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	m, err := c.mountOf(ctx, step)
	if err != nil {
		return none, err
	}
	if m.offers.Stages && !step.Stages {
		return none, c.refuse(volume.Unsupported, "the plugin has begun to stage volumes since this claim was admitted: place the alloc again")
	}
	if err := makeDir(filepath.Dir(m.target)); err != nil {
		return none, err
	}
	v := step.Volume
	_, err = c.node.NodePublishVolume(ctx, &csi.NodePublishVolumeRequest{
		VolumeId: v.Status.ExternalID, StagingTargetPath: m.staging, TargetPath: m.target, VolumeCapability: m.capability,
		Readonly: step.ReadOnly, PublishContext: step.PublishContext, VolumeContext: v.Status.Context, Secrets: v.Spec.Secrets.Reveal(),
	})
	return claims.Outcome{Path: m.target}, err
}

func (c *Client) expandNode(ctx context.Context, step *claims.Step) error {
	m, err := c.mountOf(ctx, step)
	if err := cmp.Or(err, c.require(m.offers.Expands, "expand volumes on a node")); err != nil {
		return err
	}
	v := step.Volume
	_, err = c.node.NodeExpandVolume(ctx, &csi.NodeExpandVolumeRequest{
		VolumeId: v.Status.ExternalID, VolumePath: m.target, StagingTargetPath: m.staging, VolumeCapability: m.capability,
		CapacityRange: capacityRange(v.Status.Bytes, 0), Secrets: v.Spec.Secrets.Reveal(),
	})
	return err
}

func (c *Client) unpublish(ctx context.Context, step *claims.Step) error {
	at, err := c.pathsOf(step)
	if err != nil {
		return err
	}
	_, err = c.node.NodeUnpublishVolume(ctx, &csi.NodeUnpublishVolumeRequest{VolumeId: step.Volume.Status.ExternalID, TargetPath: at.target})
	if err != nil || at.target != c.targetPath(step) {
		return err
	}
	return removeEmpty(at.target, filepath.Dir(at.target))
}

func (c *Client) unstage(ctx context.Context, step *claims.Step) error {
	at, err := c.pathsOf(step)
	if err != nil {
		return err
	}
	offers, err := c.nodeOffers(ctx)
	if err := cmp.Or(err, c.require(offers.Stages, "unstage volumes")); err != nil {
		return err
	}
	_, err = c.node.NodeUnstageVolume(ctx, &csi.NodeUnstageVolumeRequest{VolumeId: step.Volume.Status.ExternalID, StagingTargetPath: at.staging})
	if err != nil || at.staging != c.stagingPath(step.Volume) {
		return err
	}
	return removeEmpty(at.staging)
}
