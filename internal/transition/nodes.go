package transition

import (
	"fmt"
	"maps"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// PutNode replaces a node's fingerprint.
func (d *Draft) PutNode(node *fingerprint.Node) error {
	row := d.state.NodeToEdit(node.ID)
	if row.Known() && row.Fingerprint.Equal(node) {
		return nil
	}
	node, err := validatedSince(node, row.Reports())
	if err != nil {
		return err
	}
	if err := d.noteBoot(&row, node.BootID); err != nil {
		return err
	}
	if !row.Known() {
		ids := &d.state.Columns().IDs
		if ids.Len() >= check.MaxNodes {
			return admit.BadField("ID", fmt.Sprintf("would be past the limit of %d nodes", check.MaxNodes))
		}
		row.DepartedAt = 0
		row.Status = fingerprint.Ready
		row.NodeIndex = ids.FirstFree()
	}
	row.Fingerprint = d.state.InternFingerprint(node, &row)
	d.putNode(&row)
	return nil
}

// validatedSince validates a fingerprint, but for the large maps that are the same in the stored one. It
// returns a fingerprint that has the stored one's in their place.
func validatedSince(node, stored *fingerprint.Node) (*fingerprint.Node, error) {
	whole, changed := *node, *node
	if maps.Equal(node.Attributes, stored.Attributes) {
		whole.Attributes = stored.Attributes
		changed.Attributes = nil
	}
	if maps.Equal(node.HostVolumes, stored.HostVolumes) {
		whole.HostVolumes = stored.HostVolumes
		changed.HostVolumes = nil
	}
	return &whole, changed.Validate()
}

// noteBoot refuses a boot ID that a node has left behind, and remembers the one that it leaves now.
func (d *Draft) noteBoot(row *state.NodeRow, bootID string) error {
	present := row.Reports().BootID
	if bootID == present || !d.state.Has(rules.PreviousBoot) {
		return nil
	}
	// A node that has left its boot ID out for a while may give the same again.
	resumes := present == "" && bootID == row.PastBoots.Latest()
	if row.PastBoots.Has(bootID) && !resumes {
		const detail = "the fingerprint is from before the node's last reboot: if it is not, remove the node and let it report again"
		return &volume.Refusal{Reason: volume.Stale, Node: row.ID, Detail: detail}
	}
	if present != "" {
		row.PastBoots = row.PastBoots.With(present)
	}
	return nil
}

// SetNodeStatus sets the status of a known node.
func (d *Draft) SetNodeStatus(id volume.NodeID, status fingerprint.Status) error {
	if !state.ValidStatus(status) {
		return admit.BadField("Status", "must be one of ready, draining, down")
	}
	return d.editNode(id, func(row *state.NodeRow) error {
		row.Status = status
		return admit.RequireNode(d.state, id)
	})
}

// RemoveNode drops a node's fingerprint and status.
func (d *Draft) RemoveNode(id volume.NodeID) error {
	return d.editNode(id, func(row *state.NodeRow) error {
		row.Fingerprint = nil
		row.Status = 0
		row.NodeIndex = 0
		row.PastBoots = nil
		return nil
	})
}

// editNode changes a copy of a node's row, and puts that if it differs.
func (d *Draft) editNode(id volume.NodeID, edit func(*state.NodeRow) error) error {
	if err := admit.BadField("Node", check.ID(id)); err != nil {
		return err
	}
	old := d.state.NodeToEdit(id)
	row := old
	if err := edit(&row); err != nil {
		return err
	}
	switch {
	case row == old:
	case row.Departed() && d.state.Has(rules.EpochFloor):
		d.putDeparted(row)
	default:
		row.DepartedAt = 0
		d.putNode(&row)
	}
	return nil
}

// putDeparted writes the row of a node that has only its epoch left. If there are then too many such rows,
// the oldest give way to the floor of epochs, under which a late fence is still stale.
func (d *Draft) putDeparted(row state.NodeRow) {
	if row.Epoch == d.state.EpochFloor() {
		d.putNode(&state.NodeRow{ID: row.ID})
		return
	}
	row.DepartedAt = d.state.Index()
	d.putNode(&row)
	d.draft.DropDeparted(check.MaxDeparted)
}
