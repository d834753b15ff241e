package statestore

import (
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PutNode adds a node, ready, or replaces its fingerprint. It never changes a status. A fingerprint
// from before the node's last reboot is [volume.Stale].
type PutNode struct{ Node fingerprint.Node }

func (c PutNode) apply(d *transition.Draft) error { return d.PutNode(&c.Node) }

func (c PutNode) code(w *wire.Coder) Command {
	wire.Node(w, &c.Node)
	return c
}

// SetNodeStatus sets the status of a known node.
type SetNodeStatus struct {
	Node   volume.NodeID
	Status fingerprint.Status
}

func (c SetNodeStatus) apply(d *transition.Draft) error { return d.SetNodeStatus(c.Node, c.Status) }

func (c SetNodeStatus) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	wire.Int(w, &c.Status)
	return c
}

// RemoveNode drops a node's fingerprint and status, if it has them. Its volumes, claims, pins and
// fence stay: losing a node frees nothing.
type RemoveNode struct{ Node volume.NodeID }

func (c RemoveNode) apply(d *transition.Draft) error { return d.RemoveNode(c.Node) }

func (c RemoveNode) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	return c
}

// FenceNode is the host's word that a node, known or not, can no longer touch storage. It releases
// every claim there, and the node counts as down until [UnfenceNode]. A false fence can give a
// volume two writers.
type FenceNode struct {
	Node volume.NodeID
	// Epoch is the node's, as read when the host decided to fence it. An earlier one is
	// [volume.Stale], so a delayed fence cannot hit a node that has since come back.
	Epoch uint64
}

func (c FenceNode) apply(d *transition.Draft) error { return d.Fence(c.Node, c.Epoch) }

func (c FenceNode) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	w.Uint64(&c.Epoch)
	return c
}

// UnfenceNode is the host's word that a node has been rebooted or cleaned. It raises the node's epoch.
type UnfenceNode struct {
	Node volume.NodeID
	// Epoch, if set, is the node's, as read when the host decided to lift its fence. Another one is
	// [volume.Stale], so a delayed command cannot lift a later fence.
	Epoch *uint64
}

func (c UnfenceNode) apply(d *transition.Draft) error { return d.Unfence(c.Node, c.Epoch) }

func (c UnfenceNode) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	w.EndOfFormat1()
	wire.Optional(w, &c.Epoch, (*wire.Coder).Uint64)
	return c
}

// DismissOrphan is an operator's word that an [Orphan]'s data is not wanted, so that it keeps no template
// from making a new volume. It needs no live node, and deletes nothing.
type DismissOrphan struct {
	Node volume.NodeID
	Name string
	// ID, unless it is empty, must be the orphan's, or the command is [volume.Stale].
	ID string
}

func (c DismissOrphan) apply(d *transition.Draft) error { return d.DismissOrphan(c.Node, c.Name, c.ID) }

func (c DismissOrphan) code(w *wire.Coder) Command {
	w.Strings((*string)(&c.Node), &c.Name, &c.ID)
	return c
}
