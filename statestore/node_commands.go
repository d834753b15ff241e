package statestore

import (
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PutNode adds a node, ready, or replaces its fingerprint. It never changes a status. A fingerprint
// from before the node's last reboot is [volume.Stale].
//
// A new boot ID together with a new ID from a CSI plugin is your program's word that the old machine is off:
// its disks are detached from it. Like a false fence, a false word can give a volume two writers.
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

// FenceNode is your program's word that a node, known or not, can no longer touch storage. It releases
// every claim there, and the node counts as down until [UnfenceNode]. A false fence can give a
// volume two writers.
type FenceNode struct {
	Node volume.NodeID
	// Epoch is the node's, as read when your program decided to fence it. An earlier one is
	// [volume.Stale], so a delayed fence cannot hit a node that has since come back.
	Epoch uint64
	// Off says that the machine is off, gone or rebooting, and not just cut off from its storage. Only then
	// is a CSI plugin told that the node is out of service, which may let it detach by force.
	Off bool
}

func (c FenceNode) apply(d *transition.Draft) error { return d.Fence(c.Node, c.Epoch, c.Off) }

func (c FenceNode) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	w.Uint64(&c.Epoch)
	w.EndOfFormat1()
	w.Flags(&c.Off)
	return c
}

// UnfenceNode is your program's word that a node has been rebooted or cleaned. It raises the node's epoch.
type UnfenceNode struct {
	Node volume.NodeID
	// Epoch, if set, is the node's, as read when your program decided to lift its fence. Another one is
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

// Remount makes stage and publish due again for a CSI plugin's volumes on a node. It is for a plugin whose
// restart kills its mounts.
type Remount struct {
	Node   volume.NodeID
	Plugin volume.PluginID
}

func (c Remount) apply(d *transition.Draft) error { return d.Remount(c.Node, c.Plugin) }

func (c Remount) code(w *wire.Coder) Command {
	wire.String(w, &c.Node)
	wire.String(w, &c.Plugin)
	return c
}
