package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (m *Model) update(command statestore.UpdateVolume) Reasons {
	spec := fullSpec(command.Spec)
	key := keyOf(spec)
	v, refused := m.lookUp(target{key, command.Incarnation}, spec.Kind)
	refused |= when(badSpec(spec), volume.Invalid)
	if v == nil {
		return refused
	}
	if v.changesWhatNeverDoes(spec) || m.state(v) != volume.Failed && v.changesWhatWasMade(spec) {
		return because(volume.Invalid)
	}
	if len(spec.Secrets.Reveal()) == 0 && !command.ClearSecrets {
		spec.Secrets = v.spec.Secrets
	}
	if len(spec.MountFlags.Reveal()) == 0 && !command.ClearMountFlags {
		spec.MountFlags = v.spec.MountFlags
	}
	if len(spec.Context) == 0 && !command.ClearContext {
		spec.Context = v.spec.Context
	}
	spec = v.filledIn(spec)
	spec.MutableParameters = v.mutableParametersAfter(spec)
	relabelled := !maps.Equal(spec.Labels, v.spec.Labels)
	v.spec.Labels = spec.Labels
	if relabelled && spec.Equal(v.spec) {
		return refused
	}
	refused |= m.reviseMutable(v, spec.MutableParameters)
	if !spec.Equal(v.spec) {
		refused |= m.mayRevise(v, spec)
		refused |= m.revise(v, spec)
	}
	if v.gaveUp != "" {
		v.gaveUp = ""
		if v.mayExist {
			v.reservedIn = pickAny(m, append(m.poolsUnderWay(v), ""))
		} else {
			refused |= m.beginCreate(v)
		}
	}
	m.retryFailed(func(c call) bool { return c.volume == key })
	return refused
}

// changesWhatWasMade reports whether a spec changes what a plugin hears of only before it makes the volume.
func (v *record) changesWhatWasMade(spec volume.Spec) bool {
	made := v.status.Origin == volume.Created && (v.owes != claims.Create || v.wasReady)
	same := maps.Equal(spec.Parameters, v.spec.Parameters) && spec.Topology.Equal(v.spec.Topology) && spec.FSType == v.spec.FSType
	return made && !same
}

func (v *record) changesWhatNeverDoes(spec volume.Spec) bool {
	old, status := v.spec, v.status
	contradictsPlugin := len(spec.Context) > 0 && !maps.Equal(spec.Context, status.Context) ||
		contradicts(spec.Bytes, status.Bytes) || !status.Adopted && contradicts(spec.Path, status.Path)
	return spec.Plugin != old.Plugin || spec.Name != old.Name || v.changesSource(spec) ||
		contradicts(spec.Node, old.Node) || contradicts(spec.ExternalID, status.ExternalID) ||
		status.Origin == volume.Created && contradictsPlugin
}

// changesSource lets a spec leave out the external ID that the store filled in.
func (v *record) changesSource(spec volume.Spec) bool {
	old := v.spec
	spec = v.filledIn(spec)
	return spec.FromSnapshot != old.FromSnapshot || spec.FromVolume != old.FromVolume || spec.SnapshotID != old.SnapshotID || spec.CloneID != old.CloneID
}

// contradicts reports whether a value that may be left out is given, and differs.
func contradicts[T comparable](given, known T) bool { return cmp.Or(given, known) != known }

// filledIn returns the spec to store: with what it left out, and without what a plugin supplied.
func (v *record) filledIn(spec volume.Spec) volume.Spec {
	if v.status.Origin == volume.Created {
		spec.Context = nil
		spec.Bytes = 0
	}
	if !v.status.Adopted {
		spec.Path = ""
	}
	if v.spec.FromSnapshot != "" || v.spec.FromVolume != "" {
		spec.SnapshotID = cmp.Or(spec.SnapshotID, v.spec.SnapshotID)
		spec.CloneID = cmp.Or(spec.CloneID, v.spec.CloneID)
		spec.MinBytes = cmp.Or(spec.MinBytes, v.spec.MinBytes)
	}
	spec.Node = v.spec.Node
	spec.ExternalID = v.spec.ExternalID
	spec.Path = cmp.Or(spec.Path, v.spec.Path)
	spec.Bytes = cmp.Or(spec.Bytes, v.spec.Bytes)
	return spec
}

