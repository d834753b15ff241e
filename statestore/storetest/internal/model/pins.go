package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

type pinKey struct {
	replica claims.Replica
	request string
}

// keepsPin holds the rule on sticky requests, and makes the pin with the first claim.
func (m *Model) keepsPin(alloc claims.Alloc, c *claims.Claim) Reasons {
	if !c.Sticky {
		return none
	}
	key := pinKey{replicaOf(alloc), c.Request}
	if pinned, ok := m.pins[key]; ok {
		return when(pinned != c.Volume, volume.Pinned)
	}
	var refused Reasons
	for _, held := range m.pins {
		refused |= when(held == c.Volume && keepsToItself(c), volume.Pinned)
	}
	m.pins[key] = c.Volume
	return refused
}

func (m *Model) pin(pin claims.Pin, incarnation uint64) Reasons {
	key := pinKey{fullReplica(pin.Replica), pin.Request}
	ref := pin.Volume
	refused := when(badReplica(key.replica) || badID(key.replica.Job) || badID(key.request), volume.Invalid)
	if static(ref) {
		refused |= when(badID(ref.Node) || badID(ref.Name), volume.Invalid) |
			when(!m.node(ref.Node).known, volume.NodeUnknown) | when(m.stateOf(ref) != volume.Ready, volume.NotFound)
	} else {
		ref.Key = fullKey(ref.Key)
		v, missing := m.lookUp(target{ref.Key, incarnation}, volume.Host)
		refused |= missing | when(ref.Key.Namespace != key.replica.Namespace, volume.Invalid) |
			when(v != nil && v.deleting, volume.VolumeNotReady) | when(v != nil && v.status.DeleteWhenIdle, volume.Paused)
	}
	m.pins[key] = ref
	return refused | m.takeOver(ref, key)
}

func (m *Model) unpin(replica claims.Replica) Reasons {
	maps.DeleteFunc(m.pins, func(key pinKey, _ volume.Ref) bool { return key.replica == replica })
	return when(badReplica(replica), volume.Invalid)
}

func (m *Model) unpinJob(namespace, job string) Reasons {
	maps.DeleteFunc(m.pins, func(key pinKey, _ volume.Ref) bool {
		return key.replica.Namespace == namespace && key.replica.Job == job
	})
	return when(badID(namespace), volume.Invalid)
}

func (m *Model) isPinned(key volume.Key) bool {
	return slices.Contains(slices.Collect(maps.Values(m.pins)), volume.Ref{Key: key})
}

func (m *Model) dropPins(key volume.Key) {
	maps.DeleteFunc(m.pins, func(_ pinKey, held volume.Ref) bool { return held.Key == key })
}
