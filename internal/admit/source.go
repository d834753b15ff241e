package admit

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// ResolveSource gives a new CSI volume's spec the external ID of the snapshot or volume that it names, and
// that one's size if it has no minimum. It refuses a source that cannot be copied.
func ResolveSource(s *state.State, spec *volume.Spec) error {
	namespace := spec.Key().Namespace
	switch {
	case spec.FromSnapshot != "":
		source := s.Snapshot(volume.Key{Namespace: namespace, ID: spec.FromSnapshot})
		if source == nil {
			return Refuse(volume.NotFound, spec.Key(), fmt.Sprintf("there is no snapshot %s to start from", spec.FromSnapshot))
		}
		spec.SnapshotID = source.Status.ExternalID
		return cmp.Or(requireSamePlugin(spec, "FromSnapshot", source.Spec.Plugin), requireRestorable(spec, source), requireAsLarge(spec, source.Status.Bytes))
	case spec.FromVolume != "":
		source := s.Volume(volume.Key{Namespace: namespace, ID: spec.FromVolume})
		if source == nil || source.Spec.Kind != volume.CSI {
			return Refuse(volume.NotFound, spec.Key(), fmt.Sprintf("there is no CSI volume %s to start from", spec.FromVolume))
		}
		spec.CloneID = source.Status.ExternalID
		return cmp.Or(requireSamePlugin(spec, "FromVolume", source.Spec.Plugin), requireCloneable(spec, source), requireAsLarge(spec, source.SizeOfCopy()))
	}
	if source := s.SnapshotOfDisk(spec.Plugin, spec.SnapshotID); source != nil {
		return requireRestorable(spec, source)
	}
	if source := s.VolumeOfDisk(spec.Plugin, spec.CloneID); source != nil && s.Has(rules.FailedCreates) {
		return requireCloneable(spec, source)
	}
	return nil
}

func requireSamePlugin(spec *volume.Spec, field string, sources volume.PluginID) error {
	return BadField(field, check.If(sources != spec.Plugin, fmt.Sprintf("is of plugin %s, and only that can copy it", sources)))
}

func requireRestorable(spec *volume.Spec, source *state.SnapshotRow) error {
	if source.Status.State == volume.SnapshotReady {
		return nil
	}
	return Refuse(volume.VolumeNotReady, spec.Key(), fmt.Sprintf("the snapshot that it is to start from is %s", source.Status.State))
}

func requireCloneable(spec *volume.Spec, source *state.VolumeRow) error {
	if source.Status.State == volume.Ready {
		return nil
	}
	return Refuse(volume.VolumeNotReady, spec.Key(), fmt.Sprintf("the volume that it is to copy is %s", source.Status.State))
}

func requireAsLarge(spec *volume.Spec, bytes int64) error {
	spec.MinBytes = cmp.Or(spec.MinBytes, bytes)
	if spec.MinBytes >= bytes && (spec.MaxBytes == 0 || spec.MaxBytes >= bytes) {
		return nil
	}
	return Refuse(volume.NoCapacity, spec.Key(), fmt.Sprintf("its MinBytes and MaxBytes must be at least the %d bytes of what it starts from", bytes))
}

// RequireModifiable refuses mutable parameters that no controller of the spec's plugin could apply.
func RequireModifiable(s *state.State, spec *volume.Spec) error {
	if len(spec.MutableParameters) == 0 || s.Plugin(spec.Plugin).Totals.Modifying > 0 {
		return nil
	}
	refusal := Refuse(volume.Unsupported, spec.Key(), "it has MutableParameters, and no controller of the plugin modifies volumes")
	refusal.Plugin = spec.Plugin
	return refusal
}

// RequireSnapshot returns the row of a snapshot that a command names.
func RequireSnapshot(s *state.State, target Target) (*state.SnapshotRow, error) {
	if err := target.Key.Validate(); err != nil {
		return nil, err
	}
	key := target.Key.Normalized()
	row := s.Snapshot(key)
	switch {
	case row == nil:
		return nil, RefuseSnapshot(volume.NotFound, key, "does not exist")
	case target.Incarnation != 0 && target.Incarnation != row.Status.Incarnation:
		detail := fmt.Sprintf("is incarnation %d, and the command names %d", row.Status.Incarnation, target.Incarnation)
		return nil, RefuseSnapshot(volume.Stale, key, detail)
	}
	return row, nil
}

// RefuseSnapshot returns a refusal whose detail is a snapshot's name and then the predicate.
func RefuseSnapshot(reason volume.Reason, key volume.Key, predicate string) *volume.Refusal {
	return &volume.Refusal{Reason: reason, Detail: fmt.Sprintf("snapshot %s %s", key, predicate)}
}

// SnapshotNotReady returns the refusal of a snapshot for its state.
func SnapshotNotReady(row *state.SnapshotRow) error {
	predicate := "is " + row.Status.State.String()
	if row.Status.Message != "" {
		predicate += ": " + row.Status.Message
	}
	return RefuseSnapshot(volume.VolumeNotReady, row.ID(), predicate)
}
