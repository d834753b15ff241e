package state

import (
	"fmt"
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// maxHolders bounds the allocs that one refusal names.
const maxHolders = 32

// Check is Judge with the whole refusal.
func (m *Matcher) Check(id volume.NodeID) error {
	if m.invalid != nil {
		return m.invalid
	}
	seat := m.state.seatFor(id)
	if seat == noSeat {
		if err := invalid("Node", check.ID(id)); err != nil {
			return err
		}
		return &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
	}
	if n, reason := m.judge(seat); reason != 0 {
		return m.refusal(seat, n, reason)
	}
	return nil
}

// Cause is the nodes that fail one request for one reason. feasibility.Cause documents the fields.
type Cause struct {
	Nodes   int
	Example *volume.Refusal
}

// Explain judges every node. It returns their number and the causes, in the order first met.
func (m *Matcher) Explain() (nodes int, causes []Cause) {
	if m.invalid != nil {
		return m.state.seats.Len(), []Cause{{m.state.seats.Len(), AsRefusal(m.invalid)}}
	}
	type verdict struct {
		need   *need
		reason volume.Reason
	}
	var seen []verdict
	for seat := range m.state.seats.All() {
		n, reason := m.judge(seat)
		if reason == 0 {
			continue
		}
		at := slices.Index(seen, verdict{n, reason})
		if at < 0 {
			at, seen = len(seen), append(seen, verdict{n, reason})
			causes = append(causes, Cause{Example: m.refusal(seat, n, reason)})
		}
		causes[at].Nodes++
	}
	return m.state.seats.Len(), causes
}

func (m *Matcher) refusal(seat int, n *need, reason volume.Reason) *volume.Refusal {
	node := m.state.idAt(seat)
	r := &volume.Refusal{Reason: reason, Node: node}
	switch {
	case reason == volume.AllocExists:
		r.Holders, r.Detail = []volume.AllocID{m.alloc.ID}, fmt.Sprintf("it has claims on %s", m.placed.node)
		return r
	case n == nil:
		r.Detail = m.state.node(node).describe()
		return r
	case n.request.Kind == volume.CSI:
		r.Volume, r.Plugin = volume.Ref{Key: volume.Key{Namespace: m.alloc.Namespace, ID: n.source}}, n.pluginID
	default:
		var found bool
		if r.Volume, found = m.state.findHost(m.alloc.Namespace, node, n.source); !found {
			r = m.creationRefusal(r, seat, n)
		}
	}
	r.Request = n.request.Name
	m.describe(r, n)
	return r
}

func (m *Matcher) creationRefusal(r *volume.Refusal, seat int, n *need) *volume.Refusal {
	switch {
	case n.request.Template == nil || n != n.first:
	case r.Reason == volume.VolumeMissing:
		r.Detail = m.dataElsewhere(n)
	case r.Reason == volume.Exists:
		r.Detail = fmt.Sprintf("the ID %s, which its template would give it, is taken", n.fit.spec.ID)
	default:
		created := n.fit.refusal(seat, r.Reason)
		r.Plugin, r.Detail = created.Plugin, created.Detail
	}
	return r
}

// describe adds the holders, or the cause in words.
func (m *Matcher) describe(r *volume.Refusal, n *need) {
	entry := m.state.entry(r.Volume)
	switch r.Reason {
	case volume.InUse:
		if r.Holders = entry.rivals(n.usage, r.Node, claims.Phase.Live); len(r.Holders) == 0 {
			r.Holders, r.Detail = []volume.AllocID{m.alloc.ID}, "its own requests conflict"
		}
	case volume.AttachLimit:
		r.Holders = m.state.slotHolders(r.Node, r.Plugin, func(p claims.Phase) bool { return p != claims.Stopping })
	case volume.VolumeNotReady:
		if entry.row != nil {
			r.Detail = describeState(entry.row)
		}
	case volume.NoCapability:
		if r.Detail = "the volume does not offer "; n.plugin != nil {
			r.Detail = "the node's plugin cannot do "
		}
		r.Detail += n.request.Capability().String()
	case volume.OutsideTopology:
		r.Detail = "the volume is in " + n.topology.String()
	case volume.Pinned:
		r.Detail = entry.describePins(n.pin)
	}
}

func (e *volumeEntry) describePins(own *pinRow) string {
	if own != nil {
		return fmt.Sprintf("the replica is pinned to %s: unpin it to let it take another", own.Volume)
	}
	for _, pin := range e.pins.All() {
		return fmt.Sprintf("%s is pinned to it", pin.Replica)
	}
	return "another of its own requests pins it"
}

// rivals names allocs whose claims, in the phases that count, keep out a usage on a node.
func (e *volumeEntry) rivals(usage claims.Usage, node volume.NodeID, counts func(claims.Phase) bool) []volume.AllocID {
	direct := holders(e.claims(), func(c *claimRow) bool {
		elsewhere := c.Kind == volume.CSI && c.Capability.Access == volume.SingleNodeMultiWriter && c.Node != node
		return counts(c.Phase) && (elsewhere || !c.Usage().Join(usage).Sound())
	})
	if len(direct) > 0 {
		return direct
	}
	// A reader that allows one writer has set the writers against each other.
	return holders(e.claims(), func(c *claimRow) bool { return counts(c.Phase) && !c.ReadOnly })
}

func (s *State) slotHolders(node volume.NodeID, plugin volume.PluginID, counts func(claims.Phase) bool) []volume.AllocID {
	return holders(values(s.nodes.Get(node).claims), func(c *claimRow) bool { return c.Plugin == plugin && counts(c.Phase) })
}

func holders(all iter.Seq[*claimRow], inTheWay func(*claimRow) bool) []volume.AllocID {
	var ids []volume.AllocID
	for c := range all {
		if inTheWay(c) && !slices.Contains(ids, c.Alloc) {
			if ids = append(ids, c.Alloc); len(ids) == maxHolders {
				break
			}
		}
	}
	return ids
}

// claims yields the volume's claims by node, then by age.
func (e *volumeEntry) claims() iter.Seq[*claimRow] {
	return func(yield func(*claimRow) bool) {
		for _, at := range e.sites.All() {
			for _, c := range at.claims.All() {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func values(tree persist.Tree[uint64, *claimRow]) iter.Seq[*claimRow] {
	return func(yield func(*claimRow) bool) {
		for _, c := range tree.All() {
			if !yield(c) {
				return
			}
		}
	}
}

// Topics lists what must change before an alloc that has no feasible node can have one.
func (m *Matcher) Topics() []Topic {
	topics := []Topic{AllocTopic(m.alloc.ID)}
	if m.placed != nil || len(m.needs) == 0 {
		return append(topics, Topic{kind: aboutNodes})
	}
	for i := range m.needs {
		n := &m.needs[i]
		if n.request.Kind == volume.Host {
			topics = append(topics, m.hostTopics(n)...)
			continue
		}
		own := VolumeTopic(volume.Key{Namespace: m.alloc.Namespace, ID: n.source})
		if n.fixed != 0 && n.fixed != volume.ControllerUnavailable {
			return []Topic{own} // nothing else matters until this changes
		}
		topics = append(topics, own, topicOf(aboutPlugin, n.pluginID))
	}
	_, causes := m.Explain()
	for _, cause := range causes {
		if cause.Example.Reason == volume.AttachLimit {
			topics = append(topics, topicOf(aboutSlots, cause.Example.Plugin))
		}
	}
	return topics
}

func (m *Matcher) hostTopics(n *need) []Topic {
	topics := []Topic{topicOf(aboutName, n.source)}
	if n.request.Sticky {
		topics = append(topics, Topic{aboutPins, m.alloc.Namespace, m.alloc.Job})
	}
	if n.request.Template != nil {
		spec := m.templateSpec(n)
		topics = append(topics, topicOf(aboutRoom, spec.Plugin), VolumeTopic(spec.Key()), topicOf(aboutHostID, spec.ID))
		for stray := range m.state.straysNamed(n.source) {
			topics = append(topics, topicOf(aboutHostID, stray.ID))
		}
	}
	return topics
}
