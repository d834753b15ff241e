package state

import (
	"cmp"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// VolumeEntry is a volume with its claims and pins.
type VolumeEntry struct {
	Row     *VolumeRow // nil for a static volume
	Live    claims.Tally
	Holding claims.Tally
	OnNodes persist.Tree[volume.NodeID, VolumeOnNode]
	Waiting ClaimsByAge
	Pins    persist.Tree[string, *PinRow]
	// SoleWriters counts the attachments that are the one read-write one of their volume.
	SoleWriters int32

	holders     ClaimsByAge
	machines    persist.Tree[string, *AttachmentRow] // those that attach, by the plugin's ID for their node
	staticOwner *StaticOwnerRow
}

// VolumeOnNode is one volume's claims and attachment on one node.
type VolumeOnNode struct {
	Claims     ClaimsByAge
	Use        SlotUse // counting claims
	Mounted    int32   // how many of the claims are
	Attachment *AttachmentRow
}

// noVolume stands in for a volume with no entry. Nothing writes to it.
var noVolume VolumeEntry

// Entry returns a volume of any kind, which may be empty.
func (s *State) Entry(ref volume.Ref) *VolumeEntry {
	if !ref.Static() {
		return s.VolumeEntry(ref.Key)
	}
	return cmp.Or(s.statics.Find(ref), &noVolume)
}

// VolumeEntry returns a CSI or dynamic volume, which may be empty.
func (s *State) VolumeEntry(key volume.Key) *VolumeEntry {
	if entry := s.volumes.Find(key); entry != nil {
		return entry
	}
	return &noVolume
}

// Volume returns a volume's row, or nil.
func (s *State) Volume(key volume.Key) *VolumeRow { return s.VolumeEntry(key).Row }

// HostVolume returns the host volume with an ID, in any namespace, or nil.
func (s *State) HostVolume(id string) *VolumeRow {
	if key := s.hostIDs.Find(id); key != nil {
		return s.Volume(*key)
	}
	return nil
}

// VolumeOnNode returns what a volume has on a node, which may be nothing.
func (s *State) VolumeOnNode(key volume.Key, node volume.NodeID) VolumeOnNode {
	return s.VolumeEntry(key).OnNodes.Get(node)
}

// Claimed reports whether the volume has a claim in any phase.
func (e *VolumeEntry) Claimed() bool { return e.OnNodes.Len() > 0 }

// Claims yields the volume's claims by node, then by age.
func (e *VolumeEntry) Claims() iter.Seq[*ClaimRow] {
	return func(yield func(*ClaimRow) bool) {
		for _, on := range e.OnNodes.All() {
			for _, c := range on.Claims.All() {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// Holders yields the volume's claims that hold, oldest first.
func (e *VolumeEntry) Holders() iter.Seq[*ClaimRow] { return ClaimsIn(e.holders) }

// MountToExpand returns the oldest published claim that writes, else the oldest published one, else nil.
func (on VolumeOnNode) MountToExpand() (reader *ClaimRow) {
	for _, c := range on.Claims.All() {
		switch {
		case c.Mount != claims.Published:
		case !c.ReadOnly:
			return c
		case reader == nil:
			reader = c
		}
	}
	return reader
}

// HasWriter reports whether a claim that writes holds.
func (on VolumeOnNode) HasWriter() bool {
	for _, c := range on.Claims.All() {
		if c.Phase.Holds() && !c.ReadOnly {
			return true
		}
	}
	return false
}

func (e *VolumeEntry) putOnNode(node volume.NodeID, on VolumeOnNode) {
	e.OnNodes = e.OnNodes.SetOrDelete(node, on, on != VolumeOnNode{})
}

// putEntry replaces the claims or pins of a volume.
func (d *Draft) putEntry(ref volume.Ref, entry *VolumeEntry) {
	inUse := *entry != VolumeEntry{}
	if ref.Static() {
		d.statics = d.statics.SetOrDelete(ref, *entry, inUse)
		d.indexCell(ref.Node, ref.Name)
		return
	}
	d.volumes = d.volumes.SetOrDelete(ref.Key, *entry, inUse)
	if row := entry.Row; row != nil && row.Spec.Kind == volume.Host {
		d.indexCell(row.Spec.Node, row.Spec.Name)
	}
}

// ReplaceVolume replaces the row of a volume. Either row may be nil.
func (d *Draft) ReplaceVolume(old, row *VolumeRow) {
	key := cmp.Or(row, old).ID()
	d.record(rowOrNil(old), rowOrNil(row))
	d.touch(VolumeTopic(key))
	entry := *d.VolumeEntry(key)
	oldOwner := entry.Owner()
	entry.Row = row
	d.volumes = d.volumes.SetOrDelete(key, entry, entry != VolumeEntry{})

	before, after := old.footprint(), row.footprint()
	if before != after {
		d.indexFootprint(key, before, false)
		d.indexFootprint(key, after, true)
	}
	d.indexOwner(volume.Ref{Key: key}, oldOwner, entry.Owner())
	d.rebucket(key, d.bucketOf(old), d.bucketOf(row))
	d.indexLabels(key, old.labels(), row.labels())
	d.indexTopology(key, old, row)
	if old != nil {
		d.totals.Volumes[old.Status.State]--
	}
	if row != nil {
		d.totals.Volumes[row.Status.State]++
	}
	d.indexStep(old, row)
	if row != nil && row.Step.Failure.Final {
		d.touch(FailureTopic(key)) // the step of a CSI volume that could not be made is not listed
	}
	if before.externalID != "" || after.externalID != "" {
		d.touch(DiskTopic(cmp.Or(after.plugin, before.plugin), cmp.Or(after.externalID, before.externalID)))
	}
	if before.node != "" && before.node != after.node {
		d.indexName(before.node, before.name)
	}
	if after.node != "" {
		d.indexName(after.node, after.name)
	}
	if before.node != "" || after.node != "" {
		d.indexOrphansOfID(key.ID)
	}
}

// footprint is what a volume takes up, apart from its key. The zero value is nothing.
type footprint struct {
	plugin volume.PluginID
	bytes  int64
	// Of a CSI volume.
	externalID string
	growing    bool
	copying    disk // what it is being made from
	pool       PoolKey
	// Of a host volume.
	node     volume.NodeID
	name     string
	deleting bool
}

func (r *VolumeRow) footprint() footprint {
	if r == nil {
		return footprint{}
	}
	f := footprint{plugin: r.Spec.Plugin, bytes: r.ReservedBytes()}
	if r.Spec.Kind == volume.Host {
		f.node = r.Spec.Node
		f.name = r.Spec.Name
		f.deleting = r.Status.State == volume.Deleting
		return f
	}
	f.externalID = r.Status.ExternalID
	f.growing = r.Growth.Wanted || r.BelowItsMinimum()
	f.pool = r.Pool
	if r.BeingMade() {
		f.copying = sourceOf(&r.Spec)
	}
	return f
}

// indexFootprint adds a footprint if present is true, and otherwise removes it.
func (d *Draft) indexFootprint(key volume.Key, f footprint, present bool) {
	if f == (footprint{}) {
		return
	}
	sign := signOf(present)
	d.consume(key.Namespace, f.plugin, consumption{volumes: 1}.withBytes(f.bytes), sign)
	if f.externalID != "" {
		d.disks = d.disks.SetOrDelete(volumeDisk(f.plugin, f.externalID), key, present)
	}
	if f.copying.externalID != "" {
		d.countCopy(f.copying, sign)
	}
	if f.pool != "" {
		d.countReservation(key, f, sign)
	}
	if f.growing {
		p := *d.Plugin(f.plugin)
		p.Growing = p.Growing.SetOrDelete(joinKey(key), key, present)
		d.putPlugin(f.plugin, p)
	}
	if f.node != "" {
		d.indexHostFootprint(key, f, present)
	}
}

func (d *Draft) indexHostFootprint(key volume.Key, f footprint, present bool) {
	sign := signOf(present)
	d.hostIDs = d.hostIDs.SetOrDelete(key.ID, key, present)
	d.touch(HostIDTopic(key.ID))
	d.countName(volume.Key{Namespace: key.Namespace, ID: f.name}, nameUse{all: sign, deleting: sign * OneIf(f.deleting)})

	entry := *d.NodeEntry(f.node)
	entry.Volumes = entry.Volumes.SetOrDelete(f.name, key, present)
	entry.listVolume(key, present)
	takesBytes := f.plugin != "" && f.bytes > 0
	if takesBytes {
		sum := entry.bytes.Get(f.plugin).plus(f.bytes, int64(sign))
		entry.bytes = entry.bytes.SetOrDelete(f.plugin, sum, sum != byteSum{})
	}
	d.putNodeEntry(f.node, entry)
	if node, known := locate(&entry); known {
		d.indexVolumeCount(node)
		if takesBytes {
			d.indexRoom(f.plugin, node)
		}
	}
}
