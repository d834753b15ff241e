package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Retirement is the twin of statestore.Retire, which documents its fields.
type Retirement struct {
	Namespace, Job, Group string
	FirstIndex            int
}

func (r *Retirement) covers(replica claims.Replica) bool {
	return (r.Group == "" || r.Group == replica.Group) && replica.Index >= r.FirstIndex
}

// Retire drops the pins of some of a job's replicas, and has their volumes deleted if those are to be reclaimed.
func (d *Draft) Retire(retired Retirement) error {
	var bad volume.FieldErrors
	bad.Nest("", validateJob(retired.Namespace, retired.Job))
	bad.Add("Group", check.OptionalID(retired.Group))
	bad.Add("FirstIndex", check.Natural(retired.FirstIndex))
	if len(bad) > 0 {
		return bad.Err()
	}
	namespace := cmp.Or(retired.Namespace, volume.DefaultNamespace)
	for pin := range d.state.PinsOfJob(namespace, retired.Job) {
		if retired.covers(pin.Replica) {
			d.draft.RemovePin(pin)
		}
	}
	for ref := range d.state.OwnedByJob(namespace, retired.Job) {
		entry := d.state.Entry(ref)
		if entry.Row != nil && entry.Row.Status.Reclaim && retired.covers(entry.Owner()) && entry.Pins.Len() == 0 {
			d.markForDeletion(entry.Row)
		}
	}
	return nil
}

// spareFromReclaim keeps a volume that a job other than its owner's has claimed.
func (d *Draft) spareFromReclaim(ref volume.Ref, claimant claims.Replica) {
	if row := d.state.Entry(ref).Row; row != nil && row.Status.Reclaim && row.Status.Owner.Job != claimant.Job {
		d.editStatus(row, func(status *volume.Status) { status.Reclaim = false })
	}
}

// JobGrowth is the twin of statestore.GrowJob, which documents its fields.
type JobGrowth struct {
	Namespace, Job, Group, Request string
	MinBytes, MaxBytes             int64
}

// GrowJob raises the minimum of each volume that a job's replicas own for one request.
func (d *Draft) GrowJob(growth JobGrowth) error {
	var bad volume.FieldErrors
	bad.Nest("", validateJob(growth.Namespace, growth.Job))
	bad.Add("Group", check.OptionalID(growth.Group))
	bad.Add("Request", check.ID(growth.Request))
	bad.Add("MinBytes", check.If(growth.MinBytes <= 0, "must be positive"))
	bad.Add("MaxBytes", check.If(growth.MaxBytes != 0 && growth.MaxBytes < growth.MinBytes, "is below the minimum"))
	if len(bad) > 0 {
		return bad.Err()
	}
	for ref := range d.state.OwnedByJob(cmp.Or(growth.Namespace, volume.DefaultNamespace), growth.Job) {
		row := d.state.Entry(ref).Row
		if row == nil || !growth.covers(row) {
			continue
		}
		spec := row.Spec
		spec.MinBytes = growth.MinBytes
		if spec.MaxBytes > 0 {
			spec.MaxBytes = max(spec.MaxBytes, growth.MaxBytes)
		}
		if spec.MaxBytes > 0 && spec.MaxBytes < spec.MinBytes {
			return admit.Refuse(volume.NoCapacity, row.ID(), fmt.Sprintf("its maximum is %d bytes: give a greater MaxBytes too", spec.MaxBytes))
		}
		if err := d.UpdateVolume(Update{Spec: spec}); err != nil {
			return err
		}
	}
	return nil
}

func (g *JobGrowth) covers(row *state.VolumeRow) bool {
	status := &row.Status
	going := status.DeleteWhenIdle || status.State == volume.Deleting
	return status.OwnerRequest == g.Request && (g.Group == "" || g.Group == status.Owner.Group) && row.Spec.MinBytes < g.MinBytes && !going
}
