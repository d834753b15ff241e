package transition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Update is the twin of statestore.UpdateVolume, which documents its fields.
type Update struct {
	Spec                                        volume.Spec
	Incarnation                                 uint64
	ClearSecrets, ClearMountFlags, ClearContext bool
}

// UpdateVolume replaces the spec of a volume. It retries whatever has failed on that, unless it changes just the labels.
func (d *Draft) UpdateVolume(update Update) error {
	constraints, err := d.validateRevision(&update.Spec)
	if err != nil {
		return err
	}
	old, err := admit.RequireVolume(d.state, admit.Target{Key: update.Spec.Key(), Incarnation: update.Incarnation}, update.Spec.Kind)
	if err != nil {
		return err
	}
	row := *old
	row.Spec, err = d.revisedSpec(old, update)
	if err != nil {
		return err
	}
	if onlyLabelsDiffer(old.Spec, row.Spec) {
		d.putVolume(old, &row)
		return nil
	}
	renew := d.retried
	if !withLooseFieldsOf(row.Spec, &old.Spec).Equal(old.Spec) {
		carryOverToStatus(old, &row)
		if err := d.requireRevisable(old, &row, constraints); err != nil {
			return err
		}
		// A call made with the old spec says nothing of the new, and its answer will not be heard.
		renew = d.renewed
		row.MayExist = row.MayExist || old.BeingMade() && d.state.Has(rules.FailedCreates)
	}
	row.Step = renew(row.Step)
	if err := cmp.Or(d.reviseMutableParameters(old, &row), d.requireWithinLimits(old, &row)); err != nil {
		return err
	}
	if !row.Spec.Equal(old.Spec) || row.Step != old.Step {
		d.putVolume(old, &row)
	}
	if !row.Spec.MountFlags.Equal(old.Spec.MountFlags) {
		d.keepMountFlags(old)
	}
	d.renewMountSteps(old.ID(), renew)
	return nil
}

func onlyLabelsDiffer(a, b volume.Spec) bool {
	relabelled := !maps.Equal(a.Labels, b.Labels)
	b.Labels = a.Labels
	return relabelled && a.Equal(b)
}

// withLooseFieldsOf gives a spec another's labels and mutable parameters, which can change at any time.
func withLooseFieldsOf(spec volume.Spec, other *volume.Spec) volume.Spec {
	spec.Labels = other.Labels
	spec.MutableParameters = other.MutableParameters
	return spec
}

// requireWithinLimits refuses a revision that grows past the quota, or that tries a CSI create again
// where a new one would be refused.
func (d *Draft) requireWithinLimits(old, row *state.VolumeRow) error {
	if err := admit.RequireQuota(d.state, old.ID(), 0, row.ReservedBytes()-old.ReservedBytes()); err != nil {
		return err
	}
	if !row.BeingMade() || old.BeingMade() || old.MayExist {
		return nil
	}
	spec := row.Spec
	spec.FromSnapshot, spec.FromVolume = "", "" // it keeps the source that those named when it was added
	return cmp.Or(admit.ResolveSource(d.state, &spec), admit.RequireRoom(d.state, *row))
}

// keepMountFlags has a volume's attachments go on with the flags that it had.
func (d *Draft) keepMountFlags(old *state.VolumeRow) {
	if !d.state.Has(rules.UpdatesThatTakeEffect) {
		return
	}
	flags := old.Spec.MountFlags
	for _, on := range d.state.VolumeEntry(old.ID()).OnNodes.All() {
		if on.Attachment != nil && on.Attachment.OldMountFlags == nil {
			kept := *on.Attachment
			kept.OldMountFlags = &flags
			d.putAttachment(&kept)
		}
	}
}

// carryOverToStatus gives a row's status those changes to its spec that state facts.
func carryOverToStatus(old, row *state.VolumeRow) {
	spec, status := &row.Spec, &row.Status
	if spec.Bytes != old.Spec.Bytes {
		status.Bytes = spec.Bytes
	}
	if spec.Path != old.Spec.Path {
		status.Path = spec.Path
		row.Provisioned = false
		row.Step = state.PendingStep{}
	}
	if status.Origin == volume.Registered {
		status.Context = spec.Context
	}
	if specGivesNewTopology(old, row) {
		status.Topology = spec.Topology
	}
}

