package strictcsi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/proto"
)

// progress is what the caller can know of one stage of a volume's life on a node.
type progress uint8

const (
	absent  progress = iota // never asked for, or undone
	perhaps                 // must be undone, and cannot be built on
	done
)

// attempt notes a call that sets the stage up.
func (p *progress) attempt() { *p = max(*p, perhaps) }

// doubt notes a call that undoes the stage, or the loss of the node.
func (p *progress) doubt() { *p = min(*p, perhaps) }

// disk is a volume.
type disk struct {
	request     *csi.CreateVolumeRequest
	volume      *csi.Volume
	usableBytes int64
	mutable     map[string]string
	sites       map[string]*site // by machine
}

// zone is empty for a volume that every machine can reach.
func (d *disk) zone() string {
	places := d.volume.GetAccessibleTopology()
	if len(places) == 0 {
		return ""
	}
	return places[0].GetSegments()[ZoneKey]
}

// site is a volume on a machine. It exists while any stage is not absent.
type site struct {
	capability       *csi.VolumeCapability
	attached, staged progress
	readOnly         bool // as attached
	abandoned        bool // fenced while mounted
	deviceLost       bool // at a reboot, until it is attached again
	stagingPath      string
	targets          map[string]*target // by path
}

type target struct {
	published progress
	readOnly  bool
}

func (s *site) mounted() bool { return s.staged != absent || len(s.targets) > 0 }

// siteOn returns the volume's site on a machine, or a blank one that is not kept.
func (d *disk) siteOn(machineID string) *site {
	return cmp.Or(d.sites[machineID], &site{targets: map[string]*target{}})
}

func (d *disk) prune(machineID string) {
	s := d.siteOn(machineID)
	if s.attached == absent && !s.mounted() {
		delete(d.sites, machineID)
	}
}

// undone returns the effect of a call that undoes a stage.
func (d *disk) undone(machineID string, forget func()) effect {
	return func(answered bool) {
		if answered {
			forget()
			d.prune(machineID)
		}
	}
}

// reached returns the effect of a call that sets a stage up.
func reached(stage *progress) effect {
	return func(answered bool) {
		if answered {
			*stage = done
		}
	}
}

func (d *disk) writers() (n int) {
	for _, s := range d.sites {
		for _, t := range s.targets {
			if !t.readOnly {
				n++
			}
		}
	}
	return n
}

func (d *disk) lists(capability *csi.VolumeCapability) bool {
	return slices.ContainsFunc(d.request.GetVolumeCapabilities(), func(c *csi.VolumeCapability) bool { return proto.Equal(c, capability) })
}

func (d *disk) requireSecrets(secrets map[string]string) error {
	return rule(maps.Equal(secrets, d.request.GetSecrets()), "the secrets are not the volume's")
}

func multiNode(capability *csi.VolumeCapability) bool {
	mode := capability.GetAccessMode().GetMode()
	return mode == csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY ||
		mode == csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER ||
		mode == csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
}

// use is a request to attach, stage or publish.
type use interface {
	GetVolumeId() string
	GetVolumeCapability() *csi.VolumeCapability
	GetVolumeContext() map[string]string
	GetSecrets() map[string]string
}

var errNoVolume = errors.New("out of order: the volume has not been created, or has been deleted")

// admit checks what attach, stage and publish have in common. The caller keeps the site.
func (p *Plugin) admit(request use, machineID string) (*disk, *site, error) {
	d := p.disks[request.GetVolumeId()]
	m := p.machines[machineID]
	switch {
	case d == nil:
		return nil, nil, errNoVolume
	case m == nil:
		return nil, nil, errors.New("no machine has that ID")
	}
	s := d.siteOn(machineID)
	capability := request.GetVolumeCapability()
	for id, other := range d.sites {
		if id != machineID && (!multiNode(capability) || !multiNode(other.capability)) {
			return nil, nil, fmt.Errorf("an exclusive volume on two nodes: it is on %s", id)
		}
	}
	s.capability = cmp.Or(s.capability, capability)
	// Under a new node ID, a caller cannot count what it attached under the old one.
	unlimited := p.features.AttachLimit == 0 || m.wasRenamed
	return d, s, cmp.Or(
		rule(d.lists(capability), "the volume was not created with that capability"),
		rule(proto.Equal(capability, s.capability), "the capability differs from that of earlier calls for this node"),
		rule(maps.Equal(request.GetVolumeContext(), d.volume.GetVolumeContext()), "the volume context was changed"),
		d.requireSecrets(request.GetSecrets()),
		rule(d.zone() == "" || d.zone() == m.zone, "the node is outside the volume's topology"),
		rule(unlimited || d.sites[machineID] != nil || p.volumesOn(machineID) < p.features.AttachLimit, "the node is at its attach limit"),
	)
}

func (p *Plugin) volumesOn(machineID string) (n int) {
	for _, d := range p.disks {
		if d.sites[machineID] != nil {
			n++
		}
	}
	return n
}

// requireDevice is the rule for a call that builds on an attach.
func (p *Plugin) requireDevice(s *site) error {
	if !p.features.Attaches {
		return nil
	}
	return cmp.Or(
		rule(s.attached == done, "out of order: the volume is not attached"),
		rule(!s.deviceLost, "out of order: the volume has not been attached since the reboot"),
	)
}

// publishContext is empty for a plugin that does not attach.
func (p *Plugin) publishContext(volumeID, machineID string) map[string]string {
	if !p.features.Attaches {
		return nil
	}
	return map[string]string{"device": volumeID + "@" + machineID}
}
