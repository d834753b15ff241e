package transition

import (
	"cmp"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Pin ties a replica's request to a host volume, in place of any pin that it has.
func (d *Draft) Pin(pin claims.Pin, incarnation uint64) error {
	pin.Replica = pin.Replica.Normalized()
	if !pin.Volume.Static() {
		pin.Volume = volume.Ref{Key: pin.Volume.Key.Normalized()}
	}
	if err := validatePin(&pin); err != nil {
		return err
	}
	if err := cmp.Or(d.requirePinTarget(&pin, incarnation), admit.RequirePinnable(d.state, &pin)); err != nil {
		return err
	}
	d.setOwner(pin.Volume, pin.Replica, pin.Request)
	if old := d.state.Pin(pin.Replica, pin.Request); old != nil {
		d.draft.RemovePin(old)
	}
	d.draft.AddPin(&state.PinRow{Pin: pin})
	return nil
}

func validatePin(pin *claims.Pin) error {
	var bad volume.FieldErrors
	bad.Nest("Replica", pin.Replica.Validate())
	bad.Add("Replica.Job", check.If(pin.Replica.Job == "", "is required"))
	bad.Add("Request", check.ID(pin.Request))
	if pin.Volume.Static() {
		bad.Nest("", validateStaticRef(pin.Volume))
	} else {
		bad.Add("Volume.Key.Namespace", check.If(pin.Volume.Key.Namespace != pin.Replica.Namespace, "is not the replica's"))
	}
	return bad.Err()
}

func (d *Draft) requirePinTarget(pin *claims.Pin, incarnation uint64) error {
	ref := pin.Volume
	if !ref.Static() {
		row, err := admit.RequireVolume(d.state, admit.Target{Key: ref.Key, Incarnation: incarnation}, volume.Host)
		switch {
		case err != nil:
			return err
		case row.Status.State == volume.Deleting:
			return admit.NotReady(row)
		case row.Status.DeleteWhenIdle:
			return admit.Refuse(volume.Paused, row.ID(), admit.DescribePause(row))
		}
		return nil
	}
	if err := admit.RequireNode(d.state, ref.Node); err != nil {
		return err
	}
	if found, _ := d.state.FindHostVolume(pin.Replica.Namespace, ref.Node, ref.Name); found != ref {
		return &volume.Refusal{Reason: volume.NotFound, Volume: ref, Node: ref.Node}
	}
	return nil
}

// Unpin drops the pins of a replica.
func (d *Draft) Unpin(replica claims.Replica) error {
	if err := replica.Validate(); err != nil {
		return err
	}
	d.removePins(d.state.PinsOfReplica(replica.Normalized()))
	return nil
}

// UnpinJob drops the pins of every replica of a job.
func (d *Draft) UnpinJob(namespace, job string) error {
	replica := claims.Replica{Namespace: namespace, Job: job}
	if err := replica.Validate(); err != nil {
		return err
	}
	d.removePins(d.state.PinsOfJob(replica.Normalized().Namespace, job))
	return nil
}

func (d *Draft) removePins(pins iter.Seq[*state.PinRow]) {
	for pin := range pins {
		d.draft.RemovePin(pin)
	}
}
