package statestore

import (
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// CreateVolume adds a volume that its plugin is to make. For a host volume it reserves the name and
// bytes on Spec.Node; package placement chooses that node.
type CreateVolume struct{ Spec volume.Spec }

func (c CreateVolume) apply(d *transition.Draft) error { return d.AddVolume(c.Spec, volume.Created) }

func (c CreateVolume) code(w *wire.Coder) Command {
	wire.Spec(w, &c.Spec)
	return c
}

// RegisterVolume adds a volume that exists: a CSI volume by its external ID, or a host volume by its
// node and path.
type RegisterVolume struct{ Spec volume.Spec }

func (c RegisterVolume) apply(d *transition.Draft) error {
	return d.AddVolume(c.Spec, volume.Registered)
}

func (c RegisterVolume) code(w *wire.Coder) Command {
	wire.Spec(w, &c.Spec)
	return c
}

// UpdateVolume replaces a volume's spec, and retries its failed steps; if the spec differs, every due
// step gets a new token. The spec may leave out the node, path, size and external ID. While the
// volume has claims, only growth, secrets and a registered volume's context can change. While a CSI
// volume is pending, only its secrets can.
type UpdateVolume struct{ Spec volume.Spec }

func (c UpdateVolume) apply(d *transition.Draft) error { return d.UpdateVolume(c.Spec) }

func (c UpdateVolume) code(w *wire.Coder) Command {
	wire.Spec(w, &c.Spec)
	return c
}

// SetTopology says where a ready CSI volume can now be reached. Every node that has a claim on it
// must lie inside.
type SetTopology struct {
	Volume   volume.Key
	Topology volume.Topology
}

func (c SetTopology) apply(d *transition.Draft) error { return d.SetTopology(c.Volume, c.Topology) }

func (c SetTopology) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	wire.Topology(w, &c.Topology)
	return c
}

// MoveVolume says that an operator has copied an idle host volume's data to a path on another node.
// Nothing is copied, created or deleted.
type MoveVolume struct {
	Volume volume.Key
	Node   volume.NodeID
	Path   string
}

func (c MoveVolume) apply(d *transition.Draft) error { return d.MoveVolume(c.Volume, c.Node, c.Path) }

func (c MoveVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Strings((*string)(&c.Node), &c.Path)
	return c
}

// DeleteVolume destroys a volume's storage through its plugin. The record goes once that is done.
type DeleteVolume struct {
	Volume volume.Key
	Force  bool // drops its pins; never overrides a claim
}

func (c DeleteVolume) apply(d *transition.Draft) error { return d.DeleteVolume(c.Volume, c.Force) }

func (c DeleteVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Flags(&c.Force)
	return c
}

// DeregisterVolume forgets a volume at once, and leaves its storage alone.
type DeregisterVolume struct {
	Volume volume.Key
	Force  bool // drops its pins; never overrides a claim
}

func (c DeregisterVolume) apply(d *transition.Draft) error {
	return d.DeregisterVolume(c.Volume, c.Force)
}

func (c DeregisterVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Flags(&c.Force)
	return c
}
