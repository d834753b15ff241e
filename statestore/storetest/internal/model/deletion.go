package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// letGo holds what delete and deregister share.
func (m *Model) letGo(named target, force bool) (*record, Reasons) {
	v, refused := m.lookUp(named, volume.Host, volume.CSI)
	if v == nil {
		return nil, refused
	}
	wasPinned := m.isPinned(named.key)
	m.dropPins(named.key)
	return v, refused | m.idle(named.key) | when(wasPinned && !force, volume.Pinned) | when(m.awaitsCopy(v), volume.InUse)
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
	return refused | m.canDestroy(v)
}

func (m *Model) canDestroy(v *record) Reasons {
	return when(v.spec.Kind == volume.CSI && m.Plugin(v.spec.Plugin).Creating == 0, volume.Unsupported)
}

func (m *Model) beginDeleting(v *record) {
	key := keyOf(v.spec)
	create := m.due[call{kind: claims.Create, volume: key}]
	if v.gaveUp != "" && !v.mayExist || create != nil && create.trespassed {
		delete(m.volumes, key)
	}
	m.retryFailed(func(c call) bool { return c.volume == key && v.deleting })
	v.deleting = true
	v.status.DeleteWhenIdle = false
	v.gaveUp = ""
	v.growth = growth{}
}
