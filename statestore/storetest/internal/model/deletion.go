package model

import (
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// letGo holds what delete and deregister share.
func (m *Model) letGo(named target, force bool) (*record, Reasons) {
	v, refused := m.lookUp(named, volume.Host, volume.CSI)
	if v == nil {
		return nil, refused
	}
	wasPinned := m.dropPins(named.key)
	return v, refused | m.idle(named.key) | when(wasPinned && !force, volume.Pinned) | when(m.awaitsCopy(v), volume.InUse)
}

// dropPins reports whether the volume had any.
func (m *Model) dropPins(key volume.Key) bool {
	pins := len(m.pins)
	maps.DeleteFunc(m.pins, func(_ pinKey, held volume.Ref) bool { return held.Key == key })
	return len(m.pins) < pins
}

func (m *Model) deregister(named target, force, abandon bool) Reasons {
	v, refused := m.letGo(named, force)
	if v == nil {
		return refused
	}
	racesPlugin := v.deleting || v.spec.Kind == volume.CSI && m.state(v) == volume.Pending
	delete(m.volumes, named.key)
	return refused | when(racesPlugin && !abandon, volume.VolumeNotReady)
}

func (m *Model) delete(named target, force bool) Reasons {
	v, refused := m.letGo(named, force)
	if v == nil {
		return refused
	}
	m.beginDeleting(v)
	return refused | when(v.spec.Kind == volume.CSI && m.Plugin(v.spec.Plugin).Creating == 0, volume.Unsupported)
}

func (m *Model) beginDeleting(v *record) {
	key := keyOf(v.spec)
	create := m.due[call{kind: claims.Create, volume: key}]
	if v.gaveUp != "" && !v.mayExist || create != nil && create.trespassed {
		delete(m.volumes, key)
	}
	m.retryFailed(func(c call) bool { return c.volume == key && v.deleting })
	v.deleting = true
	v.gaveUp = ""
	v.growth = growth{}
}
