package admit

import (
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Obstacle is the first thing that keeps an alloc off a node, in terms of the allocs whose stops could
// lift it. It only says where to look: whether those stops are enough is for the matcher to judge.
type Obstacle struct {
	// It stays until every alloc of at least Needed groups has been stopped. If there are fewer groups than
	// that, no stop lifts it.
	Groups [][]volume.AllocID
	Needed int
	// Shared says that other nodes have this very obstacle.
	Shared bool
	// Overfull says that the node is past its attach limit. Only there can a stop raise an obstacle, by
	// giving up a slot that the alloc would have shared.
	Overfull bool
}

// Obstacles finds what keeps one alloc off the nodes of one state.
type Obstacles struct {
	Matcher Matcher
	shared  map[*need]*Obstacle
}

// ObstaclesOn returns the obstacles to the matcher's alloc on any state.
func (m *Matcher) ObstaclesOn(s *state.State) *Obstacles {
	o := &Obstacles{Matcher: Matcher{alloc: m.alloc, invalid: m.invalid, constraints: m.constraints}}
	o.Matcher.prepare(s)
	return o
}

// lasting is any obstacle that no stop lifts. Nothing writes to it.
var lasting = Obstacle{Needed: 1}

// At returns the first obstacle on a node, or nil if that is feasible.
func (o *Obstacles) At(id volume.NodeID) *Obstacle {
	m := &o.Matcher
	nodeIndex := indexOf(m.state, id)
	if m.invalid != nil || nodeIndex == noNode {
		return &lasting
	}
	v := m.judge(nodeIndex)
	switch n, reason := v.need, v.reason; {
	case reason == 0:
		return nil
	case reason == volume.InUse && n.request.Kind == volume.CSI:
		return o.sharersOfCSI(n)
	case reason == volume.InUse:
		ref, _ := m.findVolume(n, id)
		return sharers(m.state.Entry(ref), n.usage)
	case reason == volume.AttachLimit:
		return m.slotTakers(n, nodeIndex)
	case reason == volume.NameTaken:
		return allOf(m.state.Entry(volume.Ref{Node: id, Name: n.source}).Claims(), claims.Waiting)
	}
	return &lasting
}

// sharersOfCSI is the same on every node that finds the volume in use.
func (o *Obstacles) sharersOfCSI(n *need) *Obstacle {
	if known := o.shared[n]; known != nil {
		return known
	}
	var obstacle Obstacle
	if n.fixed == volume.InUse {
		obstacle = *sharers(n.entry, n.usage)
	} else { // they must all be on one node, and that is another
		obstacle = Obstacle{Groups: [][]volume.AllocID{allocsOf(liveClaims(n.entry))}, Needed: 1}
	}
	obstacle.Shared = true
	if o.shared == nil {
		o.shared = map[*need]*Obstacle{}
	}
	o.shared[n] = &obstacle
	return &obstacle
}

// sharers returns the obstacle of live claims that are not sound with a usage.
func sharers(entry *state.VolumeEntry, usage claims.Usage) *Obstacle {
	if !usage.Sound() {
		return &lasting
	}
	var rivals, writers, limiters []*state.ClaimRow
	for _, c := range liveClaims(entry) {
		switch {
		case !c.Usage().Join(usage).Sound():
			rivals = append(rivals, c)
		case !c.ReadOnly:
			writers = append(writers, c)
		case c.Usage().WantsOneWriter():
			limiters = append(limiters, c)
		}
	}
	// Where no one claim is a rival, some reader allows one writer and there would be several.
	switch {
	case len(rivals) > 0:
		return &Obstacle{Groups: [][]volume.AllocID{allocsOf(rivals)}, Needed: 1}
	case !usage.WantsOneWriter():
		return &Obstacle{Groups: [][]volume.AllocID{allocsOf(writers), allocsOf(limiters)}, Needed: 1}
	}
	allButOne := &Obstacle{Needed: len(writers) - 1}
	for _, c := range writers {
		allButOne.Groups = append(allButOne.Groups, []volume.AllocID{c.Alloc})
	}
	return allButOne
}

// slotTakers has a group for each volume whose slot a stop can free. To free that of a volume that the
// alloc asks for would gain nothing.
func (m *Matcher) slotTakers(n *need, nodeIndex int) *Obstacle {
	node := m.columns.IDAt(nodeIndex)
	free := int(m.columns.FingerprintAt(nodeIndex).CSINodes[n.pluginID].Free(int(m.state.Slots(node, n.pluginID).Used)))
	obstacle := &Obstacle{Needed: -free, Overfull: free < 0}
	seen := map[volume.Key]bool{}
	for i := range m.needs {
		if other := &m.needs[i]; other.sharesSlotsWith(n) {
			seen[m.keyOf(other)] = true
			obstacle.Needed += int(state.OneIf(!m.isOn(other, nodeIndex)))
		}
	}
	for c := range state.ClaimsIn(m.state.NodeEntry(node).Claims) {
		if c.Plugin != n.pluginID || !c.Phase.Live() || seen[c.Volume.Key] {
			continue
		}
		seen[c.Volume.Key] = true
		on := m.state.VolumeOnNode(c.Volume.Key, node)
		live := slices.DeleteFunc(slices.Collect(state.ClaimsIn(on.Claims)), isNotLive)
		if len(live) == int(on.Use.Reserved) {
			obstacle.Groups = append(obstacle.Groups, allocsOf(live))
		}
	}
	return obstacle
}

// allOf returns the obstacle of claims that must all go. A stop removes them only in the given phase.
func allOf(all iter.Seq[*state.ClaimRow], phase claims.Phase) *Obstacle {
	list := slices.Collect(all)
	if len(list) == 0 || slices.ContainsFunc(list, func(c *state.ClaimRow) bool { return c.Phase != phase }) {
		return &lasting
	}
	return &Obstacle{Groups: [][]volume.AllocID{allocsOf(list)}, Needed: 1}
}

func isNotLive(c *state.ClaimRow) bool { return !c.Phase.Live() }

func liveClaims(entry *state.VolumeEntry) []*state.ClaimRow {
	return slices.DeleteFunc(slices.Collect(entry.Claims()), isNotLive)
}

// allocsOf returns the allocs of the claims, once each, by ID.
func allocsOf(list []*state.ClaimRow) []volume.AllocID {
	ids := make([]volume.AllocID, len(list))
	for i, c := range list {
		ids[i] = c.Alloc
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
