package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// AddSnapshot takes or registers a snapshot.
func (d *Draft) AddSnapshot(spec volume.SnapshotSpec, origin volume.Origin) error {
	if err := spec.ValidateFor(origin); err != nil {
		return err
	}
	row := &state.SnapshotRow{}
	row.Spec = spec.Clone()
	row.Spec.Namespace = spec.Key().Namespace
	row.Status = volume.SnapshotStatus{Origin: origin, Added: d.draft.Now}
	describe := d.describeTaken
	if origin == volume.Registered {
		describe = d.describeRegistered
	}
	if err := describe(row); err != nil {
		return err
	}
	if d.state.Snapshot(row.ID()) != nil {
		return admit.RefuseSnapshot(volume.Exists, row.ID(), "exists already")
	}
	if err := admit.RequireQuota(d.state, row.ID(), 0, row.Status.Bytes); err != nil {
		return admit.RefuseSnapshot(volume.OverQuota, row.ID(), "does not fit, since "+admit.AsRefusal(err).Detail)
	}
	row.Status.Incarnation = d.draft.NextSerial()
	d.putSnapshot(nil, row)
	return nil
}

// describeTaken fills in a new snapshot from its source.
func (d *Draft) describeTaken(row *state.SnapshotRow) error {
	spec, status := &row.Spec, &row.Status
	source, err := admit.RequireVolume(d.state, admit.Target{Key: volume.Key{Namespace: spec.Namespace, ID: spec.Source}}, 0)
	switch {
	case err != nil:
		return err
	case spec.Plugin != "" && spec.Plugin != source.Spec.Plugin:
		return admit.BadField("Plugin", "is not its source's")
	case source.Spec.Kind != volume.CSI:
		return admit.Refuse(volume.Unsupported, source.ID(), "only a CSI volume can have snapshots")
	case source.Status.State != volume.Ready:
		return admit.NotReady(source)
	}
	spec.Plugin = source.Spec.Plugin
	if spec.Secrets.IsZero() {
		spec.Secrets = source.Spec.Secrets
	}
	status.SourceExternalID = source.Status.ExternalID
	status.Bytes = source.SizeOfCopy()
	status.Home = source.Status.Home
	if status.Home.Node == "" {
		status.Home, _ = admit.HomeInside(d.state, spec.Plugin, source.Status.Topology)
	}
	if status.Home.Node != "" { // it lies on that machine, as its source does
		status.Topology = volume.Topology{status.Home.Segments}
	}
	return d.requireSnapshotting(row)
}

func (d *Draft) describeRegistered(row *state.SnapshotRow) error {
	spec, status := &row.Spec, &row.Status
	if d.state.SnapshotOfDisk(spec.Plugin, spec.ExternalID) != nil {
		return admit.RefuseSnapshot(volume.Exists, row.ID(), "has the external ID of a snapshot that the store holds")
	}
	row.Usable = true
	status.ExternalID = spec.ExternalID
	status.Bytes = spec.Bytes
	status.Topology = spec.Topology
	status.Home, _ = admit.HomeInside(d.state, spec.Plugin, spec.Topology)
	return nil
}

func (d *Draft) requireSnapshotting(row *state.SnapshotRow) error {
	if d.state.Plugin(row.Spec.Plugin).Totals.Snapshotting > 0 {
		return nil
	}
	refusal := admit.RefuseSnapshot(volume.Unsupported, row.ID(), "needs a controller of its plugin that takes and deletes snapshots")
	refusal.Plugin = row.Spec.Plugin
	return refusal
}

// UpdateSnapshot replaces a snapshot's labels, and its secrets unless those are left out. New secrets give its
// step a new token.
func (d *Draft) UpdateSnapshot(target admit.Target, labels map[string]string, secrets volume.Secrets) error {
	var bad volume.FieldErrors
	bad.Add("Labels", check.Labels(labels))
	bad.Nest("Secrets", secrets.Validate())
	old, err := admit.RequireSnapshot(d.state, target)
	if err := cmp.Or(bad.Err(), err); err != nil {
		return err
	}
	row := *old
	row.Spec.Labels = check.CloneMap(labels)
	if !secrets.IsZero() && !secrets.Equal(old.Spec.Secrets) {
		if err := d.requireRetakeable(old); err != nil {
			return err
		}
		// A call made with the old secrets says nothing of the new, and its answer will not be heard.
		row.Spec.Secrets = secrets
		row.Step = d.renewed(row.Step)
		row.MayExist = row.MayExist || old.BeingTaken()
	}
	d.putSnapshot(old, &row)
	return nil
}

// requireRetakeable refuses to try afresh a take that left nothing behind, once its source has begun to go.
// The external ID that it would copy may by then be another volume's.
func (d *Draft) requireRetakeable(row *state.SnapshotRow) error {
	source := d.state.Volume(volume.Key{Namespace: row.Spec.Namespace, ID: row.Spec.Source})
	switch {
	case !holdsNothing(row):
		return nil
	case source == nil || source != d.state.VolumeOfDisk(row.Spec.Plugin, row.Status.SourceExternalID):
		return admit.RefuseSnapshot(volume.NotFound, row.ID(), "cannot be taken again, since its source is gone: delete it")
	case source.Status.State != volume.Ready:
		return admit.NotReady(source)
	}
	return nil
}

// DeleteSnapshot has a snapshot destroyed through its plugin.
func (d *Draft) DeleteSnapshot(target admit.Target) error {
	old, err := d.requireUnusedSnapshot(target)
	if err != nil {
		return err
	}
	row := *old
	row.Status.State = volume.SnapshotDeleting
	if !holdsNothing(&row) {
		if err := d.requireSnapshotting(old); err != nil {
			return err
		}
		row.Step = d.retried(row.Step)
	}
	d.putSnapshot(old, &row)
	return nil
}

// DeregisterSnapshot forgets a snapshot. Unless it is abandoned, no plugin may be making or destroying it.
func (d *Draft) DeregisterSnapshot(target admit.Target, abandon bool) error {
	old, err := d.requireUnusedSnapshot(target)
	if err != nil {
		return err
	}
	if current := old.Status.State; !abandon && (current == volume.SnapshotPending || current == volume.SnapshotDeleting) {
		predicate := fmt.Sprintf("is %s, so its plugin may be at work on it: wait for that, or abandon it", current)
		return admit.RefuseSnapshot(volume.VolumeNotReady, old.ID(), predicate)
	}
	d.draft.ReplaceSnapshot(old, nil)
	return nil
}

func (d *Draft) requireUnusedSnapshot(target admit.Target) (*state.SnapshotRow, error) {
	row, err := admit.RequireSnapshot(d.state, target)
	if err == nil && d.state.BeingRestored(row) {
		copying := admit.DescribeRestore(d.state, row)
		return nil, admit.RefuseSnapshot(volume.InUse, row.ID(), "is in use: "+copying)
	}
	return row, err
}
