package transition

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// validateRevision validates a new spec for a volume. A stored volume may keep what is no longer allowed.
func (d *Draft) validateRevision(spec *volume.Spec) (constraint.List, error) {
	changed, err := d.compileChanged(*spec)
	err = cmp.Or(err, d.requireSizeAllowed(spec))
	stored := d.state.Volume(spec.Key())
	if err != nil && stored != nil && stored.Spec.FSType == spec.FSType && slices.Equal(stored.Spec.Capabilities, spec.Capabilities) {
		return changed, admit.Excusing(err, check.FSTypeOfBlockDevice)
	}
	return changed, err
}

// compileChanged validates a revision, and compiles its constraints only if they differ from the
// stored ones. So a volume that was stored with constraints past the budget can still be updated.
func (d *Draft) compileChanged(spec volume.Spec) (constraint.List, error) {
	if old := d.state.Volume(spec.Key()); old != nil && spec.Kind == volume.Host && slices.Equal(old.Spec.Constraints, spec.Constraints) {
		spec.Constraints = nil
	}
	budget := admit.BudgetOf(d.state)
	changed, err := spec.Compile(&budget)
	d.tally.Add(budget.Spent())
	return changed, admit.Valid(d.state, err)
}

// keeping returns the update's spec, normalized, with what it leaves out and does not clear.
func (u *Update) keeping(old *volume.Spec) volume.Spec {
	spec := u.Spec.Normalized()
	if spec.Secrets.IsZero() && !u.ClearSecrets {
		spec.Secrets = old.Secrets
	}
	if spec.MountFlags.IsZero() && !u.ClearMountFlags {
		spec.MountFlags = old.MountFlags
	}
	if len(spec.Context) == 0 && !u.ClearContext {
		spec.Context = old.Context
	}
	return spec
}

// revisedSpec fills in what a new spec may leave out, and refuses changes to what never changes.
func (d *Draft) revisedSpec(row *state.VolumeRow, update Update) (volume.Spec, error) {
	const problem = "never changes by update"
	var bad volume.FieldErrors
	old, status := &row.Spec, &row.Status
	spec := update.keeping(old)
	bad.Add("Plugin", check.If(spec.Plugin != old.Plugin, problem))
	bad.Add("Name", check.If(spec.Name != old.Name, problem))
	bad.Add("Node", check.If(spec.Node != "" && spec.Node != old.Node, problem+": move the volume"))
	bad.Add("ExternalID", check.If(spec.ExternalID != "" && spec.ExternalID != status.ExternalID, problem))
	bad.Add("FromSnapshot", check.If(spec.FromSnapshot != old.FromSnapshot, problem))
	bad.Add("FromVolume", check.If(spec.FromVolume != old.FromVolume, problem))
	if old.FromSnapshot != "" || old.FromVolume != "" { // the store filled these in
		spec.SnapshotID = cmp.Or(spec.SnapshotID, old.SnapshotID)
		spec.CloneID = cmp.Or(spec.CloneID, old.CloneID)
		spec.MinBytes = cmp.Or(spec.MinBytes, old.MinBytes)
	}
	spec.MutableParameters = keepInForce(spec.MutableParameters, row)
	if problem := check.Map(spec.MutableParameters); problem != "" {
		bad.Add("MutableParameters", "with those in force, "+problem)
	}
	bad.Add("SnapshotID", check.If(spec.SnapshotID != old.SnapshotID, problem))
	bad.Add("CloneID", check.If(spec.CloneID != old.CloneID, problem))
	spec.Node = old.Node
	spec.ExternalID = old.ExternalID
	if status.Origin == volume.Created {
		const problem = "came from the plugin, and " + problem
		bad.Add("Context", check.If(len(spec.Context) > 0 && !maps.Equal(spec.Context, status.Context), problem))
		bad.Add("Path", check.If(!status.Adopted && spec.Path != "" && spec.Path != status.Path, problem))
		bad.Add("Bytes", check.If(spec.Bytes != 0 && spec.Bytes != status.Bytes, problem))
		spec.Context = nil
		spec.Bytes = 0
	}
	if madeByItsPlugin(row) && d.state.Has(rules.UpdatesThatTakeEffect) {
		const problem = "cannot change once the plugin has made the volume, since it would never hear of that"
		bad.Add("Parameters", check.If(!maps.Equal(spec.Parameters, old.Parameters), problem))
		bad.Add("Topology", check.If(!spec.Topology.Equal(old.Topology), problem))
		bad.Add("FSType", check.If(spec.FSType != old.FSType, problem))
	}
	if !status.Adopted {
		spec.Path = ""
	}
	spec.Path = cmp.Or(spec.Path, old.Path)
	spec.Bytes = cmp.Or(spec.Bytes, old.Bytes)
	return spec, bad.Err()
}

// madeByItsPlugin reports whether a created volume exists, and is past being corrected.
func madeByItsPlugin(row *state.VolumeRow) bool {
	made := row.Provisioned || row.WasReady || row.Status.Path != "" // which a create or a move has given it
	return row.Status.Origin == volume.Created && made && row.Status.State != volume.Failed
}
