package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Recovering a host volume".

func (m *Model) recoverVolume(named target) Reasons {
	v, refused := m.lookUp(named, volume.Host)
	if v == nil {
		return refused
	}
	switch {
	case m.state(v) == volume.Ready:
	case v.deleting:
		refused |= because(volume.VolumeNotReady)
	case v.owes != 0:
		m.retryFailed(func(c call) bool { return c.volume == named.key })
	default:
		refused |= when(v.status.Path == "", volume.Invalid)
		v.owes = claims.Adopt
	}
	return refused
}

func (m *Model) acceptLoss(named target) Reasons {
	v, refused := m.lookUp(named, volume.Host)
	if v == nil {
		return refused
	}
	holders := where(m.claimsOn(volume.Ref{Key: named.key}), holds)
	refused |= when(v.status.Path == "", volume.Invalid) |
		when(v.deleting, volume.VolumeNotReady) |
		when(m.state(v) == volume.Ready, volume.Stale) |
		when(len(holders) > 0, volume.InUse)
	v.owes = claims.Adopt
	v.lossAccepted = true
	v.status.Incarnation = 0 // until the new one is named
	m.restart(func(c call) bool { return c.volume == named.key })
	return refused
}
