package statestore

import (
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// TakeSnapshot adds a snapshot that its plugin is to take of a ready CSI volume.
type TakeSnapshot struct{ Spec volume.SnapshotSpec }

func (c TakeSnapshot) apply(d *transition.Draft) error { return d.AddSnapshot(c.Spec, volume.Created) }

func (c TakeSnapshot) code(w *wire.Coder) Command {
	wire.SnapshotSpec(w, &c.Spec)
	return c
}

// RegisterSnapshot adds a snapshot that exists, by its external ID. It is ready at once.
type RegisterSnapshot struct{ Spec volume.SnapshotSpec }

func (c RegisterSnapshot) apply(d *transition.Draft) error {
	return d.AddSnapshot(c.Spec, volume.Registered)
}

func (c RegisterSnapshot) code(w *wire.Coder) Command {
	wire.SnapshotSpec(w, &c.Spec)
	return c
}

// UpdateSnapshot replaces all of a snapshot's labels. Secrets that it leaves out are kept. New ones replace the
// old, and have the snapshot's step tried afresh.
type UpdateSnapshot struct {
	Snapshot volume.Key
	// Incarnation, unless it is zero, must be the snapshot's, or the command is [volume.Stale].
	Incarnation uint64
	Labels      map[string]string
	Secrets     volume.Secrets
}

func (c UpdateSnapshot) apply(d *transition.Draft) error {
	return d.UpdateSnapshot(admit.Target{Key: c.Snapshot, Incarnation: c.Incarnation}, c.Labels, c.Secrets)
}

func (c UpdateSnapshot) code(w *wire.Coder) Command {
	wire.Key(w, &c.Snapshot)
	w.Uint64(&c.Incarnation)
	wire.StringMap(w, &c.Labels)
	wire.Secrets(w, &c.Secrets)
	return c
}

// DeleteSnapshot destroys a snapshot through its plugin. The record goes once that is done.
type DeleteSnapshot struct {
	Snapshot volume.Key
	// Incarnation, unless it is zero, must be the snapshot's, or the command is [volume.Stale].
	Incarnation uint64
}

func (c DeleteSnapshot) apply(d *transition.Draft) error {
	return d.DeleteSnapshot(admit.Target{Key: c.Snapshot, Incarnation: c.Incarnation})
}

func (c DeleteSnapshot) code(w *wire.Coder) Command {
	wire.Key(w, &c.Snapshot)
	w.Uint64(&c.Incarnation)
	return c
}

// DeregisterSnapshot forgets a snapshot at once, and leaves its storage alone.
type DeregisterSnapshot struct {
	Snapshot volume.Key
	// Incarnation, unless it is zero, must be the snapshot's, or the command is [volume.Stale].
	Incarnation uint64
	// Abandon forgets even a snapshot that its plugin may be taking or deleting, which may then leak.
	Abandon bool
}

func (c DeregisterSnapshot) apply(d *transition.Draft) error {
	return d.DeregisterSnapshot(admit.Target{Key: c.Snapshot, Incarnation: c.Incarnation}, c.Abandon)
}

func (c DeregisterSnapshot) code(w *wire.Coder) Command {
	wire.Key(w, &c.Snapshot)
	w.Uint64(&c.Incarnation)
	w.Flags(&c.Abandon)
	return c
}
