package statestore

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Place admits an alloc's claims on a node, with the pins and template volumes that they make.
// A claim waits until the ones that hold allow it. Repeating a placement does nothing.
type Place struct {
	Alloc claims.Alloc
	Node  volume.NodeID
}

func (c Place) apply(d *transition.Draft) error { return d.Place(c.Alloc, c.Node) }

func (c Place) code(w *wire.Coder) Command {
	wire.Alloc(w, &c.Alloc)
	wire.String(w, &c.Node)
	return c
}

// Import records an alloc that already runs, as granted. It is refused for a conflict, but not for
// health, status, readiness, capability, topology or limits.
type Import struct {
	Alloc claims.Alloc
	Node  volume.NodeID
	// Mounts, by request name, hands the library CSI mounts to undo when the alloc is released.
	Mounts map[string]claims.Mounted
}

func (c Import) apply(d *transition.Draft) error { return d.Import(c.Alloc, c.Node, c.Mounts) }

func (c Import) code(w *wire.Coder) Command {
	wire.Alloc(w, &c.Alloc)
	wire.String(w, &c.Node)
	wire.Map(w, &c.Mounts, wire.Mounted)
	return c
}

// Mount has the library mount an alloc's live CSI claims, through steps, once they are granted.
// Send it in the batch that places the alloc, which could otherwise start with nothing mounted.
// A program that mounts volumes itself never sends it.
type Mount struct{ Alloc volume.AllocID }

func (c Mount) apply(d *transition.Draft) error { return d.Mount(c.Alloc) }

func (c Mount) code(w *wire.Coder) Command {
	wire.String(w, &c.Alloc)
	return c
}

// Stop says that an alloc has been told to stop. A successor can be placed at once, and is granted
// after [Release].
type Stop struct{ Alloc volume.AllocID }

func (c Stop) apply(d *transition.Draft) error { return d.Stop(c.Alloc) }

func (c Stop) code(w *wire.Coder) Command {
	wire.String(w, &c.Alloc)
	return c
}

// Release says that an alloc has exited. Its claims go at once or, if the library mounted them,
// when that is undone.
type Release struct{ Alloc volume.AllocID }

func (c Release) apply(d *transition.Draft) error { return d.Release(c.Alloc) }

func (c Release) code(w *wire.Coder) Command {
	wire.String(w, &c.Alloc)
	return c
}

// Forget drops an alloc's claims with no steps at all. It is for a plugin that is gone for good.
type Forget struct{ Alloc volume.AllocID }

func (c Forget) apply(d *transition.Draft) error { return d.Forget(c.Alloc) }

func (c Forget) code(w *wire.Coder) Command {
	wire.String(w, &c.Alloc)
	return c
}
