package state

import "github.com/berth/berth/volume"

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
	aboutSlots
	aboutRoom
	aboutPins
	aboutNodes
	aboutFailures
	aboutDisk
	aboutSnapshot
	aboutQuota
)

// AnyCommit is the topic of every commit.
func AnyCommit() Topic { return Topic{kind: aboutAnything} }

// VolumeTopic is the topic of a volume's record and claims.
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

// NameTopic is the topic of whatever has a host volume name, on any node.
func NameTopic(name string) Topic { return Topic{kind: aboutName, name: name} }

// HostIDTopic is the topic of whether a host volume has an ID.
func HostIDTopic(id string) Topic { return Topic{kind: aboutHostID, name: id} }

// PluginTopic is the topic of a CSI plugin's reports, and of the readiness of their nodes.
func PluginTopic(id volume.PluginID) Topic { return Topic{kind: aboutPlugin, name: string(id)} }

// SlotsTopic is the topic of a CSI plugin's slots being freed.
func SlotsTopic(id volume.PluginID) Topic { return Topic{kind: aboutSlots, name: string(id)} }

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
