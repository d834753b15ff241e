package state

import (
	"encoding/binary"
	"encoding/hex"
	"iter"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// StaticOwnerRow is the owner of a static volume, which has no row of its own to hold that.
type StaticOwnerRow struct {
	Node  volume.NodeID
	Name  string
	Owner volume.Replica
}

// Kind implements [Row].
func (*StaticOwnerRow) Kind() Kind { return StaticOwnerKind }

// Key implements [Row].
func (r *StaticOwnerRow) Key() string {
	return StaticOwnerKind.prefix() + string(r.Node) + separator + r.Name
}

// Ref returns the volume.
func (r *StaticOwnerRow) Ref() volume.Ref { return volume.Ref{Node: r.Node, Name: r.Name} }

func (r *StaticOwnerRow) code(c *wire.Coder) {
	defer c.Record("a static volume's owner").End()
	c.Strings((*string)(&r.Node), &r.Name)
	wire.Replica(c, &r.Owner)
}

func (r *StaticOwnerRow) indexed(s *State) Row { return rowOrNil(s.Entry(r.Ref()).staticOwner) }

func (r *StaticOwnerRow) check(*State) error {
	return requireKeyParts(string(r.Node), r.Name, r.Owner.Namespace, r.Owner.Job)
}

func (r *StaticOwnerRow) insert(d *Draft) { d.SetStaticOwner(r.Ref(), r) }

func (r *StaticOwnerRow) withdraw(d *Draft, _ Row) { d.SetStaticOwner(r.Ref(), nil) }

func diffStaticOwners(before, after *State, found *differences) {
	before.statics.Diff(after.statics, func(_ volume.Ref, old, changed *VolumeEntry) {
		found.add(rowOrNil(orZero(old).staticOwner), rowOrNil(orZero(changed).staticOwner))
	})
}

// SetStaticOwner replaces the owner of a static volume. The row is nil for none.
func (d *Draft) SetStaticOwner(ref volume.Ref, row *StaticOwnerRow) {
	entry := *d.Entry(ref)
	d.record(rowOrNil(entry.staticOwner), rowOrNil(row))
	oldOwner := entry.Owner()
	entry.staticOwner = row
	d.indexOwner(ref, oldOwner, entry.Owner())
	d.putEntry(ref, &entry)
}

// Owner returns the replica that owns the volume, which is zero if none does.
func (e *VolumeEntry) Owner() volume.Replica {
	switch {
	case e.Row != nil:
		return e.Row.Status.Owner
	case e.staticOwner != nil:
		return e.staticOwner.Owner
	}
	return volume.Replica{}
}

// indexOwner follows a change in a volume's owner. Either may be zero.
func (d *Draft) indexOwner(ref volume.Ref, old, owner volume.Replica) {
	if old == owner {
		return
	}
	suffix := joinKey(ref.Key) + separator + string(ref.Node) + separator + ref.Name
	if old.Job != "" {
		d.owned = d.owned.Delete(replicaPrefix(old) + suffix)
		d.touch(PinsTopic(old.Namespace, old.Job))
	}
	if owner.Job != "" {
		d.owned = d.owned.Set(replicaPrefix(owner)+suffix, ref)
		d.touch(PinsTopic(owner.Namespace, owner.Job))
	}
}

// OwnedByJob yields the volumes that a job's replicas own, by replica.
func (s *State) OwnedByJob(namespace, job string) iter.Seq[volume.Ref] {
	return s.ownedUnder(jobPrefix(namespace, job))
}

// OwnedByReplica yields the volumes that a replica owns.
func (s *State) OwnedByReplica(replica volume.Replica) iter.Seq[volume.Ref] {
	return s.ownedUnder(replicaPrefix(replica))
}

func (s *State) ownedUnder(prefix string) iter.Seq[volume.Ref] {
	return withPrefix(s.owned.From(prefix), prefix)
}

func jobPrefix(namespace, job string) string { return namespace + separator + job + separator }

// replicaPrefix sorts by group, and then by index.
func replicaPrefix(r volume.Replica) string {
	var index [8]byte
	binary.BigEndian.PutUint64(index[:], uint64(r.Index))
	return r.Namespace + separator + r.Job + separator + r.Group + separator + hex.EncodeToString(index[:])
}
