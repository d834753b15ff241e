package model

import (
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// owner is the replica whose data a volume holds, with the request that made it so.
type owner = pinKey

// Owner returns the replica that owns a volume, or zero.
func (m *Model) Owner(ref volume.Ref) claims.Replica { return m.owners[ref].replica }

// OwnedByJob returns the volumes that a job's replicas own, in no order.
func (m *Model) OwnedByJob(namespace, job string) []volume.Ref {
	var list []volume.Ref
	for ref, o := range m.owners {
		if o.replica.Namespace == namespace && o.replica.Job == job {
			list = append(list, ref)
		}
	}
	return list
}

// takeOwnership holds the rule on a sticky claim that keeps its volume to itself.
func (m *Model) takeOwnership(alloc claims.Alloc, c *claims.Claim) Reasons {
	if !keepsToItself(c) {
		return none
	}
	if present, owned := m.owners[c.Volume]; owned {
		return when(present.replica != replicaOf(alloc), volume.Pinned)
	}
	m.owners[c.Volume] = owner{replicaOf(alloc), c.Request}
	return none
}

// takeOver makes the replica of a pin by hand the owner.
func (m *Model) takeOver(ref volume.Ref, next owner) Reasons {
	var refused Reasons
	for key, held := range m.pins {
		refused |= when(held == ref && key.replica != next.replica, volume.Pinned)
	}
	for _, c := range m.claimsOn(ref) {
		another := replicaOf(m.allocs[c.Alloc].alloc) != next.replica
		refused |= when(another && live(c) && c.Sticky && writes(c), volume.Pinned)
	}
	if m.Owner(ref) != next.replica {
		m.owners[ref] = next
	}
	return refused
}

func (m *Model) disown(ref volume.Ref, incarnation uint64) Reasons {
	if !static(ref) {
		key := fullKey(ref.Key)
		_, refused := m.lookUp(target{key, incarnation}, volume.Host, volume.CSI)
		delete(m.owners, volume.Ref{Key: key})
		return refused
	}
	_, owned := m.owners[ref]
	delete(m.owners, ref)
	return when(badID(ref.Node) || badID(ref.Name), volume.Invalid) |
		when(!owned && m.stateOf(ref) != volume.Ready, volume.NotFound) |
		when(incarnation != 0, volume.Stale)
}

func (m *Model) disownJob(namespace, job string) Reasons {
	for _, ref := range m.OwnedByJob(namespace, job) {
		delete(m.owners, ref)
	}
	return when(badID(namespace), volume.Invalid)
}

// expireOwners runs after every command. Only a static volume's owner outlasts the volume.
func (m *Model) expireOwners() {
	maps.DeleteFunc(m.owners, func(ref volume.Ref, _ owner) bool { return !static(ref) && m.volumes[ref.Key] == nil })
}
