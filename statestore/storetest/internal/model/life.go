package model

import (
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Pausing, and deleting when idle" and "Retiring and growing a job".

func (m *Model) pause(named target) Reasons {
	v, refused := m.lookUp(named, volume.Host, volume.CSI)
	if v == nil {
		return refused
	}
	v.status.Paused = true
	return refused
}

func (m *Model) resumeVolume(named target) Reasons {
	v, refused := m.lookUp(named, volume.Host, volume.CSI)
	if v == nil {
		return refused
	}
	if v.status.Paused {
		v.status.Paused = false
	} else {
		v.status.DeleteWhenIdle = false
	}
	return refused | when(v.deleting, volume.VolumeNotReady)
}

func (m *Model) deleteWhenIdle(named target, force bool) Reasons {
	v, refused := m.lookUp(named, volume.Host, volume.CSI)
	if v == nil {
		return refused
	}
	if v.deleting {
		return m.delete(named, force)
	}
	v.status.DeleteWhenIdle = true
	return refused | m.canDestroy(v) | when(m.isPinned(named.key) && !force, volume.Pinned)
}

// deleteIdle runs after every command.
func (m *Model) deleteIdle() {
	for key, v := range m.volumes {
		if v.status.DeleteWhenIdle && !v.deleting && m.idle(key) == none && !m.awaitsCopy(v) {
			m.dropPins(key)
			m.beginDeleting(v)
		}
	}
}

// spareForgotten pauses a volume that is to be deleted when idle, if Forget has dropped its last claim.
func (m *Model) spareForgotten(key volume.Key) {
	if v := m.volumes[key]; v != nil && v.status.DeleteWhenIdle && m.idle(key) == none {
		v.status.DeleteWhenIdle = false
		v.status.Paused = true
	}
}

// replicasOf selects replicas of one job. An empty group is any.
type replicasOf struct {
	namespace, job, group string
	firstIndex            int
}

func (s replicasOf) bad() bool { return badID(s.namespace) || badID(s.job) || s.firstIndex < 0 }

func (s replicasOf) include(r claims.Replica) bool {
	return r.Namespace == s.namespace && r.Job == s.job && !contradicts(s.group, r.Group) && r.Index >= s.firstIndex
}

func (m *Model) retire(retired replicasOf) Reasons {
	maps.DeleteFunc(m.pins, func(key pinKey, _ volume.Ref) bool { return retired.include(key.replica) })
	for key, v := range m.volumes {
		if v.status.Reclaim && retired.include(m.Owner(v.ref())) && !m.isPinned(key) && !v.deleting {
			v.status.DeleteWhenIdle = true
		}
	}
	return when(retired.bad(), volume.Invalid)
}

// endReclaims runs after every command.
func (m *Model) endReclaims(before *Model) {
	for key, v := range m.volumes {
		if before.volumes[key] != nil && before.Owner(v.ref()) != m.Owner(v.ref()) {
			v.status.Reclaim = false
		}
	}
}

// noteUser is for a claim that is placed or imported.
func (m *Model) noteUser(alloc claims.Alloc, c *claims.Claim) {
	if v := m.volumes[c.Volume.Key]; v != nil && m.Owner(c.Volume).Job != alloc.Job {
		v.status.Reclaim = false
	}
}

func (m *Model) growJob(command statestore.GrowJob) Reasons {
	owners := replicasOf{namespace(command.Namespace), command.Job, command.Group, 0}
	badSizes := command.MinBytes <= 0 || command.MaxBytes < 0 || command.MaxBytes > 0 && command.MaxBytes < command.MinBytes
	if owners.bad() || badID(command.Request) || badSizes {
		return because(volume.Invalid)
	}
	var refused Reasons
	for _, v := range m.volumes {
		owner := m.owners[v.ref()]
		leaving := v.deleting || v.status.DeleteWhenIdle
		if !owners.include(owner.replica) || owner.request != command.Request || leaving || v.spec.MinBytes >= command.MinBytes {
			continue
		}
		spec := v.spec
		spec.MinBytes = command.MinBytes
		if spec.MaxBytes > 0 {
			spec.MaxBytes = max(spec.MaxBytes, command.MaxBytes)
		}
		if spec.MaxBytes > 0 && spec.MaxBytes < spec.MinBytes {
			refused |= because(volume.NoCapacity)
			continue
		}
		refused |= m.update(statestore.UpdateVolume{Spec: spec})
	}
	return refused
}
