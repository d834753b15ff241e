package state

import (
	"math/bits"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Topic is something that a commit can change and a waiter can watch.
type Topic struct {
	kind      topicKind
	namespace string
	name      string
}

type topicKind uint8

const (
	aboutAnything topicKind = iota
	aboutVolume
	aboutAlloc
	aboutName
	aboutHostID
	aboutPlugin
	aboutHealth
	aboutControllers
	aboutArrival
	aboutRoom
	aboutPins
	aboutNodes
	aboutFailures
	aboutDisk
	aboutSnapshot
	aboutQuota
)

// These are each the first of a range of kinds.
const (
	aboutSlots topicKind = 64  // plus the number that are free
	aboutUse   topicKind = 128 // plus the number of a flag of claims.Usage
)

// AnyCommit is the topic of every commit.
func AnyCommit() Topic { return Topic{kind: aboutAnything} }

// VolumeTopic is the topic of a volume's record.
func VolumeTopic(key volume.Key) Topic { return Topic{aboutVolume, key.Namespace, key.ID} }

// FailureTopic is the topic of the steps of a volume, its attachments and its claims failing permanently.
func FailureTopic(key volume.Key) Topic { return Topic{aboutFailures, key.Namespace, key.ID} }

// DiskTopic is the topic of the record that has one of a plugin's external IDs.
func DiskTopic(plugin volume.PluginID, externalID string) Topic {
	return Topic{aboutDisk, string(plugin), externalID}
}

// SnapshotTopic is the topic of a snapshot's record.
func SnapshotTopic(key volume.Key) Topic { return Topic{aboutSnapshot, key.Namespace, key.ID} }

// QuotaTopic is the topic of a namespace's quota, and of room being made under it.
func QuotaTopic(namespace string) Topic { return Topic{kind: aboutQuota, namespace: namespace} }

// AllocTopic is the topic of an alloc's claims.
func AllocTopic(id volume.AllocID) Topic { return Topic{kind: aboutAlloc, name: string(id)} }

// NameTopic is the topic of whatever has a host volume name, on any node, but for its use.
func NameTopic(name string) Topic { return Topic{kind: aboutName, name: name} }

// HostIDTopic is the topic of whether a host volume or an orphan has an ID.
func HostIDTopic(id string) Topic { return Topic{kind: aboutHostID, name: id} }

// PluginTopic is the topic of a node coming to report a CSI plugin, or in another place, or able to do more.
func PluginTopic(id volume.PluginID) Topic { return Topic{kind: aboutPlugin, name: string(id)} }

// HealthTopic is the topic of a CSI plugin becoming healthy on a node.
func HealthTopic(id volume.PluginID) Topic { return Topic{kind: aboutHealth, name: string(id)} }

// ControllersTopic is the topic of a CSI plugin's controllers.
func ControllersTopic(id volume.PluginID) Topic {
	return Topic{kind: aboutControllers, name: string(id)}
}

// SlotsTopic is the topic of a CSI plugin's slot being freed on a node that then has so many, up to [ManySlots].
func SlotsTopic(id volume.PluginID, free int) Topic {
	return Topic{kind: aboutSlots + topicKind(free), name: string(id)}
}

// ArrivalTopic is the topic of a CSI volume taking a slot on a node.
func ArrivalTopic(key volume.Key) Topic { return Topic{aboutArrival, key.Namespace, key.ID} }

// AppendUseTopics adds, for each of the flags, the topic of a volume's live claims losing it. The subject is a CSI
// volume, or a host volume name with no namespace.
func AppendUseTopics(topics []Topic, subject volume.Key, flags claims.Usage) []Topic {
	for ; flags != 0; flags &= flags - 1 {
		topics = append(topics, Topic{aboutUse + topicKind(bits.TrailingZeros16(uint16(flags))), subject.Namespace, subject.ID})
	}
	return topics
}

// RoomTopic is the topic of where a plugin can make volumes: its cordons, its pools, and its nodes' free bytes.
func RoomTopic(id volume.PluginID) Topic { return Topic{kind: aboutRoom, name: string(id)} }

// PinsTopic is the topic of a job's pins, and of what its replicas own.
func PinsTopic(namespace, job string) Topic { return Topic{aboutPins, namespace, job} }

// ReadyNodesTopic is the topic of a node becoming ready.
func ReadyNodesTopic() Topic { return Topic{kind: aboutNodes} }

func (d *Draft) touch(topic Topic) {
	if d.journal != nil {
		d.journal.Topics = append(d.journal.Topics, topic)
	}
}

// touchUse notes the flags that a subject's live claims have lost.
func (d *Draft) touchUse(subject volume.Key, before, after claims.Usage) {
	if d.journal != nil {
		d.journal.Topics = AppendUseTopics(d.journal.Topics, subject, before&^after)
	}
}
