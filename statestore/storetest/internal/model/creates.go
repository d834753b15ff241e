package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Creates that fail".

func (m *Model) createFailed(v *record, failure claims.Failure) {
	v.mayExist = !failure.NoRoom && (v.mayExist || failure.MayExist || !failure.Final)
	switch {
	case !failure.Final:
	case !v.deleting:
		v.gaveUp = failure.Message
		if !v.mayExist {
			v.status.Home = volume.Home{}
		}
	case !v.mayExist:
		delete(m.volumes, keyOf(v.spec))
	}
}

// dropUnmade runs after every command. It deletes the volumes that templates could not make.
func (m *Model) dropUnmade() {
	for key, v := range m.volumes {
		if v.disposable && m.state(v) == volume.Failed && !v.mayExist && m.idle(key) == none {
			m.dropPins(key)
			m.beginDeleting(v)
		}
	}
}

// sourceOfCopy returns the volume that a spec is to copy, or nil if the store does not hold it.
func (m *Model) sourceOfCopy(spec volume.Spec) *record {
	for _, v := range m.volumes {
		if spec.CloneID != "" && v.spec.Plugin == spec.Plugin && v.status.ExternalID == spec.CloneID {
			return v
		}
	}
	return nil
}

func (m *Model) mayCopy(spec volume.Spec) Reasons {
	source := m.sourceOfCopy(spec)
	return when(source != nil && source.deleting, volume.VolumeNotReady)
}

// awaitsCopy reports whether a create that is due, and has not failed permanently, is to copy the volume.
func (m *Model) awaitsCopy(source *record) bool {
	for c, o := range m.due {
		if c.kind == claims.Create && !o.failure.Final && m.sourceOfCopy(m.volumes[c.volume].spec) == source {
			return true
		}
	}
	return false
}
