package transition

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// setOwner replaces a volume's owner, which may be zero, and names the request that made it so.
func (d *Draft) setOwner(ref volume.Ref, owner claims.Replica, request string) {
	entry := d.state.Entry(ref)
	switch {
	case !d.state.Has(rules.Owners), entry.Owner() == owner:
	case ref.Static() && owner == claims.Replica{}:
		d.draft.SetStaticOwner(ref, nil)
	case ref.Static():
		d.draft.SetStaticOwner(ref, &state.StaticOwnerRow{Node: ref.Node, Name: ref.Name, Owner: owner})
	default:
		row := *entry.Row
		row.Status.Owner = owner
		row.Status.OwnerRequest = request
		row.Status.Reclaim = false
		d.putVolume(entry.Row, &row)
	}
}

// Disown clears the owner of one volume.
func (d *Draft) Disown(ref volume.Ref, incarnation uint64) error {
	if ref.Static() {
		return d.disownStatic(ref)
	}
	row, err := admit.RequireVolume(d.state, admit.Target{Key: ref.Key, Incarnation: incarnation}, 0)
	if err == nil {
		d.setOwner(volume.Ref{Key: row.ID()}, claims.Replica{}, "")
	}
	return err
}

func (d *Draft) disownStatic(ref volume.Ref) error {
	if err := validateStaticRef(ref); err != nil {
		return err
	}
	reported := d.state.CellOf(d.state.NodeEntry(ref.Node), ref.Name).Holder == state.StaticVolume
	if !reported && d.state.Entry(ref).Owner() == (claims.Replica{}) {
		return &volume.Refusal{Reason: volume.NotFound, Volume: ref, Node: ref.Node}
	}
	d.setOwner(ref, claims.Replica{}, "")
	return nil
}

func validateStaticRef(ref volume.Ref) error {
	var bad volume.FieldErrors
	bad.Add("Volume.Key.Namespace", check.If(ref.Key.Namespace != "", "is set without an ID"))
	bad.Add("Volume.Node", check.ID(ref.Node))
	bad.Add("Volume.Name", check.ID(ref.Name))
	return bad.Err()
}

// DisownJob clears the owner of every volume that a job's replicas own.
func (d *Draft) DisownJob(namespace, job string) error {
	if err := validateJob(namespace, job); err != nil {
		return err
	}
	for ref := range d.state.OwnedByJob(cmp.Or(namespace, volume.DefaultNamespace), job) {
		d.setOwner(ref, claims.Replica{}, "")
	}
	return nil
}

func validateJob(namespace, job string) error {
	var bad volume.FieldErrors
	bad.Add("Namespace", check.OptionalID(namespace))
	bad.Add("Job", check.ID(job))
	return bad.Err()
}

// assignFirstOwners gives owners to the volumes of a state whose rules had none.
func (d *Draft) assignFirstOwners() {
	for pin := range d.state.Pins() {
		if d.state.Entry(pin.Volume).Pins.Len() == 1 {
			d.setOwner(pin.Volume, pin.Replica, pin.Request)
		}
	}
	// The last word goes to claims that write, and among those to a live one.
	for _, live := range []bool{false, true} {
		for row := range d.state.StoredAllocs() {
			for _, c := range row.Claims {
				if c.Phase.Live() == live && admit.Owns(c.Sticky, c.ReadOnly, c.Capability.Access) {
					d.setOwner(c.Volume, row.Alloc.Replica(), c.Request)
				}
			}
		}
	}
}