// specGivesNewTopology reports whether a revision changes where a volume is taken to be.
func specGivesNewTopology(old, row *state.VolumeRow) bool {
	return !row.Spec.Topology.Equal(old.Spec.Topology) && (old.Status.Origin == volume.Registered || !old.Provisioned)
}

// requireRevisable checks a changed spec against the volume's state, claims and node, and notes any growth.
func (d *Draft) requireRevisable(old, row *state.VolumeRow, changed constraint.List) error {
	was, spec, key := &old.Spec, &row.Spec, old.ID()
	misfit := d.requireStillFits(old, row, changed)
	if volume.ReasonOf(misfit) == volume.NodeUnknown {
		return misfit
	}
	if old.Status.State == volume.Deleting && !onlySecretsDiffer(*was, *spec) {
		return admit.NotReady(old)
	}
	if spec.Kind == volume.CSI && old.Status.State == volume.Pending && !onlySecretsDiffer(*was, *spec) {
		// The plugin may have made it already. It would refuse other arguments, and the storage would be lost track of.
		return admit.Refuse(volume.VolumeNotReady, key, "only its secrets can change until its create step is done or has failed for good")
	}
	failed := old.Status.State == volume.Failed
	if !failed && !d.allowedWhileClaimed(old, *spec) {
		const detail = "only growth, labels, mutable parameters, secrets, mount flags and a registered volume's context can change while it has claims"
		if err := admit.RequireUnclaimed(d.state, key, detail); err != nil {
			return err
		}
	}
	if err := d.reviseGrowth(old, row); err != nil {
		return err
	}
	if spec.MaxBytes > 0 && spec.MaxBytes < row.Status.Bytes && (spec.MaxBytes != was.MaxBytes || spec.Bytes != was.Bytes) {
		return admit.Refuse(volume.NoCapacity, key, fmt.Sprintf("the maximum is below its real size of %d bytes", row.Status.Bytes))
	}
	if !failed && specGivesNewTopology(old, row) {
		return admit.RequireClaimsInside(d.state, old, spec.Topology)
	}
	if spec.Path != was.Path {
		return cmp.Or(misfit, admit.RequireOwnPath(d.state, spec, spec.Path))
	}
	return misfit
}

func onlySecretsDiffer(a, b volume.Spec) bool {
	b.Secrets = a.Secrets
	return a.Equal(withLooseFieldsOf(b, &a))
}

func (d *Draft) allowedWhileClaimed(row *state.VolumeRow, spec volume.Spec) bool {
	old := &row.Spec
	grows := spec.MinBytes >= old.MinBytes && (spec.MaxBytes == 0 || spec.MaxBytes >= old.MaxBytes)
	lowersGrowth := admit.Grows(d.state, row) && spec.MinBytes >= sizeBeforeGrowth(row)
	if grows || lowersGrowth {
		spec.MinBytes = old.MinBytes
		spec.MaxBytes = old.MaxBytes
	}
	spec.Context = old.Context
	if d.state.Has(rules.UpdatesThatTakeEffect) {
		spec.MountFlags = old.MountFlags
	}
	return onlySecretsDiffer(*old, spec)
}

// requireStillFits applies to a host volume's node those create rules that a revision touches.
func (d *Draft) requireStillFits(old, row *state.VolumeRow, changed constraint.List) error {
	spec := &row.Spec
	moreBytes := row.ReservedBytes() - old.ReservedBytes()
	var touched volume.Spec
	if moreBytes > 0 {
		touched.Plugin = spec.Plugin
	}
	if spec.Pool != old.Spec.Pool {
		touched.Pool = spec.Pool
	}
	if !slices.Equal(spec.Constraints, old.Spec.Constraints) {
		touched.Constraints = spec.Constraints
	}
	if spec.Kind != volume.Host || touched.Equal(volume.Spec{}) {
		return nil
	}
	if err := admit.RequireNode(d.state, spec.Node); err != nil {
		return err
	}
	touched.Namespace = spec.Namespace
	touched.ID = spec.ID
	touched.Node = spec.Node
	return admit.NewFit(d.state, &touched, changed, moreBytes, &d.tally).RequireOnKnownNode()
}
