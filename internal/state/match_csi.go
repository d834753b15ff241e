package state

import (
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// passed marks a class that has been judged and not refused.
const passed volume.Reason = 255

func (m *Matcher) prepareCSI(n *need, earlier []need) {
	n.entry = m.state.entry(volume.Ref{Key: volume.Key{Namespace: m.alloc.Namespace, ID: n.source}})
	switch row := n.entry.row; {
	case row != nil && row.Spec.Kind == volume.CSI:
		n.pluginID, n.topology = row.Spec.Plugin, row.Status.Topology
		n.fixed = n.judgeVolume(row.Status.State, capabilities(row.Spec.Capabilities...), n.entry.live.Usage())
	case row == nil && n.first.request.Template != nil:
		spec := m.templateSpec(n.first)
		n.pluginID, n.creates = spec.Plugin, n == n.first
		n.fixed = n.judgeVolume(volume.Pending, capabilities(spec.Capabilities...), 0)
		if totals := m.state.plugin(n.pluginID).totals; n.fixed == 0 && (totals.HealthyControllers == 0 || !totals.Creates()) {
			n.fixed = volume.ControllerUnavailable
		}
	default:
		n.fixed = volume.VolumeMissing
	}
	if n.fixed != 0 {
		return
	}
	if home := n.entry.live.Home(); home != "" {
		n.only = m.state.seatFor(home)
	}
	n.plugin = m.state.plugin(n.pluginID)
	if n.memo = n.fewMemo[:]; n.plugin.classes.Span() > len(n.memo) {
		n.memo = make([]volume.Reason, min(n.plugin.classes.Span(), maxMemo))
	}
	n.slots = count(n.first == n)
	for i := range earlier {
		n.slots += count(earlier[i].sharesSlotsWith(n))
	}
	n.narrowByTopology()
}

// sharesSlotsWith reports whether n is the first request for a volume of the other's plugin.
func (n *need) sharesSlotsWith(other *need) bool { return n.first == n && n.pluginID == other.pluginID }

// narrowByTopology limits the scan to the nodes that have the rarest segment of some entry.
func (n *need) narrowByTopology() {
	for _, entry := range n.topology {
		n.coarse = n.coarse || len(entry) > 1
		if len(entry) == 0 {
			n.candidates = append(n.candidates[:0], &n.plugin.cells)
			return
		}
		if rarest := n.plugin.rarest(entry); rarest != nil {
			n.candidates = append(n.candidates, rarest)
		}
	}
	if len(n.topology) == 0 {
		n.candidates = append(n.candidates, &n.plugin.cells)
	}
}

func (m *Matcher) judgeCSI(n *need, cell *csiCell, seat int) volume.Reason {
	if cell == nil {
		return volume.PluginMissing
	}
	var verdict volume.Reason
	if int(cell.class) < len(n.memo) {
		verdict = n.memo[cell.class]
	}
	if verdict == 0 {
		verdict = n.judgeClass(cell.class, seat)
	}
	switch {
	case verdict != passed:
		return verdict
	case n.only != anySeat && n.only != seat:
		return volume.InUse
	case cell.free < n.slots && !m.hasSlot(n, cell.free, seat):
		return volume.AttachLimit
	}
	return 0
}

// judgeClass judges the class of a seat. Where each node is a class of its own, reading its segments
// again would cost more than all the rest, so a seat that is listed under a whole entry is spared that.
func (n *need) judgeClass(id int32, seat int) volume.Reason {
	topology := n.topology
	if page := seat / persist.PageSize; !n.coarse && n.candidatesOn(page)&seatMask(seat, page) != 0 {
		topology = nil
	}
	verdict := n.plugin.classes.Find(int(id)).report.Refuses(n.request.Access, topology, n.plugin.totals)
	if verdict == 0 {
		verdict = passed
	}
	if int(id) < len(n.memo) {
		n.memo[id] = verdict
	}
	return verdict
}

// hasSlot settles a close call: a volume that is on the node already takes no further slot.
func (m *Matcher) hasSlot(n *need, free int32, seat int) bool {
	if n.first != n || m.isOn(n, seat) {
		return true
	}
	for i := 0; &m.needs[i] != n; i++ {
		free -= count(m.needs[i].sharesSlotsWith(n) && !m.isOn(&m.needs[i], seat))
	}
	return free > 0
}

func (m *Matcher) isOn(n *need, seat int) bool {
	return n.entry.sites.Len() > 0 && n.entry.sites.Get(m.state.idAt(seat)).use.reserved > 0
}
