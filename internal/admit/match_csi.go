package admit

import (
	"cmp"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// csiNeed is the part of a need that only a CSI request has.
type csiNeed struct {
	entry    *state.VolumeEntry
	pluginID volume.PluginID
	plugin   *state.PluginEntry
	topology volume.Topology
	ofSource volume.Topology  // of what its template copies
	pools    *state.PoolGroup // from which its template would make the volume
	cordon   cordon           // of its template's plugin
	coarse   bool             // an entry has several segments, so a candidate may yet lie outside
	slots    int32            // distinct volumes of the plugin, in this request and the earlier ones
	// verdicts has, for each class of nodes that has been judged, its reason or else passed.
	verdicts    []volume.Reason
	fewVerdicts [persist.PageSize]volume.Reason
}

const (
	passed volume.Reason = 255
	// maxVerdicts bounds the verdicts kept by class. Past it, classes are too many for any to recur much.
	maxVerdicts = 1024
)

func (m *Matcher) prepareCSI(n *need, earlier []need) {
	n.fixed = m.findCSIVolume(n)
	if n.fixed != 0 {
		return
	}
	if home := n.entry.Live.Home(); home != "" {
		n.only = indexOf(m.state, home)
	}
	n.plugin = m.state.Plugin(n.pluginID)
	n.verdicts = n.fewVerdicts[:]
	if classes := n.plugin.Classes.Span(); classes > len(n.verdicts) {
		n.verdicts = make([]volume.Reason, min(classes, maxVerdicts))
	}
	n.slots = state.OneIf(n.first == n)
	for i := range earlier {
		n.slots += state.OneIf(earlier[i].sharesSlotsWith(n))
	}
	n.narrowByTopology()
}

// findCSIVolume finds the request's volume or its template, and says why that suits no node, if so.
func (m *Matcher) findCSIVolume(n *need) volume.Reason {
	n.entry = m.state.VolumeEntry(volume.Key{Namespace: m.alloc.Namespace, ID: n.source})
	row := n.entry.Row
	if n.request.Scratch && (row != nil || n != n.first) {
		return volume.Exists
	}
	if row != nil && row.Spec.Kind == volume.CSI {
		n.pluginID = row.Spec.Plugin
		n.topology = row.Status.Topology
		facts := n.entry.Facts()
		return n.judgeVolume(&facts, anyNode)
	}
	if row != nil || n.first.request.Template == nil {
		return volume.VolumeMissing
	}
	spec, unmakeable := m.resolveTemplate(n.first.request)
	n.pluginID = spec.Plugin
	n.creates = n == n.first
	facts := n.factsOfNew(state.FactsOfNew(&spec))
	if reason := n.judgeVolume(&facts, anyNode); reason != 0 {
		return reason
	}
	if totals := m.state.Plugin(n.pluginID).Totals; totals.HealthyControllers == 0 || !totals.Creates() {
		return volume.ControllerUnavailable
	}
	n.topology = spec.Topology
	if m.state.Has(rules.FailedCreates) {
		n.ofSource = m.state.SourceTopology(&spec)
	}
	if n.creates {
		n.newBytes = spec.MinBytes
		n.pools = m.state.PoolsFor(&spec)
		n.cordon = cordonOf(m.state, n.pluginID)
	}
	return volume.ReasonOf(unmakeable)
}

// sharesSlotsWith reports whether n is the first request for a volume of the other's plugin.
func (n *need) sharesSlotsWith(other *need) bool { return n.first == n && n.pluginID == other.pluginID }

// narrowByTopology limits the scan to the nodes that have the rarest segment of some entry.
func (n *need) narrowByTopology() {
	for _, entry := range n.topology {
		n.coarse = n.coarse || len(entry) > 1
		if len(entry) == 0 {
			n.candidates = append(n.candidates[:0], &n.plugin.Cells)
			return
		}
		if rarest := n.plugin.NodesWithRarest(entry); rarest != nil {
			n.candidates = append(n.candidates, rarest)
		}
	}
	if len(n.topology) == 0 {
		n.candidates = append(n.candidates, &n.plugin.Cells)
	}
}

func (m *Matcher) judgeCSI(n *need, cell *state.CSICell, nodeIndex int) volume.Reason {
	if cell == nil {
		return volume.PluginMissing
	}
	var verdict volume.Reason
	if int(cell.Class) < len(n.verdicts) {
		verdict = n.verdicts[cell.Class]
	}
	if verdict == 0 {
		verdict = m.judgeClass(n, cell.Class, nodeIndex)
	}
	switch {
	case verdict != passed:
		return verdict
	case n.only != anyNode && n.only != nodeIndex:
		return volume.InUse
	case cell.FreeSlots < n.slots && !m.hasSlot(n, cell.FreeSlots, nodeIndex):
		return volume.AttachLimit
	case !n.creates:
		return 0
	case n.cordon.covers(nodeIndex):
		return volume.Paused
	case m.overQuota(n, nodeIndex):
		return volume.OverQuota
	}
	return 0
}

// judgeClass judges the class of a node. Where each node is a class of its own, reading its segments
// again would cost more than all the rest, so a node that is listed under a whole entry is spared that.
func (m *Matcher) judgeClass(n *need, class int32, nodeIndex int) volume.Reason {
	topology := n.topology
	page := nodeIndex / persist.PageSize
	if !n.coarse && n.candidatesOn(page)&bitOf(nodeIndex, page) != 0 {
		topology = nil
	}
	report := &n.plugin.Classes.Find(int(class)).Report
	verdict := cmp.Or(report.Refuses(n.request.Access, topology, n.plugin.Totals), passed)
	if verdict == passed && !n.ofSource.Reaches(report.Topology) {
		verdict = volume.OutsideTopology
	}
	if verdict == passed && m.poolLacksRoom(n, report.Topology) {
		verdict = volume.NoCapacity
	}
	if int(class) < len(n.verdicts) {
		n.verdicts[class] = verdict
	}
	return verdict
}

// hasSlot settles a close call: a volume that is on the node already takes no further slot.
func (m *Matcher) hasSlot(n *need, free int32, nodeIndex int) bool {
	if n.first != n || m.isOn(n, nodeIndex) {
		return true
	}
	for i := 0; &m.needs[i] != n; i++ {
		earlier := &m.needs[i]
		free -= state.OneIf(earlier.sharesSlotsWith(n) && !m.isOn(earlier, nodeIndex))
	}
	return free > 0
}

func (m *Matcher) isOn(n *need, nodeIndex int) bool {
	return n.entry.Claimed() && n.entry.OnNodes.Get(m.columns.IDAt(nodeIndex)).Use.Reserved > 0
}
