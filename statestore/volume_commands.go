package statestore

import (
	"github.com/berth/berth/internal/admit"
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
// step gets a new token. The spec may leave out the node, path, size and external ID, and the secrets,
// mount flags and context. While the volume has claims, only growth, secrets, mount flags and a
// registered volume's context can change. While a CSI volume is pending, only its secrets can.
// Labels and mutable parameters can change at any time. An update of just the labels retries nothing.
type UpdateVolume struct {
	Spec volume.Spec
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
	// Each of these drops the stored value if the spec leaves it out. Otherwise it is kept.
	ClearSecrets, ClearMountFlags, ClearContext bool
}

func (c UpdateVolume) apply(d *transition.Draft) error { return d.UpdateVolume(transition.Update(c)) }

func (c UpdateVolume) code(w *wire.Coder) Command {
	wire.Spec(w, &c.Spec)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	w.Flags(&c.ClearSecrets, &c.ClearMountFlags, &c.ClearContext)
	if w.Version() == 1 {
		c.ClearSecrets, c.ClearMountFlags, c.ClearContext = true, true, true
	}
	return c
}

// SetTopology says where a ready CSI volume can now be reached. Every node that has a claim on it
// must lie inside.
type SetTopology struct {
	Volume   volume.Key
	Topology volume.Topology
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
}

func (c SetTopology) apply(d *transition.Draft) error {
	return d.SetTopology(admit.Target{Key: c.Volume, Incarnation: c.Incarnation}, c.Topology)
}

func (c SetTopology) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	wire.Topology(w, &c.Topology)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	return c
}

// MoveVolume says that an operator has copied an idle host volume's data to another path, on any node.
// Nothing is copied, created or deleted.
type MoveVolume struct {
	Volume volume.Key
	Node   volume.NodeID
	Path   string
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
	// Number, unless it is zero, must be one more than the Moves in the volume's status, or the command is
	// [volume.Stale]. So a delayed repeat cannot send the volume back to an old copy.
	Number uint64
}

func (c MoveVolume) apply(d *transition.Draft) error { return d.MoveVolume(transition.Move(c)) }

func (c MoveVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Strings((*string)(&c.Node), &c.Path)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	w.Uint64(&c.Number)
	return c
}

// RecoverVolume has a host volume's node adopt it again, at the path on record. It is for a node that has
// lost its record of the volume, or that will not vouch for its data. The volume may have claims.
type RecoverVolume struct {
	Volume volume.Key
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
	// AcceptLoss is an operator's word that the data may be gone, and that the volume is to be used as it
	// is, or made anew. No claim may hold it. It gets a new incarnation.
	AcceptLoss bool
}

func (c RecoverVolume) apply(d *transition.Draft) error {
	target := admit.Target{Key: c.Volume, Incarnation: c.Incarnation}
	if c.AcceptLoss {
		return d.AcceptLoss(target)
	}
	return d.RecoverVolume(target)
}

func (c RecoverVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Uint64(&c.Incarnation)
	w.Flags(&c.AcceptLoss)
	return c
}

// DeleteVolume destroys a volume's storage through its plugin. The record goes once that is done.
type DeleteVolume struct {
	Volume volume.Key
	Force  bool // drops its pins; never overrides a claim
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
	// WhenIdle keeps a claim from refusing the command. The volume takes no new claim or pin, and is deleted,
	// with its pins, once nothing claims or copies it. Until then [ResumeVolume] takes that back.
	WhenIdle bool
}

func (c DeleteVolume) apply(d *transition.Draft) error {
	target := admit.Target{Key: c.Volume, Incarnation: c.Incarnation}
	if c.WhenIdle {
		return d.DeleteWhenIdle(target, c.Force)
	}
	return d.DeleteVolume(target, c.Force)
}

func (c DeleteVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Flags(&c.Force, &c.WhenIdle)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	return c
}

// DeregisterVolume forgets a volume at once, and leaves its storage alone.
type DeregisterVolume struct {
	Volume volume.Key
	Force  bool // drops its pins; never overrides a claim
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
	// Abandon forgets even a volume that its plugin may be deleting, or a CSI volume that it may be
	// making. Such storage may leak, or be destroyed after it has been registered again.
	Abandon bool
}

func (c DeregisterVolume) apply(d *transition.Draft) error {
	target := admit.Target{Key: c.Volume, Incarnation: c.Incarnation}
	if c.Abandon {
		return d.AbandonVolume(target, c.Force)
	}
	return d.DeregisterVolume(target, c.Force)
}

func (c DeregisterVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Flags(&c.Force, &c.Abandon)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	if w.Version() == 1 {
		c.Abandon = true
	}
	return c
}
