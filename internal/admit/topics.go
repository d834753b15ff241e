package admit

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Topics lists what must change before an alloc that has no feasible node can have one. Each node is kept out
// by something, and the topics cover the lifting of just those things. So a commit that lifts none wakes nobody.
func (m *Matcher) Topics() []state.Topic {
	topics := []state.Topic{state.AllocTopic(m.alloc.ID)}
	if m.barred != 0 || len(m.needs) == 0 {
		return append(topics, state.ReadyNodesTopic())
	}
	for i := range m.needs {
		if n := &m.needs[i]; n.fixed != 0 {
			return m.appendTopicsOf(m.appendRequestTopics(topics, n), verdict{n, n.fixed}) // nothing else matters yet
		}
	}
	for i := range m.needs {
		topics = m.appendRequestTopics(topics, &m.needs[i])
	}
	// Readiness comes last, so that it counts only for a node that lacks nothing else.
	counts := countVerdicts(&m.columns.IDs, func(s *sieve) {
		m.siftRequests(s)
		s.drop(s.left, volume.NodeNotReady)
	})
	for _, count := range counts {
		topics = m.appendTopicsOf(topics, count.verdict)
	}
	return topics
}

// appendTopicsOf adds the busy topics, which are watched only while they could lift a verdict.
func (m *Matcher) appendTopicsOf(topics []state.Topic, v verdict) []state.Topic {
	switch n := v.need; v.reason {
	case volume.NodeNotReady:
		return append(topics, state.ReadyNodesTopic())
	case volume.PluginUnhealthy:
		return append(topics, state.HealthTopic(n.pluginID))
	case volume.ControllerUnavailable, volume.Unsupported:
		return append(topics, state.ControllersTopic(n.pluginID))
	case volume.AttachLimit:
		return m.appendSlotTopics(topics, n)
	case volume.InUse:
		return m.appendUseTopics(topics, n)
	}
	return topics
}

// appendSlotTopics covers a slot being freed, and a volume coming to a node so that it needs none.
func (m *Matcher) appendSlotTopics(topics []state.Topic, n *need) []state.Topic {
	for free := 1; free <= min(int(n.slots), state.ManySlots); free++ {
		topics = append(topics, state.SlotsTopic(n.pluginID, free))
	}
	for i := range m.needs[:n.position+1] {
		if other := &m.needs[i]; other.sharesSlotsWith(n) {
			topics = append(topics, state.ArrivalTopic(m.keyOf(other)))
		}
	}
	return topics
}

func (m *Matcher) appendUseTopics(topics []state.Topic, n *need) []state.Topic {
	var subject volume.Key
	var flags claims.Usage
	switch {
	case n.request.Kind == volume.Host:
		subject.ID = n.source
		for page := n.column.NextPage(0); page != persist.NoPage; page = n.column.NextPage(page + 1) {
			for _, alike := range n.column.Page(page) {
				flags |= conflictingPart(alike.Value.Live, n.usage)
			}
		}
	case n.fixed == volume.InUse:
		subject, flags = m.keyOf(n), conflictingPart(n.entry.Live.Usage(), n.usage)
	default: // its sharers are on another node
		subject, flags = m.keyOf(n), n.entry.Live.Usage()
	}
	return state.AppendUseTopics(topics, subject, flags)
}

// conflictingPart returns flags of a usage that are enough to keep a newcomer out, or zero if nothing does.
func conflictingPart(live, newcomer claims.Usage) claims.Usage {
	if live.Join(newcomer).Sound() {
		return 0
	}
	for rest := live; rest != 0; rest &= rest - 1 {
		if without := live &^ (rest & -rest); !without.Join(newcomer).Sound() {
			live = without
		}
	}
	return live
}

// appendRequestTopics adds the topics of a request that change seldom.
func (m *Matcher) appendRequestTopics(topics []state.Topic, n *need) []state.Topic {
	template := n.request.Template
	if n.request.Kind == volume.CSI {
		template = n.first.request.Template
		topics = append(topics, state.VolumeTopic(m.keyOf(n)))
		if n.fixed == 0 {
			topics = append(topics, state.PluginTopic(n.pluginID))
		}
	} else {
		topics = append(topics, state.NameTopic(n.source))
	}
	if n.request.Sticky {
		topics = append(topics, state.PinsTopic(m.alloc.Namespace, m.alloc.Job))
	}
	if template == nil {
		return topics
	}
	if n.request.Kind == volume.Host {
		spec := m.TemplateSpec(n.request)
		topics = append(topics, state.VolumeTopic(spec.Key()), state.HostIDTopic(spec.ID))
	}
	return m.appendTemplateTopics(topics, template)
}

// appendTemplateTopics adds what a template of either kind needs, apart from its volume's name and ID.
func (m *Matcher) appendTemplateTopics(topics []state.Topic, template *volume.Template) []state.Topic {
	namespace := m.alloc.Namespace
	topics = append(topics, state.RoomTopic(template.Plugin), state.QuotaTopic(namespace))
	switch externalID := cmp.Or(template.CloneID, template.SnapshotID); {
	case externalID != "":
		return append(topics, state.DiskTopic(template.Plugin, externalID))
	case template.FromSnapshot != "":
		return append(topics, state.SnapshotTopic(volume.Key{Namespace: namespace, ID: template.FromSnapshot}))
	case template.FromVolume != "":
		return append(topics, state.VolumeTopic(volume.Key{Namespace: namespace, ID: template.FromVolume}))
	}
	return topics
}
