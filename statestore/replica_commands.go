package statestore

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Pin ties a replica's sticky request to a host volume by hand, in place of any pin that it has.
// The replica becomes the volume's owner.
type Pin struct {
	Pin claims.Pin
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale]. A static volume ignores it.
	Incarnation uint64
}

func (c Pin) apply(d *transition.Draft) error { return d.Pin(c.Pin, c.Incarnation) }

func (c Pin) code(w *wire.Coder) Command {
	wire.Pin(w, &c.Pin)
	w.EndOfFormat1()
	w.Uint64(&c.Incarnation)
	return c
}

// Unpin drops the pins of one replica. It still owns its volumes.
type Unpin struct{ Replica claims.Replica }

func (c Unpin) apply(d *transition.Draft) error { return d.Unpin(c.Replica) }

func (c Unpin) code(w *wire.Coder) Command {
	wire.Replica(w, &c.Replica)
	return c
}

// UnpinJob drops the pins of every replica of a job.
type UnpinJob struct {
	Namespace string
	Job       string
}

func (c UnpinJob) apply(d *transition.Draft) error { return d.UnpinJob(c.Namespace, c.Job) }

func (c UnpinJob) code(w *wire.Coder) Command {
	w.Strings(&c.Namespace, &c.Job)
	return c
}

// Disown clears the owner of one volume, static or not, so that another replica may start on its data.
type Disown struct {
	Volume volume.Ref
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale]. A static volume ignores it.
	Incarnation uint64
}

func (c Disown) apply(d *transition.Draft) error { return d.Disown(c.Volume, c.Incarnation) }

func (c Disown) code(w *wire.Coder) Command {
	wire.Ref(w, &c.Volume)
	w.Uint64(&c.Incarnation)
	return c
}

// DisownJob clears the owner of every volume that a job's replicas own.
type DisownJob struct {
	Namespace string
	Job       string
}

func (c DisownJob) apply(d *transition.Draft) error { return d.DisownJob(c.Namespace, c.Job) }

func (c DisownJob) code(w *wire.Coder) Command {
	w.Strings(&c.Namespace, &c.Job)
	return c
}
