package state

import (
	"iter"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Pin ties a replica's request to a host volume, in place of any pin that it has.
func (d *Draft) Pin(pin claims.Pin) error {
	pin.Replica = pin.Replica.Normalized()
	if !pin.Volume.Static() {
		pin.Volume = volume.Ref{Key: pin.Volume.Key.Normalized()}
	}
	if err := validatePin(&pin); err != nil {
		return err
	}
	if err := d.requirePinnable(&pin); err != nil {
		return err
	}
	row := &pinRow{pin}
	if old := d.pins.Get(row.key()); old != nil {
		d.indexPin(old, false)
	}
	d.indexPin(row, true)
	return nil
}

func validatePin(pin *claims.Pin) error {
	var bad volume.FieldErrors
	bad.Nest("Replica", pin.Replica.Validate())
	bad.Add("Replica.Job", check.If(pin.Replica.Job == "", "is required"))
	bad.Add("Request", check.ID(pin.Request))
	if pin.Volume.Static() {
		bad.Add("Volume.Key.Namespace", check.If(pin.Volume.Key.Namespace != "", "is set without an ID"))
		bad.Add("Volume.Node", check.ID(pin.Volume.Node))
		bad.Add("Volume.Name", check.ID(pin.Volume.Name))
	} else {
		bad.Add("Volume.Key.Namespace", check.If(pin.Volume.Key.Namespace != pin.Replica.Namespace, "is not the replica's"))
	}
	return bad.Err()
}

func (s *State) requirePinnable(pin *claims.Pin) error {
	if ref := pin.Volume; ref.Static() {
		if err := s.requireNode(ref.Node); err != nil {
			return err
		}
		if found, _ := s.findHost(pin.Replica.Namespace, ref.Node, ref.Name); found != ref {
			return &volume.Refusal{Reason: volume.NotFound, Volume: ref, Node: ref.Node}
		}
		return nil
	}
	row, err := s.existing(pin.Volume.Key, volume.Host)
	if err == nil && row.Status.State == volume.Deleting {
		return notReady(row)
	}
	return err
}

// Unpin drops the pins of a replica, or of its whole job.
func (d *Draft) Unpin(replica claims.Replica, wholeJob bool) error {
	if err := replica.Validate(); err != nil {
		return err
	}
	replica = replica.Normalized()
	prefix := pinKey(replica, "")
	if wholeJob {
		prefix = jobPrefix(replica.Namespace, replica.Job)
	}
	for pin := range withPrefix(d.pins.From(prefix), prefix) {
		d.indexPin(pin, false)
	}
	return nil
}

// withPrefix yields values for as long as their keys have the prefix.
func withPrefix[V any](entries iter.Seq2[string, V], prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		for key, value := range entries {
			if !strings.HasPrefix(key, prefix) || !yield(value) {
				return
			}
		}
	}
}
