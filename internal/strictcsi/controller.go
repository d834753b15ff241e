package strictcsi

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type controllerService struct {
	csi.UnimplementedControllerServer
	instance
}

var (
	errTooLarge = status.Error(codes.OutOfRange, "no volume can be that large")
	errInUse    = status.Error(codes.FailedPrecondition, "the volume is in use")
)

func (c controllerService) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	return ControllerCapabilities(offered(map[csi.ControllerServiceCapability_RPC_Type]bool{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME:     true,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME:            true,
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME:             c.p.features.Clones,
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT:   c.p.features.Snapshots,
		csi.ControllerServiceCapability_RPC_MODIFY_VOLUME:            c.p.features.Modifies,
		csi.ControllerServiceCapability_RPC_GET_CAPACITY:             c.p.features.reportsCapacity(),
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME: c.p.features.Attaches,
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY:         c.p.features.AttachesReadOnly,
		csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER: c.p.features.SingleNodeModes,
	})...), nil
}

// requireOwn is the rule for any call on a disk or snapshot in a zone. A real local controller would make a second disk, or
// answer OK to deleting one that it never had.
func (c controllerService) requireOwn(zone string) error {
	return rule(!c.p.features.Local || zone == c.machine.zone, "the wrong controller: the storage is on another machine")
}

func (c controllerService) DeleteVolume(ctx context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	id := r.GetVolumeId()
	return &csi.DeleteVolumeResponse{}, c.handle(ctx, r, Call{Volume: id}, func() (effect, error) {
		remove := func(bool) { delete(c.p.disks, id) }
		d := c.p.disks[id]
		if d == nil {
			return remove, nil
		}
		return remove, cmp.Or(
			c.requireOwn(d.zone()),
			c.p.requireUnheld(id, anywhere),
			rule(len(d.sites) == 0, "out of order: the volume is still on a node"),
			d.requireSecrets(r.GetSecrets()),
			c.p.requireNoDependents(id),
		)
	})
}

func (c controllerService) ControllerExpandVolume(ctx context.Context, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	bytes := r.GetCapacityRange().GetRequiredBytes()
	reply := &csi.ControllerExpandVolumeResponse{NodeExpansionRequired: c.p.features.ExpandsOnNodes}
	return reply, c.handle(ctx, r, Call{Volume: r.GetVolumeId()}, func() (effect, error) {
		d := c.p.disks[r.GetVolumeId()]
		switch {
		case d == nil:
			return nil, errNoVolume
		case bytes > MaxBytes:
			return nil, errTooLarge
		}
		grow := func(bool) {
			d.volume.CapacityBytes = max(d.volume.CapacityBytes, bytes)
			reply.CapacityBytes = d.volume.CapacityBytes
			if !c.p.features.ExpandsOnNodes {
				d.usableBytes = reply.CapacityBytes
			}
		}
		return grow, cmp.Or(
			c.requireOwn(d.zone()),
			rule(bytes > 0, "there is no size"),
			d.requireSecrets(r.GetSecrets()),
			c.p.requireExpandable(d),
		)
	})
}

// requireExpandable refuses to expand a volume in use offline. That is the caller's fault only if it was told.
func (p *Plugin) requireExpandable(d *disk) error {
	if p.features.ExpandsOnline {
		return nil
	}
	inUse := cmp.Or(
		p.requireUnheld(d.volume.GetVolumeId(), anywhere),
		rule(len(d.sites) == 0, "out of order: the volume is on a node, and expands only offline"),
	)
	if inUse != nil && p.features.HidesExpansion {
		return errInUse
	}
	return inUse
}

func (c controllerService) ControllerPublishVolume(ctx context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	call := Call{Volume: r.GetVolumeId(), Machine: r.GetNodeId()}
	reply := &csi.ControllerPublishVolumeResponse{PublishContext: c.p.publishContext(call.Volume, call.Machine)}
	return reply, c.handle(ctx, r, call, func() (effect, error) {
		d, s, err := c.p.admit(r, call.Machine)
		if err != nil {
			return nil, err
		}
		err = cmp.Or(
			c.requireOwn(d.zone()),
			rule(c.p.features.Attaches, "not offered: attach"),
			rule(c.p.features.AttachesReadOnly || !r.GetReadonly(), "not offered: a read-only attach"),
			rule(s.attached == absent || s.readOnly == r.GetReadonly(), "readonly differs from that of an earlier attach"),
			c.p.requireOneWritingMachine(d, r),
		)
		if err != nil {
			return nil, err
		}
		d.sites[call.Machine] = s
		s.readOnly = r.GetReadonly()
		s.attached.attempt()
		return func(answered bool) {
			if answered {
				s.attached = done
				s.deviceLost = false
			}
		}, nil
	})
}

// requireOneWritingMachine holds for a single-writer volume wherever a caller can attach read-only.
func (p *Plugin) requireOneWritingMachine(d *disk, r *csi.ControllerPublishVolumeRequest) error {
	mode := r.GetVolumeCapability().GetAccessMode().GetMode()
	if !p.features.AttachesReadOnly || r.GetReadonly() || mode != csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER {
		return nil
	}
	for id, other := range d.sites {
		if id != r.GetNodeId() && !other.readOnly {
			return fmt.Errorf("a single-writer volume read-write on two machines: it is so on %s", id)
		}
	}
	return nil
}

func (c controllerService) ControllerUnpublishVolume(ctx context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	call := Call{Volume: r.GetVolumeId(), Machine: r.GetNodeId()}
	return &csi.ControllerUnpublishVolumeResponse{}, c.handle(ctx, r, call, func() (effect, error) {
		d := c.p.disks[call.Volume]
		m := c.p.machines[call.Machine]
		switch {
		case d == nil:
			return nil, errNoVolume
		case m == nil:
			return nil, errors.New("no machine has that ID, and an empty one means every node")
		}
		s := d.siteOn(call.Machine)
		err := cmp.Or(
			c.requireOwn(d.zone()),
			rule(c.p.features.Attaches, "not offered: detach"),
			c.p.requireUnheld(call.Volume, onMachine(call.Machine)),
			rule(!s.mounted(), "out of order: the volume is still staged or published"),
			rule(isTrue(r.GetReason(), m, s), "the reason is missing or untrue: "+r.GetReason().String()),
			d.requireSecrets(r.GetSecrets()),
		)
		if err != nil {
			return nil, err
		}
		s.attached.doubt()
		return d.undone(call.Machine, func() { s.attached = absent }), nil
	})
}

// isTrue reports whether a caller may give a reason for a detach.
func isTrue(reason csi.ControllerUnpublishVolumeRequest_Reason, m *machine, s *site) bool {
	switch reason {
	case csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED:
		return !s.abandoned
	case csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_TIMEOUT:
		return m.wasFenced
	case csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE:
		return m.wasFencedOff
	}
	return false
}
