package state

import (
	"cmp"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// SnapshotRow is a snapshot of a CSI volume.
type SnapshotRow struct {
	volume.Snapshot
	Step PendingStep

	Usable   bool // its plugin has said that it can be restored
	MayExist bool // an attempt to take it may have made it
}

// Kind implements [Row].
func (*SnapshotRow) Kind() Kind { return SnapshotKind }

// Key implements [Row].
func (r *SnapshotRow) Key() string { return SnapshotKind.prefix() + joinKey(r.ID()) }

// ID returns the snapshot's key.
func (r *SnapshotRow) ID() volume.Key { return volume.Key{Namespace: r.Spec.Namespace, ID: r.Spec.ID} }

// BeingTaken reports whether a call that reads its source may be under way. The row may be nil.
func (r *SnapshotRow) BeingTaken() bool {
	return r != nil && r.Step.Kind == claims.TakeSnapshot && !r.Step.Failure.Final
}

func (r *SnapshotRow) code(c *wire.Coder) {
	defer c.Record("a snapshot's row").End()
	wire.VolumeSnapshot(c, &r.Snapshot)
	c.Flags(&r.Usable, &r.MayExist)
	r.Step.code(c)
}

func (r *SnapshotRow) indexed(s *State) Row { return rowOrNil(s.Snapshot(r.ID())) }

func (r *SnapshotRow) check(s *State) error {
	status := &r.Status
	return cmp.Or(
		requireKeyParts(r.Spec.Namespace, r.Spec.ID, string(r.Spec.Plugin)),
		require(status.State >= volume.SnapshotPending && status.State <= volume.SnapshotDeleting, "its state is unknown"),
		require(status.Bytes >= 0, "its size is negative"),
		require(s.SnapshotOfDisk(r.Spec.Plugin, status.ExternalID) == nil, "another snapshot has its external ID"),
		s.checkStep(r.Step, 0, claims.TakeSnapshot, claims.PollSnapshot, claims.DeleteSnapshot),
	)
}

func (r *SnapshotRow) insert(d *Draft) { d.ReplaceSnapshot(nil, r) }

func (r *SnapshotRow) withdraw(d *Draft, _ Row) { d.ReplaceSnapshot(d.Snapshot(r.ID()), nil) }

func diffSnapshots(before, after *State, found *differences) {
	before.snapshots.Diff(after.snapshots, diffRows[string, SnapshotRow](found))
}

// DueStep implements [StepOwner].
func (r *SnapshotRow) DueStep() PendingStep {
	if r == nil {
		return PendingStep{}
	}
	return r.Step
}

// WithStep implements [StepOwner].
func (r *SnapshotRow) WithStep(step PendingStep) StepOwner {
	changed := *r
	changed.Step = step
	return &changed
}

func (r *SnapshotRow) subject() (volume.Key, volume.NodeID) { return r.ID(), "" }

func (r *SnapshotRow) describeStep(*State) claims.Step {
	snapshot := r.Clone()
	return claims.Step{Volume: r.source().Clone(), Snapshot: &snapshot}
}

// source returns what the row knows of the volume that it was taken of, which is enough to route its steps.
func (r *SnapshotRow) source() volume.Volume {
	return volume.Volume{
		Spec:   volume.Spec{Kind: volume.CSI, Namespace: r.Spec.Namespace, ID: r.Spec.Source, Plugin: r.Spec.Plugin},
		Status: volume.Status{ExternalID: r.Status.SourceExternalID, Topology: r.Status.Topology, Home: r.Status.Home},
	}
}

// Snapshot returns a snapshot's row, or nil.
func (s *State) Snapshot(key volume.Key) *SnapshotRow { return s.snapshots.Get(joinKey(key)) }

// SnapshotOfDisk returns the plugin's snapshot, in any namespace, that has the external ID, or nil.
func (s *State) SnapshotOfDisk(plugin volume.PluginID, externalID string) *SnapshotRow {
	if key := s.disks.Find(snapshotDisk(plugin, externalID)); key != nil {
		return s.Snapshot(*key)
	}
	return nil
}

// BeingRestored reports whether a snapshot is the source of a volume that is being made.
func (s *State) BeingRestored(row *SnapshotRow) bool {
	return s.copies.Find(snapshotDisk(row.Spec.Plugin, row.Status.ExternalID)) != nil
}

// Snapshots yields, by key, the snapshots of one namespace, or of all if that is empty.
func (s *State) Snapshots(namespace string) iter.Seq[*SnapshotRow] {
	if namespace != "" {
		namespace += separator
	}
	return withPrefix(s.snapshots.From(namespace), namespace)
}

// SnapshotsOf yields, by ID, the snapshots that name a source.
func (s *State) SnapshotsOf(source volume.Key) iter.Seq[*SnapshotRow] {
	prefix := joinKey(source) + separator
	return withPrefix(s.snapshotsOf.From(prefix), prefix)
}

// ReplaceSnapshot replaces the row of a snapshot. Either row may be nil.
func (d *Draft) ReplaceSnapshot(old, row *SnapshotRow) {
	key := cmp.Or(row, old).ID()
	d.record(rowOrNil(old), rowOrNil(row))
	d.touch(SnapshotTopic(key))
	d.snapshots = d.snapshots.SetOrDelete(joinKey(key), row, row != nil)
	d.countSnapshot(old, -1)
	d.countSnapshot(row, 1)
	d.indexStep(old, row)
}

// countSnapshot counts a row, which may be nil, in or out.
func (d *Draft) countSnapshot(row *SnapshotRow, sign int32) {
	if row == nil {
		return
	}
	plugin := row.Spec.Plugin
	d.totals.Snapshots[row.Status.State] += sign
	if spec := &row.Spec; spec.Source != "" {
		source := volume.Key{Namespace: spec.Namespace, ID: spec.Source}
		d.snapshotsOf = d.snapshotsOf.SetOrDelete(joinKey(source)+separator+spec.ID, row, sign > 0)
	}
	d.consume(row.Spec.Namespace, plugin, consumption{snapshots: 1}.withBytes(row.Status.Bytes), sign)
	if id := row.Status.ExternalID; id != "" {
		d.disks = d.disks.SetOrDelete(snapshotDisk(plugin, id), row.ID(), sign > 0)
		d.touch(DiskTopic(plugin, id))
	}
	if row.BeingTaken() {
		d.countCopy(volumeDisk(plugin, row.Status.SourceExternalID), sign)
	}
}
