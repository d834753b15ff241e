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
	aboutVolume             // its record, or its claims
	aboutAlloc              // its claims
	aboutName               // what has that host volume name, on any node
	aboutHostID             // whether a host volume has that ID
	aboutPlugin             // a CSI plugin's reports, or the readiness of their nodes
	aboutSlots              // a slot of a CSI plugin was freed
	aboutRoom               // a host plugin's nodes, or their free bytes
	aboutPins               // a job's pins
	aboutNodes              // a node became ready
)

// AnyCommit is the topic of every commit.
func AnyCommit() Topic { return Topic{} }

// VolumeTopic is the topic of a volume's record and claims.
func VolumeTopic(key volume.Key) Topic { return Topic{aboutVolume, key.Namespace, key.ID} }

// AllocTopic is the topic of an alloc's claims.
func AllocTopic(id volume.AllocID) Topic { return topicOf(aboutAlloc, id) }

func topicOf[S ~string](kind topicKind, name S) Topic { return Topic{kind: kind, name: string(name)} }

func (d *Draft) touch(topic Topic) {
	if d.journal != nil {
		d.journal.Topics = append(d.journal.Topics, topic)
	}
}
