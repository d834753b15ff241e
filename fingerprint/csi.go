package fingerprint

import (
	"maps"

	"github.com/berth/berth/volume"
)

// CSINode is the node service of a CSI plugin, on one node.
type CSINode struct {
	Healthy bool
	// ExternalNodeID is the plugin's own ID for the node.
	ExternalNodeID string `json:",omitzero"`
	// AttachLimit is how many of the plugin's volumes the node can have at once, or 0 for any number.
	AttachLimit int64           `json:",omitzero"`
	Topology    volume.Segments `json:",omitzero"`

	Stages                bool `json:",omitzero"`
	Expands               bool `json:",omitzero"`
	SingleNodeMultiWriter bool `json:",omitzero"`
	// HasController says that the plugin has a controller service, here or elsewhere.
	HasController bool `json:",omitzero"`
}

func (n CSINode) equal(o CSINode) bool {
	return n.Healthy == o.Healthy && n.ExternalNodeID == o.ExternalNodeID && n.AttachLimit == o.AttachLimit &&
		n.Stages == o.Stages && n.Expands == o.Expands && n.SingleNodeMultiWriter == o.SingleNodeMultiWriter &&
		n.HasController == o.HasController && maps.Equal(n.Topology, o.Topology)
}

// Free returns the slots left once used are taken, which is negative if the node is over its limit.
func (n CSINode) Free(used int) int64 {
	if n.AttachLimit == 0 {
		return Unlimited
	}
	return n.AttachLimit - int64(used)
}

// CSIController is the controller service of a CSI plugin, on one node.
type CSIController struct {
	Healthy bool

	Creates          bool `json:",omitzero"`
	Attaches         bool `json:",omitzero"`
	AttachesReadOnly bool `json:",omitzero"`
	Lists            bool `json:",omitzero"`
	Expands          bool `json:",omitzero"`
	ExpandsOnline    bool `json:",omitzero"`
	Clones           bool `json:",omitzero"`
	Snapshots        bool `json:",omitzero"`
	Modifies         bool `json:",omitzero"`
	ListsSnapshots   bool `json:",omitzero"`
	ReportsCapacity  bool `json:",omitzero"`
}

// Totals counts the reports of one CSI plugin. A report is healthy if it says so and its node is
// not down.
type Totals struct {
	Nodes, HealthyNodes             int
	Controllers, HealthyControllers int
	// These count controllers by capability, healthy or not.
	Creating, Attaching, AttachingReadOnly, Expanding, ExpandingOnline, Snapshotting, Modifying int
	// ExpandingNodes counts the nodes that expand volumes, and NodesWithController those that have a controller too.
	ExpandingNodes, NodesWithController int
}

// Creates reports whether any controller creates and deletes volumes.
func (t Totals) Creates() bool { return t.Creating > 0 }

// Attaches reports whether any controller attaches volumes to nodes.
func (t Totals) Attaches() bool { return t.Attaching > 0 }

// Expands reports whether the plugin can grow a volume, in a controller or else on its nodes alone.
func (t Totals) Expands() bool {
	return t.Expanding > 0 || t.ExpandingOnline > 0 && t.ExpandingNodes > 0
}

// ControllerOnEachNode reports whether every node that has the plugin has a controller of it too.
func (t Totals) ControllerOnEachNode() bool { return t.Nodes > 0 && t.NodesWithController == t.Nodes }

// Count adds n copies of what a node in the given status reports of the plugin. An n of -1 takes
// the node out again.
func (t *Totals) Count(node *Node, status Status, plugin volume.PluginID, n int) {
	add := func(total *int, counts bool) {
		if counts {
			*total += n
		}
	}
	report, serves := node.CSINodes[plugin]
	add(&t.Nodes, serves)
	add(&t.HealthyNodes, report.Healthy && status != Down)
	controller, controls := node.CSIControllers[plugin]
	add(&t.Controllers, controls)
	add(&t.HealthyControllers, controller.Healthy && status != Down)
	add(&t.Creating, controller.Creates)
	add(&t.Attaching, controller.Attaches)
	add(&t.AttachingReadOnly, controller.AttachesReadOnly)
	add(&t.Expanding, controller.Expands)
	add(&t.ExpandingNodes, report.Expands)
	add(&t.NodesWithController, serves && controls)
	add(&t.ExpandingOnline, controller.ExpandsOnline)
	add(&t.Snapshotting, controller.Snapshots)
	add(&t.Modifying, controller.Modifies)
}
