package state

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// VolumeFacts is all that the admission rule asks of a volume. It is the same for every kind: CSI,
// dynamic and static, and one that a template is about to make.
type VolumeFacts struct {
	Offers   CapabilitySet
	Live     claims.Usage
	State    volume.State
	ReadOnly bool
	Pinned   bool
	Owned    bool
	Paused   bool // or to be deleted when idle
	// Of a static volume: its directory is another's, which allows no writer or may have one.
	PathForbidsWriters, PathHasOtherWriters bool
}

// Facts returns the facts of a CSI or dynamic volume, which must have a row.
func (e *VolumeEntry) Facts() VolumeFacts {
	facts := FactsOfNew(&e.Row.Spec)
	facts.State = e.Row.Status.State
	facts.Paused = e.Row.Status.Paused || e.Row.Status.DeleteWhenIdle
	return e.withUse(facts)
}

// FactsOfNew returns the facts of a volume that has just been asked for.
func FactsOfNew(spec *volume.Spec) VolumeFacts {
	return VolumeFacts{State: volume.Pending, Offers: CapabilitySetOf(spec.Capabilities...)}
}

// staticFacts returns the facts of a static volume that its node reports.
func (s *State) staticFacts(ref volume.Ref, report fingerprint.HostVolume) VolumeFacts {
	others := s.otherUses(ref, report.Path)
	facts := VolumeFacts{
		State: volume.Ready, ReadOnly: report.ReadOnly,
		PathForbidsWriters:  others.dynamic > 0 || others.exclusive > 0,
		PathHasOtherWriters: !report.ReadOnly && (others.writable > 0 || others.written > 0),
	}
	for mode := volume.SingleNodeReaderOnly; !mode.MultiNode(); mode++ {
		facts.Offers |= CapabilitySetOf(volume.Capability{Access: mode})
	}
	return s.Entry(ref).withUse(facts)
}

func (e *VolumeEntry) withUse(facts VolumeFacts) VolumeFacts {
	facts.Live = e.Live.Usage()
	facts.Pinned = e.Pins.Len() > 0
	facts.Owned = e.Owner().Job != ""
	return facts
}

// CapabilitySet has a bit for each capability.
type CapabilitySet uint16

// CapabilitySetOf returns the set of the given capabilities.
func CapabilitySetOf(list ...volume.Capability) (bits CapabilitySet) {
	for _, c := range list {
		bits |= 1 << (2*uint8(c.Access) + uint8(c.Attachment))
	}
	return bits
}
