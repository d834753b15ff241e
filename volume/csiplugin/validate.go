package csiplugin

import (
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
// the spec's capabilities. It returns nil only if the plugin confirms them all. Otherwise it returns
// [volume.NotFound], [volume.NoCapability] if the plugin confirms something else, or
// [volume.Unsupported], with any message of the plugin's, if it confirms too little or cannot be asked.
func (c *Client) ValidateVolume(ctx context.Context, spec volume.Spec) error {
	if err := c.requireOwn(spec); err != nil {
		return err
	}
	if err := spec.ValidateFor(volume.Registered); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(concealing(ctx, spec), c.config.Timeout)
	defer cancel()
	offers, err := c.controllerOffers(ctx)
	if err != nil {
		return err
	}
	if !offers.plugin.controller {
		return c.unsupported("validate volumes: it has no controller")
	}
	capabilities, err := c.capabilities(spec, offers.singleNodeModes)
	if err != nil {
		// Not Unsupported, which your program may take as leave to register the volume unchecked.
		return refuseVolume(spec, volume.NoCapability, "the plugin cannot serve single-node-multi-writer")
	}
	request := &csi.ValidateVolumeCapabilitiesRequest{
		VolumeId:           spec.ExternalID,
		VolumeContext:      spec.Context,
		VolumeCapabilities: capabilities,
		Parameters:         spec.Parameters,
		Secrets:            spec.Secrets.Reveal(),
	}
	if offers.Modifies {
		request.MutableParameters = spec.MutableParameters
	}
	reply, err := c.controller.ValidateVolumeCapabilities(ctx, request)
	switch {
	case status.Code(err) == codes.NotFound:
		return refuseVolume(spec, volume.NotFound, err.Error())
	case err != nil:
		return err
	case reply.GetConfirmed() == nil && reply.GetMessage() != "":
		// Some plugins answer so for any volume that has a context or secrets.
		return refuseVolume(spec, volume.Unsupported, "the plugin did not confirm the capabilities: "+clean(ctx, reply.GetMessage()))
	}
	return judgeConfirmation(spec, request, reply.GetConfirmed())
}

// judgeConfirmation compares a confirmation, which may be nil, with what was asked.
func judgeConfirmation(
	spec volume.Spec, request *csi.ValidateVolumeCapabilitiesRequest, confirmed *csi.ValidateVolumeCapabilitiesResponse_Confirmed,
) error {
	asked := request.GetVolumeCapabilities()
	complete := eachMatches(asked, confirmed.GetVolumeCapabilities(), func(a, b *csi.VolumeCapability) bool { return proto.Equal(a, b) })
	switch {
	case contradicts(confirmed.GetVolumeContext(), spec.Context), contradicts(confirmed.GetParameters(), spec.Parameters):
		return refuseVolume(spec, volume.NoCapability, "the plugin confirmed another context or other parameters than those given")
	case !complete && !eachMatches(confirmed.GetVolumeCapabilities(), asked, agrees):
		return refuseVolume(spec, volume.NoCapability, "the plugin confirmed other capabilities than those asked for")
	case !complete:
		return refuseVolume(spec, volume.Unsupported, "the plugin neither confirmed nor denied all the capabilities")
	case !repeats(confirmed.GetVolumeContext(), spec.Context), !repeats(confirmed.GetParameters(), spec.Parameters):
		return refuseVolume(spec, volume.Unsupported, "the plugin neither confirmed nor denied all the context and parameters")
	}
	return nil
}

func refuseVolume(spec volume.Spec, reason volume.Reason, detail string) error {
	return &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: spec.Key()}, Plugin: spec.Plugin, Detail: detail}
}

// eachMatches reports whether each of some capabilities matches one among others.
func eachMatches(some, among []*csi.VolumeCapability, matches func(one, other *csi.VolumeCapability) bool) bool {
	for _, one := range some {
		if !slices.ContainsFunc(among, func(other *csi.VolumeCapability) bool { return matches(one, other) }) {
			return false
		}
	}
	return true
}

// agrees reports whether a confirmed capability is the one that was asked for, as far as it goes.
func agrees(confirmed, asked *csi.VolumeCapability) bool {
	mode := confirmed.GetAccessMode().GetMode()
	confirmedFS := confirmed.GetMount().GetFsType()
	askedFS := asked.GetMount().GetFsType()
	switch {
	case mode != csi.VolumeCapability_AccessMode_UNKNOWN && mode != asked.GetAccessMode().GetMode():
		return false
	case confirmed.GetBlock() != nil && asked.GetBlock() == nil, confirmed.GetMount() != nil && asked.GetMount() == nil:
		return false
	}
	return confirmedFS == "" || askedFS == "" || confirmedFS == askedFS
}

// contradicts reports whether two maps give one key different values.
func contradicts(confirmed, asked map[string]string) bool {
	for key, value := range confirmed {
		if wanted, given := asked[key]; given && wanted != value {
			return true
		}
	}
	return false
}

// repeats compares a map that the specification lets a confirmation leave out.
func repeats(confirmed, asked map[string]string) bool {
	return len(confirmed) == 0 || maps.Equal(confirmed, asked)
}
