package csiplugin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/volume"
)

// ValidateVolume asks a controller whether a volume that is about to be registered exists and has
// the spec's capabilities. It returns nil only if the plugin confirms exactly those, and otherwise
// [volume.NoCapability], [volume.NotFound], or [volume.Unsupported] if the plugin cannot say.
func (c *Client) ValidateVolume(ctx context.Context, spec volume.Spec) error {
	if err := cmp.Or(c.requireOwn(spec), spec.ValidateFor(volume.Registered)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(concealing(ctx, spec), c.config.Timeout)
	defer cancel()
	offers, err := c.controllerOffers(ctx)
	if err := cmp.Or(err, c.require(offers.plugin.controller, "validate volumes: it has no controller")); err != nil {
		return err
	}
	refuse := func(reason volume.Reason, detail string) error {
		return &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: spec.Key()}, Plugin: spec.Plugin, Detail: detail}
	}
	asked, err := c.capabilities(spec, offers.singleNodeModes)
	if err != nil {
		// Not Unsupported, which a host may take as leave to register the volume unchecked.
		return refuse(volume.NoCapability, "the plugin cannot serve single-node-multi-writer")
	}
	reply, err := c.controller.ValidateVolumeCapabilities(ctx, &csi.ValidateVolumeCapabilitiesRequest{
		VolumeId: spec.ExternalID, VolumeContext: spec.Context, VolumeCapabilities: asked,
		Parameters: spec.Parameters, Secrets: spec.Secrets.Reveal(),
	})
	switch confirmed := reply.GetConfirmed(); {
	case status.Code(err) == codes.NotFound:
		return refuse(volume.NotFound, err.Error())
	case err != nil:
		return err
	case confirmed == nil:
		return refuse(volume.NoCapability, "the plugin did not confirm the capabilities: "+cmp.Or(clean(ctx, reply.GetMessage()), "it gave no reason"))
	case !covers(confirmed.GetVolumeCapabilities(), asked) || !covers(asked, confirmed.GetVolumeCapabilities()):
		return refuse(volume.NoCapability, "the plugin confirmed other capabilities than those asked for")
	case contradicts(confirmed.GetVolumeContext(), spec.Context) || contradicts(confirmed.GetParameters(), spec.Parameters):
		return refuse(volume.NoCapability, "the plugin confirmed another context or other parameters than those given")
	}
	return nil
}

func covers(all, some []*csi.VolumeCapability) bool {
	for _, wanted := range some {
		if !slices.ContainsFunc(all, func(c *csi.VolumeCapability) bool { return proto.Equal(c, wanted) }) {
			return false
		}
	}
	return true
}

// contradicts compares a map that the specification lets a confirmation leave out.
func contradicts(confirmed, asked map[string]string) bool {
	return len(confirmed) > 0 && !maps.Equal(confirmed, asked)
}
