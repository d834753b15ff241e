package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// bootsRemembered is how many boot IDs before the present one are stale.
const bootsRemembered = 8

type node struct {
	known        bool
	report       fingerprint.Node   // zero unless known
	status       fingerprint.Status // zero unless known
	boot         string             // the last boot ID that was not empty
	earlierBoots []string           // the latest first
	// These outlive the fingerprint.
	fenced bool
	epoch  uint64
}

// node returns a blank for a node of which nothing was ever said.
func (m *Model) node(id volume.NodeID) *node {
	if n := m.nodes[id]; n != nil {
		return n
	}
	return &node{}
}

func (n *node) up() bool    { return n.known && !n.fenced && n.status != fingerprint.Down }
func (n *node) ready() bool { return n.up() && n.status == fingerprint.Ready }

// takesNew says why a node takes no new claims or volumes.
func (n *node) takesNew() Reasons {
	return when(!n.known, volume.NodeUnknown) | when(!n.ready(), volume.NodeNotReady)
}

func (m *Model) putNode(report fingerprint.Node) Reasons {
	if badNode(report) {
		return because(volume.Invalid)
	}
	n := m.node(report.ID)
	if report.BootID != "" && slices.Contains(n.earlierBoots, report.BootID) {
		return because(volume.Stale)
	}
	if contradicts(report.BootID, n.boot) {
		earlier := append([]string{n.boot}, n.earlierBoots...)
		n.earlierBoots = earlier[:min(len(earlier), bootsRemembered)]
		n.boot = report.BootID
	}
	report.Pool = cmp.Or(report.Pool, "default")
	n.known = true
	n.report = report
	n.status = cmp.Or(n.status, fingerprint.Ready)
	m.nodes[report.ID] = n
	m.noticeFingerprint(report)
	return none
}

func (m *Model) setNodeStatus(id volume.NodeID, status fingerprint.Status) Reasons {
	n := m.node(id)
	n.status = status
	return when(badID(id) || status < fingerprint.Ready || status > fingerprint.Down, volume.Invalid) |
		when(!n.known, volume.NodeUnknown)
}

func (m *Model) removeNode(id volume.NodeID) Reasons {
	n := m.node(id)
	*n = node{fenced: n.fenced, epoch: n.epoch}
	return when(badID(id), volume.Invalid)
}

func (m *Model) fence(id volume.NodeID, epoch uint64, off bool) Reasons {
	n := m.node(id)
	n.fenced = true
	m.nodes[id] = n
	m.releaseFenced(id, off)
	return when(badID(id) || epoch > n.epoch, volume.Invalid) | when(epoch < n.epoch, volume.Stale)
}

func (m *Model) unfence(id volume.NodeID, epoch *uint64) Reasons {
	n := m.node(id)
	refused := when(badID(id), volume.Invalid) | when(epoch != nil && *epoch != n.epoch, volume.Stale)
	if n.known || n.fenced {
		n.fenced = false
		n.epoch++
	}
	return refused
}

// Plugin recounts the reports of a CSI plugin.
func (m *Model) Plugin(id volume.PluginID) fingerprint.Totals {
	var t fingerprint.Totals
	for _, n := range m.nodes {
		if p, ok := n.report.CSINodes[id]; ok {
			t.Nodes++
			t.HealthyNodes += oneIf(p.Healthy && n.up())
			t.ExpandingNodes += oneIf(p.Expands)
			_, hasController := n.report.CSIControllers[id]
			t.NodesWithController += oneIf(hasController)
		}
		if c, ok := n.report.CSIControllers[id]; ok {
			t.Controllers++
			t.HealthyControllers += oneIf(c.Healthy && n.up())
			t.Creating += oneIf(c.Creates)
			t.Attaching += oneIf(c.Attaches)
			t.AttachingReadOnly += oneIf(c.AttachesReadOnly)
			t.Expanding += oneIf(c.Expands)
			t.Snapshotting += oneIf(c.Snapshots)
			t.Modifying += oneIf(c.Modifies)
			t.ExpandingOnline += oneIf(c.ExpandsOnline)
		}
	}
	return t
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// inside reports whether a topology is empty, or has an entry with all its segments in the node's.
func inside(topology volume.Topology, node volume.Segments) bool {
	for _, entry := range topology {
		matched := 0
		for key, value := range entry {
			for nodeKey, nodeValue := range node {
				matched += oneIf(strings.EqualFold(key, nodeKey) && value == nodeValue)
			}
		}
		if matched == len(entry) {
			return true
		}
	}
	return len(topology) == 0
}
