package state

import "github.com/berth/berth/volume"

// Disturbances is what changes to the index may have unsettled, apart from the rows that were changed.
type Disturbances struct {
	// Paths are directories whose uses have changed.
	Paths []NodePath
	// Dismissals are those whose orphans have changed.
	Dismissals []DismissalRow
	// Sources are volumes that are no longer being copied.
	Sources []volume.Key
}

// NodePath is a cleaned path on a node.
type NodePath struct {
	Node volume.NodeID
	Path string
}

// TakeDisturbances returns those since the last call.
func (d *Draft) TakeDisturbances() Disturbances {
	taken := d.disturbed
	d.disturbed = Disturbances{}
	return taken
}
