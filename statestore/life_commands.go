package statestore

import (
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PauseVolume has a volume take no new claim. Those that it has go on, and an import is still allowed.
type PauseVolume struct {
	Volume volume.Key
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
}

func (c PauseVolume) apply(d *transition.Draft) error {
	return d.PauseVolume(admit.Target{Key: c.Volume, Incarnation: c.Incarnation})
}

func (c PauseVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Uint64(&c.Incarnation)
	return c
}

// ResumeVolume lifts a volume's pause or, if it has none, its deletion when idle.
type ResumeVolume struct {
	Volume volume.Key
	// Incarnation, unless it is zero, must be the volume's, or the command is [volume.Stale].
	Incarnation uint64
}

func (c ResumeVolume) apply(d *transition.Draft) error {
	return d.ResumeVolume(admit.Target{Key: c.Volume, Incarnation: c.Incarnation})
}

func (c ResumeVolume) code(w *wire.Coder) Command {
	wire.Key(w, &c.Volume)
	w.Uint64(&c.Incarnation)
	return c
}

// Retire says that some of a job's replicas are gone for good. It drops their pins. Each volume that one of
// them owns is deleted when idle, if its template said Reclaim and no other pin holds it. The rest are kept.
type Retire struct {
	Namespace, Job string
	// Group is empty for all the job's groups.
	Group string
	// FirstIndex is the least index to retire: the new number of replicas.
	FirstIndex int
}

func (c Retire) apply(d *transition.Draft) error { return d.Retire(transition.Retirement(c)) }

func (c Retire) code(w *wire.Coder) Command {
	w.Strings(&c.Namespace, &c.Job, &c.Group)
	wire.Int(w, &c.FirstIndex)
	return c
}

// GrowJob raises the minimum of all the volumes that a job's replicas own for one request, or of none. It
// passes over those whose minimum is as large already, those that are to be deleted, and static ones.
type GrowJob struct {
	Namespace, Job string
	// Group is empty for all the job's groups.
	Group    string
	Request  string
	MinBytes int64
	// MaxBytes raises the maximum of each volume that has a lower one.
	MaxBytes int64
}

func (c GrowJob) apply(d *transition.Draft) error { return d.GrowJob(transition.JobGrowth(c)) }

func (c GrowJob) code(w *wire.Coder) Command {
	w.Strings(&c.Namespace, &c.Job, &c.Group, &c.Request)
	wire.Int(w, &c.MinBytes)
	wire.Int(w, &c.MaxBytes)
	return c
}

// SetClock gives your program's time to the commands that follow it in its batch, in place of [Config.Clock]. No
// rule reads it: it only dates claims, steps and the last use of volumes.
type SetClock struct{ Now volume.Timestamp }

func (c SetClock) apply(d *transition.Draft) error { return d.SetClock(c.Now) }

func (c SetClock) code(w *wire.Coder) Command {
	wire.Int(w, &c.Now)
	return c
}
