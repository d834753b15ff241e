package state

import (
	"fmt"

	"github.com/berth/berth/volume"
)

// Departed reports whether a node is neither known nor fenced, so that its row holds at most an epoch.
func (r *NodeRow) Departed() bool { return !r.Known() && !r.Fenced }

// departureKey sorts the rows of departed nodes, the oldest first.
func (r *NodeRow) departureKey() string { return fmt.Sprintf("%016x%s", r.DepartedAt, r.ID) }

// EpochFloor returns the epoch of every node that has no row.
func (s *State) EpochFloor() uint64 { return s.counters.EpochFloor }

// NodeToEdit returns a copy of a node's row or, if it has none, the row that says as much.
func (s *State) NodeToEdit(id volume.NodeID) NodeRow {
	if row := s.Node(id); row.worthKeeping() {
		return *row
	}
	return NodeRow{ID: id, Epoch: s.EpochFloor()}
}

// indexDeparture follows the replacement of a node's row. Either may be nil.
func (d *Draft) indexDeparture(old, row *NodeRow) {
	if old != nil && old.Departed() {
		d.departed = d.departed.Delete(old.departureKey())
	}
	if row != nil && row.Departed() {
		d.departed = d.departed.Set(row.departureKey(), row)
	}
}

// DropDeparted drops the rows of all but the latest nodes to depart, and raises the floor to their epochs.
func (d *Draft) DropDeparted(keep int) {
	for d.departed.Len() > keep {
		oldest := d.oldestDeparted()
		d.counters.EpochFloor = max(d.counters.EpochFloor, oldest.Epoch)
		d.PutNode(&NodeRow{ID: oldest.ID})
	}
}

func (s *State) oldestDeparted() *NodeRow {
	for _, row := range s.departed.All() {
		return row
	}
	return nil
}