// sizeAfter is the real size once a spec is stored: an operator can correct a registered volume's.
func (v *record) sizeAfter(spec volume.Spec) int64 {
	if spec.Bytes != v.spec.Bytes {
		return spec.Bytes
	}
	return v.status.Bytes
}

func (m *Model) mayRevise(v *record, spec volume.Spec) Reasons {
	old := v.spec
	size := v.sizeAfter(spec)
	sameButSecrets := spec
	sameButSecrets.Secrets = old.Secrets
	beingMade := spec.Kind == volume.CSI && m.state(v) == volume.Pending
	resized := spec.MaxBytes != old.MaxBytes || spec.Bytes != old.Bytes
	refused := when(m.growthIsUnderWay(v) && spec.MinBytes < old.MinBytes, volume.VolumeNotReady) |
		when((v.deleting || beingMade) && !sameButSecrets.Equal(old), volume.VolumeNotReady) |
		when(resized && spec.MaxBytes > 0 && spec.MaxBytes < size, volume.NoCapacity)
	if m.state(v) != volume.Failed && !v.allowsWhileClaimed(spec) {
		refused |= m.idle(keyOf(spec))
	}
	if spec.Kind == volume.Host {
		refused |= m.stillHosts(v, spec)
	}
	if spec.Path != old.Path {
		refused |= m.pathTaken(spec, spec.Path)
	}
	return refused
}

// allowsWhileClaimed reports whether a spec changes nothing but size, secrets, mount flags and context, and
// lowers the size only to correct a growth.
func (v *record) allowsWhileClaimed(spec volume.Spec) bool {
	old, rest := v.spec, spec
	rest.MinBytes, rest.MaxBytes = old.MinBytes, old.MaxBytes
	rest.Secrets = old.Secrets
	rest.MountFlags = old.MountFlags
	rest.Context = old.Context
	grows := spec.MinBytes >= old.MinBytes && (spec.MaxBytes == 0 || spec.MaxBytes >= old.MaxBytes)
	corrects := (v.wanted || v.unconfirmed > 0) && spec.MinBytes >= v.sizeToGrowFrom()
	return rest.Equal(old) && (grows || corrects)
}

// stillHosts applies those create rules that a revision touches.
func (m *Model) stillHosts(v *record, spec volume.Spec) Reasons {
	var touched volume.Spec
	if spec.Pool != v.spec.Pool {
		touched.Pool = spec.Pool
	}
	if !slices.Equal(spec.Constraints, v.spec.Constraints) {
		touched.Constraints = spec.Constraints
	}
	n := m.node(spec.Node)
	refused := suits(n.report, touched) | when(!n.known && (touched.Pool != "" || len(touched.Constraints) > 0), volume.NodeUnknown)
	more := max(spec.MinBytes, v.sizeAfter(spec)) - max(v.spec.MinBytes, v.status.Bytes)
	if more > 0 && spec.Plugin != "" {
		refused |= when(!n.known, volume.NodeUnknown) | m.roomFor(spec.Node, spec.Plugin, more)
	}
	return refused
}

// revise stores a spec, and carries over to the status what no plugin has said. A call made with
// the old spec says nothing of the new.
func (m *Model) revise(v *record, spec volume.Spec) Reasons {
	registered := v.status.Origin == volume.Registered
	if create := m.due[call{kind: claims.Create, volume: keyOf(spec)}]; spec.Kind == volume.CSI && create != nil && !create.failure.Final {
		v.mayExist = true
	}
	m.renew(func(c call) bool { return c.volume == keyOf(spec) })
	if spec.Path != v.spec.Path {
		v.adopt(spec.Path)
		m.restart(func(c call) bool { return c.volume == keyOf(spec) })
	}
	if registered {
		v.status.Context = spec.Context
	}
	if !spec.Topology.Equal(v.spec.Topology) && (registered || v.owes == claims.Create) {
		v.status.Topology = spec.Topology
		if registered {
			m.followTopology(v)
		}
	}
	v.status.Bytes = v.sizeAfter(spec)
	before := v.spec.MinBytes
	v.spec = spec
	return m.noteMinimum(v, before)
}
