package admit

import (
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// csiNeed is the part of a need that only a CSI request has.
type csiNeed struct {
	entry    *state.VolumeEntry
	pluginID volume.PluginID
	plugin   *state.PluginEntry
	inside   state.Region
	// made is set if the volume is yet to be made, by this request or an earlier one.
	made *csiTemplate
	// slots counts the distinct volumes of the plugin, in this request and the earlier ones.
	slots int32
	// anyClaimed says that one of those has a claim, and so may have a slot already.
	anyClaimed bool
}

// csiTemplate is what limits the making of a CSI volume.
type csiTemplate struct {
	topology   volume.Topology
	ofSource   volume.Topology // of what it copies
	nearSource state.Region
	cordon     cordon
	pools      *poolFinder // nil unless this request makes it, and its plugin reports pools
}

func (m *Matcher) prepareCSI(n *need, earlier []need) {
	n.fixed = m.findCSIVolume(n)
	if n.fixed != 0 {
		return
	}
	if home := n.entry.Live.Home(); home != "" {
		n.only = indexOf(m.state, home)
	}
	n.plugin = m.state.Plugin(n.pluginID)
	if row := n.entry.Row; row != nil && m.Node != "" {
		n.inside.Init(n.plugin, m.state.TopologyFor(row, m.Node))
	} else {
		n.inside.Init(n.plugin, n.topology())
	}
	n.slots = state.OneIf(n.first == n)
	n.anyClaimed = n.entry.Claimed()
	for i := range earlier {
		if earlier[i].sharesSlotsWith(n) {
			n.slots++
			n.anyClaimed = n.anyClaimed || earlier[i].entry.Claimed()
		}
	}
}

// findCSIVolume finds the request's volume or its template, and says why that suits no node, if so.
func (m *Matcher) findCSIVolume(n *need) volume.Reason {
	n.entry = m.state.VolumeEntry(volume.Key{Namespace: m.alloc.Namespace, ID: n.source})
	row := n.entry.Row
	switch {
	case n.request.Scratch && (row != nil || n != n.first):
		return volume.Exists
	case row != nil && row.Spec.Kind == volume.CSI:
		n.pluginID = row.Spec.Plugin
		facts := n.entry.Facts()
		return n.judgeVolume(&facts, anyNode)
	case row != nil || n.first.request.Template == nil:
		return volume.VolumeMissing
	}
	return m.prepareCSITemplate(n)
}

func (m *Matcher) prepareCSITemplate(n *need) volume.Reason {
	spec, unmakeable := m.resolveTemplate(n.first.request)
	n.pluginID = spec.Plugin
	n.creates = n == n.first
	facts := n.factsOfNew(state.FactsOfNew(&spec))
	if reason := n.judgeVolume(&facts, anyNode); reason != 0 {
		return reason
	}
	plugin := m.state.Plugin(n.pluginID)
	if plugin.Totals.HealthyControllers == 0 || !plugin.Totals.Creates() {
		return volume.ControllerUnavailable
	}
	n.made = &csiTemplate{topology: spec.Topology}
	if m.state.Has(rules.FailedCreates) {
		n.made.ofSource = m.state.SourceTopology(&spec)
	}
	n.made.nearSource.Init(plugin, n.made.ofSource)
	if n.creates {
		n.newBytes = spec.MinBytes
		n.made.pools = newPoolFinder(m.state, &spec)
		n.made.cordon = cordonOf(m.state, n.pluginID)
	}
	return volume.ReasonOf(unmakeable)
}

// topology returns that of the request's volume, or of the template that makes it.
func (n *need) topology() volume.Topology {
	if n.made != nil {
		return n.made.topology
	}
	return n.entry.Row.Status.Topology
}

// sharesSlotsWith reports whether n is the first request for a volume of the other's plugin.
func (n *need) sharesSlotsWith(other *need) bool { return n.first == n && n.pluginID == other.pluginID }

func (m *Matcher) siftCSI(n *need, s *sieve) {
	// These are the nodes that report the plugin, and those of them that may have too few slots.
	var reporting, short, full uint64
	for _, alike := range n.plugin.Cells.Page(s.page) {
		cell := alike.Value
		reporting |= alike.Mask
		if alike.Mask&s.left == 0 {
			continue
		}
		s.drop(alike.Mask, judgeService(cell.Report(), n.request.Access, &n.plugin.Totals))
		switch {
		case int32(cell.FreeSlots) >= n.slots || n.first != n:
		case n.anyClaimed || cell.FreeSlots >= state.ManySlots:
			short |= alike.Mask
		default:
			full |= alike.Mask
		}
	}
	s.drop(^reporting, volume.PluginMissing)
	if !n.inside.Everywhere() {
		s.drop(^n.inside.Mask(s.page), volume.OutsideTopology)
	}
	if n.made != nil {
		s.drop(^n.made.nearSource.Mask(s.page), volume.OutsideTopology)
		m.siftPools(n, s)
	}
	if n.only != anyNode {
		s.drop(^s.bit(n.only), volume.InUse)
	}
	s.drop(full, volume.AttachLimit)
	if short&s.left != 0 {
		s.dropEach(short, volume.AttachLimit, func(nodeIndex int) bool { return !m.hasSlot(n, nodeIndex) })
	}
	if n.creates {
		s.drop(n.made.cordon.mask(s.page), volume.Paused)
		m.siftQuota(n, s)
	}
}

// hasSlot settles a close call: a volume that is on the node already takes no further slot.
func (m *Matcher) hasSlot(n *need, nodeIndex int) bool {
	if m.isOn(n, nodeIndex) {
		return true
	}
	free := int64(n.plugin.Cells.Find(nodeIndex).FreeSlots)
	if free >= state.ManySlots {
		free = m.state.Slots(m.columns.IDAt(nodeIndex), n.pluginID).Free
	}
	for i := range n.position {
		earlier := &m.needs[i]
		free -= int64(state.OneIf(earlier.sharesSlotsWith(n) && !m.isOn(earlier, nodeIndex)))
	}
	return free > 0
}

// judgeService says why a node's service of a plugin can serve no volume in a mode, or returns zero if it can.
func judgeService(report fingerprint.CSINode, mode volume.AccessMode, plugin *fingerprint.Totals) volume.Reason {
	switch {
	case !report.Healthy:
		return volume.PluginUnhealthy
	case mode == volume.SingleNodeMultiWriter && !report.SingleNodeMultiWriter:
		return volume.NoCapability
	case report.HasController && plugin.HealthyControllers == 0 && (plugin.Controllers == 0 || plugin.Attaches()):
		return volume.ControllerUnavailable
	}
	return 0
}

func (m *Matcher) isOn(n *need, nodeIndex int) bool {
	if !n.entry.Claimed() {
		return false
	}
	on := n.entry.OnNodes.Find(m.columns.IDAt(nodeIndex))
	return on != nil && on.Use.Reserved > 0
}
