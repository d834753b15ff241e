package strictcsi

import (
	"cmp"
	"context"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type controllerService struct {
	csi.UnimplementedControllerServer
	p *Plugin
}

var errTooLarge = status.Error(codes.OutOfRange, "no volume can be that large")

func (c controllerService) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	return ControllerCapabilities(offered(map[csi.ControllerServiceCapability_RPC_Type]bool{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME:     true,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME:            true,
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME: c.p.features.Attaches,
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY:         c.p.features.AttachesReadOnly,
		csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER: c.p.features.SingleNodeModes,
	})...), nil
}

func (c controllerService) CreateVolume(ctx context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	p, id := c.p, "disk-"+r.GetName()
	made := &csi.Volume{
		VolumeId: id, CapacityBytes: max(r.GetCapacityRange().GetRequiredBytes(), 1), VolumeContext: map[string]string{"name": r.GetName()},
	}
	if places := slices.Concat(r.GetAccessibilityRequirements().GetPreferred(), r.GetAccessibilityRequirements().GetRequisite()); len(places) > 0 {
		made.AccessibleTopology = places[:1]
	}
	err := p.handle(ctx, r, id, "", func() (effect, error) {
		switch d, err := p.disks[id], c.checkCreate(r); {
		case err != nil:
			return nil, err
		case d != nil && !proto.Equal(d.request, r):
			return nil, status.Error(codes.AlreadyExists, "the volume was made from another request")
		case made.GetCapacityBytes() > MaxBytes:
			return nil, errTooLarge
		}
		return func(bool) {
			p.disks[id] = cmp.Or(p.disks[id], &disk{request: r, volume: proto.CloneOf(made), usableBytes: made.GetCapacityBytes(), sites: map[string]*site{}})
		}, nil
	})
	return &csi.CreateVolumeResponse{Volume: made}, err
}

func (c controllerService) checkCreate(r *csi.CreateVolumeRequest) error {
	size, topology := r.GetCapacityRange(), r.GetAccessibilityRequirements()
	unoffered := func(capability *csi.VolumeCapability) bool {
		return !c.p.features.SingleNodeModes && capability.GetAccessMode().GetMode() >= csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER
	}
	unrequired := func(place *csi.Topology) bool {
		return !slices.ContainsFunc(topology.GetRequisite(), func(other *csi.Topology) bool { return proto.Equal(place, other) })
	}
	return cmp.Or(
		rule(r.GetName() != "" && len(r.GetName()) <= 128, "the name must have 1 to 128 bytes"),
		rule(size == nil || size.GetRequiredBytes() > 0 || size.GetLimitBytes() > 0, "the capacity range is empty"),
		rule(len(r.GetVolumeCapabilities()) > 0, "there are no capabilities"),
		rule(!slices.ContainsFunc(r.GetVolumeCapabilities(), unoffered), "not offered: that access mode"),
		rule(r.GetVolumeContentSource() == nil, "not offered: a source"),
		rule(topology == nil || c.p.features.Zonal, "not offered: topology"),
		rule(len(topology.GetRequisite()) == 0 || !slices.ContainsFunc(topology.GetPreferred(), unrequired), "a preferred place is not a required one"),
	)
}

func (c controllerService) DeleteVolume(ctx context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	p, id := c.p, r.GetVolumeId()
	return &csi.DeleteVolumeResponse{}, p.handle(ctx, r, id, "", func() (effect, error) {
		remove := func(bool) { delete(p.disks, id) }
		if d := p.disks[id]; d != nil {
			return remove, cmp.Or(rule(len(d.sites) == 0, "out of order: the volume is still on a node"), d.requireSecrets(r.GetSecrets()))
		}
		return remove, nil
	})
}

func (c controllerService) ControllerExpandVolume(ctx context.Context, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	p, bytes := c.p, r.GetCapacityRange().GetRequiredBytes()
	reply := &csi.ControllerExpandVolumeResponse{NodeExpansionRequired: p.features.ExpandsOnNodes}
	return reply, p.handle(ctx, r, r.GetVolumeId(), "", func() (effect, error) {
		d := p.disks[r.GetVolumeId()]
		switch {
		case d == nil:
			return nil, errNoVolume
		case bytes > MaxBytes:
			return nil, errTooLarge
		}
		grow := func(bool) {
			d.volume.CapacityBytes = max(d.volume.CapacityBytes, bytes)
			if reply.CapacityBytes = d.volume.CapacityBytes; !p.features.ExpandsOnNodes {
				d.usableBytes = reply.CapacityBytes
			}
		}
		return grow, cmp.Or(
			rule(bytes > 0, "there is no size"),
			rule(p.features.ExpandsOnline || len(d.sites) == 0, "out of order: the volume is on a node, and expands only offline"),
			d.requireSecrets(r.GetSecrets()),
		)
	})
}

func (c controllerService) ControllerPublishVolume(ctx context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	p, node := c.p, r.GetNodeId()
	reply := &csi.ControllerPublishVolumeResponse{PublishContext: p.publishContext(r.GetVolumeId(), node)}
	return reply, p.handle(ctx, r, r.GetVolumeId(), node, func() (effect, error) {
		d, s, err := p.admit(r, node)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(
			rule(p.features.Attaches, "not offered: attach"),
			rule(p.features.AttachesReadOnly || !r.GetReadonly(), "not offered: a read-only attach"),
			rule(s.attached == absent || s.readOnly == r.GetReadonly(), "readonly differs from that of an earlier attach"),
		); err != nil {
			return nil, err
		}
		d.sites[node], s.readOnly = s, r.GetReadonly()
		s.attached.attempt()
		return reached(&s.attached), nil
	})
}

func (c controllerService) ControllerUnpublishVolume(ctx context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	p, node := c.p, r.GetNodeId()
	return &csi.ControllerUnpublishVolumeResponse{}, p.handle(ctx, r, r.GetVolumeId(), node, func() (effect, error) {
		d := p.disks[r.GetVolumeId()]
		if d == nil {
			return nil, errNoVolume
		}
		s := d.siteOn(node)
		cleanedUp := r.GetReason() == csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED && !s.abandoned
		outOfService := r.GetReason() == csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE && p.nodes[node] != nil && p.nodes[node].wasFenced
		if err := cmp.Or(
			rule(p.features.Attaches, "not offered: detach"),
			rule(p.nodes[node] != nil, "no node has that ID, and an empty one means every node"),
			rule(!s.mounted(), "out of order: the volume is still staged or published"),
			rule(cleanedUp || outOfService, "the reason is missing or untrue"),
			d.requireSecrets(r.GetSecrets()),
		); err != nil {
			return nil, err
		}
		s.attached.doubt()
		return d.undone(node, func() { s.attached = absent }), nil
	})
}
