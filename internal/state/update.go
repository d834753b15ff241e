package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// UpdateVolume replaces the spec of a volume, and retries whatever has failed on it.
func (d *Draft) UpdateVolume(spec volume.Spec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	old, err := d.existing(spec.Key(), spec.Kind)
	if err != nil {
		return err
	}
	row := *old
	if row.Spec, err = old.revised(spec.Normalized()); err != nil {
		return err
	}
	renew, changed := d.retried, !row.Spec.Equal(old.Spec)
	if changed {
		if err := d.admitRevision(old, &row); err != nil {
			return err
		}
		renew = d.renewed // a call made with the old spec says nothing of the new
	}
	if row.step = renew(row.step); changed || row.step != old.step {
		d.putVolume(old, &row)
	}
	d.renewMountSteps(old.id(), renew)
	d.grantFreed()
	return nil
}

// revised fills in what a new spec may leave out, and refuses changes to what never changes.
func (r *volumeRow) revised(spec volume.Spec) (volume.Spec, error) {
	const problem = "never changes by update"
	var bad volume.FieldErrors
	old, created := &r.Spec, r.Status.Origin == volume.Created
	bad.Add("Plugin", check.If(spec.Plugin != old.Plugin, problem))
	bad.Add("Name", check.If(spec.Name != old.Name, problem))
	bad.Add("Node", check.If(spec.Node != "" && spec.Node != old.Node, problem+": move the volume"))
	bad.Add("ExternalID", check.If(spec.ExternalID != "" && spec.ExternalID != r.Status.ExternalID, problem))
	bad.Add("SnapshotID", check.If(spec.SnapshotID != old.SnapshotID, problem))
	bad.Add("CloneID", check.If(spec.CloneID != old.CloneID, problem))
	spec.Node, spec.ExternalID = old.Node, old.ExternalID
	if created {
		bad.Add("Context", check.If(len(spec.Context) > 0 && !maps.Equal(spec.Context, r.Status.Context), "came from the plugin, and "+problem))
		bad.Add("Path", check.If(!r.Status.Adopted && spec.Path != "" && spec.Path != r.Status.Path, "came from the plugin, and "+problem))
		bad.Add("Bytes", check.If(spec.Bytes != 0 && spec.Bytes != r.Status.Bytes, "came from the plugin, and "+problem))
		spec.Context, spec.Bytes = nil, 0
	}
	if !r.Status.Adopted {
		spec.Path = ""
	}
	spec.Path, spec.Bytes = cmp.Or(spec.Path, old.Path), cmp.Or(spec.Bytes, old.Bytes)
	return spec, bad.Err()
}

// admitRevision checks a changed spec, and carries the changes over to the status.
func (s *State) admitRevision(old, row *volumeRow) error {
	was, spec, status := &old.Spec, &row.Spec, &row.Status
	if spec.Bytes != was.Bytes {
		status.Bytes = spec.Bytes
	}
	misfit := s.requireStillFits(old, row)
	if volume.ReasonOf(misfit) == volume.NodeUnknown {
		return misfit
	}
	if status.State == volume.Deleting && !onlySecretsDiffer(*was, *spec) {
		return notReady(old)
	}
	if spec.Kind == volume.CSI && status.State == volume.Pending && !onlySecretsDiffer(*was, *spec) {
		// The plugin may have made it already. It would refuse other arguments, and the storage would be lost track of.
		return refuse(volume.VolumeNotReady, old.id(), "only its secrets can change until its create step is done or has failed for good")
	}
	if status.State != volume.Failed && !old.allowsWhileClaimed(*spec) {
		if err := s.requireUnclaimed(old.id(), "only growth, secrets and a registered volume's context can change while it has claims"); err != nil {
			return err
		}
	}
	if spec.MinBytes < was.MinBytes && old.step.kind == claims.Expand && old.step.failure == (claims.Failure{}) {
		// If it were taken back, the bytes that it may have added would go uncounted.
		return refuse(volume.VolumeNotReady, old.id(), "its growth may be under way, and can be lowered only once it has failed")
	}
	if spec.MaxBytes > 0 && spec.MaxBytes < status.Bytes && (spec.MaxBytes != was.MaxBytes || spec.Bytes != was.Bytes) {
		return refuse(volume.NoCapacity, old.id(), fmt.Sprintf("the maximum is below its real size of %d bytes", status.Bytes))
	}
	if spec.Path != was.Path {
		status.Path, row.provisioned, row.step = spec.Path, false, owed{}
	}
	if status.Origin == volume.Registered {
		status.Context = spec.Context
	}
	if !spec.Topology.Equal(was.Topology) && (status.Origin == volume.Registered || !row.provisioned) {
		if err := s.requireClaimsInside(old, spec.Topology); err != nil && status.State != volume.Failed {
			return err
		}
		status.Topology = spec.Topology
	}
	return misfit
}

func onlySecretsDiffer(a, b volume.Spec) bool {
	b.Secrets = a.Secrets
	return a.Equal(b)
}

func (r *volumeRow) allowsWhileClaimed(spec volume.Spec) bool {
	old := &r.Spec
	grows := spec.MinBytes >= old.MinBytes && (spec.MaxBytes == 0 || spec.MaxBytes >= old.MaxBytes)
	corrects := r.wantsToGrow() && spec.MinBytes >= r.Status.Bytes
	if grows || corrects {
		spec.MinBytes, spec.MaxBytes = old.MinBytes, old.MaxBytes
	}
	spec.Context = old.Context
	return onlySecretsDiffer(*old, spec)
}

// requireStillFits applies to a host volume's node those create rules that a revision touches.
func (s *State) requireStillFits(old, row *volumeRow) error {
	var touched volume.Spec
	spec, more := &row.Spec, row.reserved()-old.reserved()
	if more > 0 {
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
	if err := s.requireNode(spec.Node); err != nil {
		return err
	}
	touched.Namespace, touched.ID, touched.Node = spec.Namespace, spec.ID, spec.Node
	return s.requireFit(&touched, more, false)
}
