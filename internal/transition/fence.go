package transition

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Fence ends every claim on a node, but for the detaches owed. Off says that the machine is off.
func (d *Draft) Fence(id volume.NodeID, epoch uint64, off bool) error {
	err := d.editNode(id, func(row *state.NodeRow) error {
		row.Fenced = true
		return requireEpoch(row, epoch)
	})
	if err == nil {
		d.releaseFenced(id, off)
	}
	return err
}

func requireEpoch(row *state.NodeRow, epoch uint64) error {
	switch {
	case epoch < row.Epoch:
		return wrongEpoch(volume.Stale, row, epoch)
	case epoch > row.Epoch:
		return wrongEpoch(volume.Invalid, row, epoch)
	}
	return nil
}

func wrongEpoch(reason volume.Reason, row *state.NodeRow, epoch uint64) error {
	return &volume.Refusal{Reason: reason, Node: row.ID, Detail: fmt.Sprintf("the command names epoch %d, and the node is at %d", epoch, row.Epoch)}
}

// Unfence lifts a fence. It raises the epoch of a known node even if that is not fenced, since the
// fence may be on its way still. The epoch may be nil.
func (d *Draft) Unfence(id volume.NodeID, epoch *uint64) error {
	return d.editNode(id, func(row *state.NodeRow) error {
		if epoch != nil && *epoch != row.Epoch {
			return wrongEpoch(volume.Stale, row, *epoch)
		}
		if row.Fenced || row.Known() {
			row.Fenced = false
			row.Epoch++
		}
		return nil
	})
}

// releaseFenced ends the claims on a node that can no longer touch storage.
func (d *Draft) releaseFenced(node volume.NodeID, off bool) {
	all := slices.Collect(state.ClaimsIn(d.state.NodeEntry(node).Claims))
	stays := d.keptForDetach(all)
	d.forEachClaim(all, func(c *state.ClaimRow) {
		if kept := stays[c.Volume.Key]; kept == nil || kept.Serial != c.Serial {
			d.removeClaim(c)
			return
		}
		d.stayToUndo(c)
		d.detachFenced(*d.state.VolumeOnNode(c.Volume.Key, node).Attachment, off)
	})
}

// keptForDetach picks, from one node's claims, one for each attachment that owes a detach: the one that
// is undoing it, else the newest.
func (d *Draft) keptForDetach(oldestFirst []*state.ClaimRow) map[volume.Key]*state.ClaimRow {
	stays := map[volume.Key]*state.ClaimRow{}
	for _, c := range oldestFirst {
		if !d.keepsAttachment(c) || !d.state.VolumeOnNode(c.Volume.Key, c.Node).Attachment.OwesDetach() {
			continue
		}
		if kept := stays[c.Volume.Key]; kept == nil || kept.Mount != claims.Undoing {
			stays[c.Volume.Key] = c
		}
	}
	return stays
}

// detachFenced skips the node's own steps. A detach that has failed is tried again if there is more to
// tell the plugin.
func (d *Draft) detachFenced(a state.AttachmentRow, off bool) {
	switch {
	case a.Step.Kind != claims.Detach:
		a.Step = d.draft.NewStep(claims.Detach)
	case !a.Fenced, off && !a.NodeOff:
		a.Step = d.retried(a.Step)
	}
	a.At = claims.Detach
	a.Fenced = true
	a.NodeOff = a.NodeOff || off
	d.putAttachment(&a)
}
