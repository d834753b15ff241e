package model

import (
	"cmp"
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func (m *Model) update(spec volume.Spec) Reasons {
	spec = fullSpec(spec)
	if badSpec(spec) {
		return because(volume.Invalid)
	}
	key := keyOf(spec)
	v, refused := m.lookUp(key, spec.Kind)
	if refused != none {
		return refused
	}
	old := v.spec
	spec.Node, spec.Path, spec.Bytes = cmp.Or(spec.Node, old.Node), cmp.Or(spec.Path, old.Path), cmp.Or(spec.Bytes, old.Bytes)
	spec.ExternalID = cmp.Or(spec.ExternalID, old.ExternalID)
	if spec.Plugin != old.Plugin || spec.ExternalID != old.ExternalID || spec.Name != old.Name || spec.Node != old.Node ||
		spec.SnapshotID != old.SnapshotID || spec.CloneID != old.CloneID ||
		v.status.Origin == volume.Created && len(spec.Context) > 0 && !maps.Equal(spec.Context, v.status.Context) {
		return because(volume.Invalid)
	}
	if !spec.Equal(old) {
		refused = when(v.deleting, volume.VolumeNotReady) |
			when(spec.MaxBytes > 0 && spec.MaxBytes < v.status.Bytes, volume.NoCapacity)
		if m.state(v) != volume.Failed && !m.allowedWhileClaimed(v, spec) {
			refused |= m.idle(key)
		}
		if growth := spec.MinBytes - max(old.MinBytes, v.status.Bytes); spec.Kind == volume.Host && growth > 0 {
			refused |= when(!m.hasRoom(spec.Node, spec.Plugin, growth), volume.NoCapacity)
		}
	}
	if spec.MinBytes != old.MinBytes {
		m.renew(func(c call) bool { return c.volume == key && c.kind == claims.Expand })
	}
	if v.status.Origin == volume.Registered {
		v.status.Context = spec.Context
	}
	v.spec, v.failed, v.gaveUp = spec, false, ""
	m.retryFailed(key)
	return refused
}

// allowedWhileClaimed reports whether spec changes nothing but size, secrets and context, and
// lowers the minimum only to correct a failed growth.
func (m *Model) allowedWhileClaimed(v *record, spec volume.Spec) bool {
	rest := spec
	rest.MinBytes, rest.MaxBytes, rest.Secrets, rest.Context = v.spec.MinBytes, v.spec.MaxBytes, v.spec.Secrets, v.spec.Context
	growth := m.due[call{kind: claims.Expand, volume: keyOf(spec)}]
	corrects := growth != nil && growth.failure != claims.Failure{} && spec.MinBytes >= v.status.Bytes
	return rest.Equal(v.spec) && (spec.MinBytes >= v.spec.MinBytes || corrects)
}
