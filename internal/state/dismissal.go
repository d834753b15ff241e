package state

import (
	"cmp"
	"iter"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// DismissalRow says that the orphan of one name and ID on one node is not wanted.
type DismissalRow struct {
	Node volume.NodeID
	Name string
	ID   string
}

// Kind implements [Row].
func (*DismissalRow) Kind() Kind { return DismissalKind }

// Key implements [Row].
func (r *DismissalRow) Key() string { return DismissalKind.prefix() + orphanKey(r.Node, r.Name) }

func (r *DismissalRow) code(c *wire.Coder) {
	defer c.Record("a dismissal").End()
	c.Strings((*string)(&r.Node), &r.Name, &r.ID)
}

func (r *DismissalRow) indexed(s *State) Row { return rowOrNil(s.Dismissal(r.Node, r.Name)) }

func (r *DismissalRow) check(*State) error { return requireKeyParts(string(r.Node), r.Name, r.ID) }

func (r *DismissalRow) insert(d *Draft) { d.ReplaceDismissal(nil, r) }

func (r *DismissalRow) withdraw(d *Draft, _ Row) { d.ReplaceDismissal(r, nil) }

func diffDismissals(before, after *State, found *differences) {
	before.orphans.dismissals.Diff(after.orphans.dismissals, diffRows[string, DismissalRow](found))
}

// Dismissal returns the dismissal of a name on a node, or nil.
func (s *State) Dismissal(node volume.NodeID, name string) *DismissalRow {
	return s.orphans.dismissals.Get(orphanKey(node, name))
}

// Dismissals yields every dismissal, by name and then node.
func (s *State) Dismissals() iter.Seq[*DismissalRow] { return valuesOf(s.orphans.dismissals.All()) }

// ReplaceDismissal replaces the dismissal of a name on a node. Either row may be nil.
func (d *Draft) ReplaceDismissal(old, row *DismissalRow) {
	either := cmp.Or(row, old)
	d.record(rowOrNil(old), rowOrNil(row))
	d.orphans.dismissals = d.orphans.dismissals.SetOrDelete(orphanKey(either.Node, either.Name), row, row != nil)
	d.indexOrphan(either.Node, d.NodeEntry(either.Node), either.Name)
}
