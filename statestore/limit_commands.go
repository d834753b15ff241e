package statestore

import (
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Cordon has a plugin make no new volume on one node or, if Node is empty, anywhere. Its volumes can still be
// registered, claimed, grown and deleted. Neither the plugin nor the node need be known.
type Cordon struct {
	Plugin volume.PluginID
	Node   volume.NodeID
}

func (c Cordon) apply(d *transition.Draft) error { return d.SetCordon(c.Plugin, c.Node, true) }

func (c Cordon) code(w *wire.Coder) Command {
	w.Strings((*string)(&c.Plugin), (*string)(&c.Node))
	return c
}

// Uncordon lifts the [Cordon] that has exactly the same fields, if there is one.
type Uncordon Cordon

func (c Uncordon) apply(d *transition.Draft) error { return d.SetCordon(c.Plugin, c.Node, false) }

func (c Uncordon) code(w *wire.Coder) Command {
	w.Strings((*string)(&c.Plugin), (*string)(&c.Node))
	return c
}

// Quota is the limits of a namespace. A limit of zero is none.
type Quota struct {
	Namespace string
	Volumes   int
	// Bytes counts each volume at the larger of its minimum and its real size, and each snapshot.
	Bytes int64
}

// SetQuota replaces both limits of a namespace. They may be below what it uses already.
type SetQuota Quota

func (c SetQuota) apply(d *transition.Draft) error { return d.SetQuota(state.QuotaRow(c)) }

func (c SetQuota) code(w *wire.Coder) Command {
	wire.String(w, &c.Namespace)
	wire.Int(w, &c.Volumes)
	wire.Int(w, &c.Bytes)
	return c
}

// ReportPool says how much room one of a CSI plugin's storage pools has.
type ReportPool struct {
	Plugin volume.PluginID
	Pool   fingerprint.StoragePool
	// AsOf is the store's index, read before the plugin was asked. It tells which volumes the report counts.
	// A report from before the one that the store has is [volume.Stale].
	AsOf uint64
}

func (c ReportPool) apply(d *transition.Draft) error { return d.ReportPool(c.Plugin, c.Pool, c.AsOf) }

func (c ReportPool) code(w *wire.Coder) Command {
	wire.String(w, &c.Plugin)
	wire.StoragePool(w, &c.Pool)
	w.Uint64(&c.AsOf)
	return c
}

// RemovePool forgets the report of a storage pool, if there is one, so that nothing is checked against it.
type RemovePool struct {
	Plugin     volume.PluginID
	Place      volume.Segments
	Parameters map[string]string
}

func (c RemovePool) apply(d *transition.Draft) error {
	return d.RemovePool(c.Plugin, c.Place, c.Parameters)
}

func (c RemovePool) code(w *wire.Coder) Command {
	wire.String(w, &c.Plugin)
	wire.StringMap(w, &c.Place)
	wire.StringMap(w, &c.Parameters)
	return c
}
