package state

import (
	"cmp"
	"errors"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PinRow ties one request of one replica to a host volume.
type PinRow struct{ claims.Pin }

// Kind implements [Row].
func (*PinRow) Kind() Kind { return PinKind }

// Key implements [Row].
func (r *PinRow) Key() string { return pinKey(r.Replica, r.Request) }

func pinKey(r claims.Replica, request string) string {
	return PinKind.prefix() + replicaPrefix(r) + request
}

func (r *PinRow) code(c *wire.Coder) { wire.Pin(c, &r.Pin) }

func (r *PinRow) indexed(s *State) Row { return rowOrNil(s.Pin(r.Replica, r.Request)) }

func (r *PinRow) check(s *State) error {
	return cmp.Or(
		requireKeyParts(r.Replica.Namespace, r.Replica.Job, r.Replica.Group+r.Request),
		require(r.Replica.Index >= 0, "its index is negative"),
		s.checkPinnedVolume(r),
	)
}

func (s *State) checkPinnedVolume(pin *PinRow) error {
	ref := pin.Volume
	if ref.Static() {
		return cmp.Or(requireKeyParts(string(ref.Node), ref.Name), require(ref.Key == volume.Key{}, "its static volume has a key"))
	}
	row := s.Volume(ref.Key)
	if row == nil || ref != (volume.Ref{Key: ref.Key}) {
		return errors.New("a pin's volume is missing")
	}
	return cmp.Or(
		require(row.Spec.Kind == volume.Host, "a pin's volume is not a host volume"),
		require(row.Spec.Namespace == pin.Replica.Namespace, "a pin's volume is in another namespace"),
		require(row.Status.State != volume.Deleting, "a pin's volume is being deleted"),
	)
}

func (r *PinRow) insert(d *Draft) { d.AddPin(r) }

func (r *PinRow) withdraw(d *Draft, _ Row) { d.RemovePin(r) }

func diffPins(before, after *State, found *differences) {
	before.pins.Diff(after.pins, diffRows[string, PinRow](found))
}

// Pin returns the pin of one request of a replica, or nil.
func (s *State) Pin(replica claims.Replica, request string) *PinRow {
	return s.pins.Get(pinKey(replica, request))
}

// PinsOfReplica yields a replica's pins, by request.
func (s *State) PinsOfReplica(replica claims.Replica) iter.Seq[*PinRow] {
	return s.pinsUnder(pinKey(replica, ""))
}

// PinsOfJob yields a job's pins, by replica and then request.
func (s *State) PinsOfJob(namespace, job string) iter.Seq[*PinRow] {
	return s.pinsUnder(PinKind.prefix() + jobPrefix(namespace, job))
}

// Pins yields every pin, by replica and then request.
func (s *State) Pins() iter.Seq[*PinRow] { return s.pinsUnder("") }

func (s *State) pinsUnder(prefix string) iter.Seq[*PinRow] {
	return withPrefix(s.pins.From(prefix), prefix)
}

// AddPin adds a pin for a request that has none.
func (d *Draft) AddPin(pin *PinRow) {
	d.record(nil, pin)
	d.indexPin(pin, true)
}

// RemovePin removes a pin.
func (d *Draft) RemovePin(pin *PinRow) {
	d.record(pin, nil)
	d.indexPin(pin, false)
}

func (d *Draft) indexPin(pin *PinRow, present bool) {
	key := pin.Key()
	d.touch(PinsTopic(pin.Replica.Namespace, pin.Replica.Job))
	d.pins = d.pins.SetOrDelete(key, pin, present)
	entry := *d.Entry(pin.Volume)
	entry.Pins = entry.Pins.SetOrDelete(key, pin, present)
	d.putEntry(pin.Volume, &entry)
}
