package admit

import (
	"cmp"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Topics lists what must change before an alloc that has no feasible node can have one.
func (m *Matcher) Topics() []state.Topic {
	topics := []state.Topic{state.AllocTopic(m.alloc.ID)}
	if m.barred != 0 || len(m.needs) == 0 {
		return append(topics, state.ReadyNodesTopic())
	}
	for i := range m.needs {
		n := &m.needs[i]
		if n.request.Kind == volume.Host {
			topics = append(topics, m.hostTopics(n)...)
			continue
		}
		own := state.VolumeTopic(volume.Key{Namespace: m.alloc.Namespace, ID: n.source})
		template := n.first.request.Template
		if template != nil {
			topics = append(topics, m.templateTopics(template)...)
		} else if n.fixed != 0 {
			return []state.Topic{own, state.AllocTopic(m.alloc.ID)} // nothing else matters until one of these changes
		}
		topics = append(topics, own, state.PluginTopic(n.pluginID))
	}
	_, causes := m.Explain()
	for _, cause := range causes {
		if cause.Example.Reason == volume.AttachLimit {
			topics = append(topics, state.SlotsTopic(cause.Example.Plugin))
		}
	}
	return topics
}

func (m *Matcher) hostTopics(n *need) []state.Topic {
	topics := []state.Topic{state.NameTopic(n.source)}
	if n.request.Sticky {
		topics = append(topics, state.PinsTopic(m.alloc.Namespace, m.alloc.Job))
	}
	if n.request.Template != nil {
		spec := m.TemplateSpec(n.request)
		topics = append(topics, state.VolumeTopic(spec.Key()), state.HostIDTopic(spec.ID))
		topics = append(topics, m.templateTopics(n.request.Template)...)
	}
	return topics
}

// templateTopics lists what a template of either kind needs, apart from its volume's name and ID.
func (m *Matcher) templateTopics(template *volume.Template) []state.Topic {
	namespace := m.alloc.Namespace
	topics := []state.Topic{state.RoomTopic(template.Plugin), state.QuotaTopic(namespace)}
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
