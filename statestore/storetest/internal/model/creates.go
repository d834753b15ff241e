package model

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Creates that fail".

// mayExistAfter reports whether a failed create or take, or an earlier one, may have left something behind.
func mayExistAfter(earlier bool, failure claims.Failure) bool {
	return !failure.NoRoom && (earlier || failure.MayExist || !failure.Final)
}

func (m *Model) createFailed(v *record, failure claims.Failure) {
	v.mayExist = mayExistAfter(v.mayExist, failure)
	if failure.NoRoom {
		m.noteNoRoom(v)
	}
	if failure.Final {
		v.reservedIn = ""
	}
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

// beginCreate is for a CSI create that a command adds or tries again.
func (m *Model) beginCreate(v *record) Reasons {
	v.status.Home = pickAny(m, m.homesForCreate(v))
	refused := m.cordoned(v.spec.Plugin, v.status.Home.Node) | m.sourceIsReady(v.spec)
	if v.status.Home.Node != "" {
		return refused | m.reserveAt(v, v.status.Home.Segments)
	}
	if len(v.allowed) > 0 {
		return refused | m.reserveAt(v, v.templatePlace())
	}
	return refused | m.reserveAnywhere(v)
}
