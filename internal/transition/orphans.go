package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// DismissOrphan records that an orphan's data is not wanted. The ID may be empty.
func (d *Draft) DismissOrphan(node volume.NodeID, name, id string) error {
	var bad volume.FieldErrors
	bad.Add("Name", check.ID(name))
	bad.Add("ID", check.OptionalID(id))
	if err := cmp.Or(bad.Err(), admit.RequireNode(d.state, node)); err != nil {
		return err
	}
	orphan, found := d.state.OrphanAt(node, name)
	switch {
	case !found:
		return &volume.Refusal{Reason: volume.NotFound, Node: node, Detail: fmt.Sprintf("it has no orphan named %q", name)}
	case id != "" && id != orphan.ID:
		return &volume.Refusal{Reason: volume.Stale, Node: node, Detail: fmt.Sprintf("its orphan named %q has another ID", name)}
	}
	d.dismiss(orphan)
	return nil
}

func (d *Draft) dismiss(orphan state.Orphan) {
	if !orphan.Dismissed {
		old := d.state.Dismissal(orphan.Node, orphan.Name)
		d.draft.ReplaceDismissal(old, &state.DismissalRow{Node: orphan.Node, Name: orphan.Name, ID: orphan.ID})
	}
}

// settleDismissal drops a dismissal that has outlived its orphan.
func (d *Draft) settleDismissal(node volume.NodeID, name string) {
	row := d.state.Dismissal(node, name)
	if orphan, _ := d.state.OrphanAt(node, name); row != nil && !orphan.Dismissed {
		d.draft.ReplaceDismissal(row, nil)
	}
}
