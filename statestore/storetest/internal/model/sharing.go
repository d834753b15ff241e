package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// condition is what one claim asks of all the claims on its volume, itself included.
type condition func(all []*claims.Claim) bool

var sharingTable = map[volume.AccessMode]struct {
	mayWrite  bool
	csi, host condition
}{
	volume.SingleNodeReaderOnly:   {false, onlyClaim, anything},
	volume.SingleNodeWriter:       {true, onlyClaim, anything},
	volume.SingleNodeSingleWriter: {true, onlyClaim, oneWriter},
	volume.SingleNodeMultiWriter:  {true, oneNodeOneMode, anything},
	volume.MultiNodeReaderOnly:    {false, anything, nil},
	volume.MultiNodeSingleWriter:  {true, oneWriter, nil},
	volume.MultiNodeMultiWriter:   {true, anything, nil},
}

func multiNode(mode volume.AccessMode) bool { return sharingTable[mode].host == nil }

func anything([]*claims.Claim) bool      { return true }
func onlyClaim(all []*claims.Claim) bool { return len(all) == 1 }
func oneWriter(all []*claims.Claim) bool { return len(where(all, writes)) <= 1 }

func oneNodeOneMode(all []*claims.Claim) bool {
	for _, c := range all {
		if c.Node != all[0].Node || c.Capability.Access != volume.SingleNodeMultiWriter {
			return false
		}
	}
	return true
}

func writes(c *claims.Claim) bool { return !c.ReadOnly }

// keepsToItself reports whether a sticky claim will not share its volume with another writer or pin.
func keepsToItself(c *claims.Claim) bool {
	return c.Sticky && writes(c) && c.Capability.Access != volume.SingleNodeMultiWriter
}

func sound(all []*claims.Claim) bool {
	for _, c := range all {
		holds := sharingTable[c.Capability.Access].csi
		if c.Kind == volume.Host {
			holds = sharingTable[c.Capability.Access].host
		}
		if !holds(all) || keepsToItself(c) && !oneWriter(all) || c.Capability.Attachment != all[0].Capability.Attachment {
			return false
		}
	}
	return true
}

// conflicts says whether c, which is not among them, is unsound with the claims that count.
func (m *Model) conflicts(c *claims.Claim, counts func(*claims.Claim) bool) Reasons {
	return when(!sound(append(where(m.claimsOn(c.Volume), counts), c)), volume.InUse)
}
