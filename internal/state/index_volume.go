package state

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// volumeEntry is a volume with its claims and pins.
type volumeEntry struct {
	row     *volumeRow // nil for a static volume
	live    claims.Tally
	holding claims.Tally
	sites   persist.Tree[volume.NodeID, site]
	waiting persist.Tree[uint64, *claimRow]
	pins    persist.Tree[string, *pinRow]
}

// site is a volume on one node.
type site struct {
	claims     persist.Tree[uint64, *claimRow]
	use        slotUse
	mounted    int32
	attachment *attachmentRow
}

// noVolume stands in for a volume with no entry. Nothing writes to it.
var noVolume volumeEntry

func (s *State) entry(ref volume.Ref) *volumeEntry {
	var entry *volumeEntry
	if ref.Static() {
		entry = s.statics.Find(ref)
	} else {
		entry = s.volumes.Find(ref.Key)
	}
	if entry == nil {
		return &noVolume
	}
	return entry
}

// volume returns a volume's row, or nil.
func (s *State) volume(key volume.Key) *volumeRow {
	if entry := s.volumes.Find(key); entry != nil {
		return entry.row
	}
	return nil
}

func (s *State) site(key volume.Key, node volume.NodeID) site {
	return s.entry(volume.Ref{Key: key}).sites.Get(node)
}

// putEntry replaces the claims or pins of a volume.
func (d *Draft) putEntry(ref volume.Ref, entry *volumeEntry) {
	node, name := ref.Node, ref.Name
	if ref.Static() {
		d.statics = d.statics.Put(ref, *entry, *entry != volumeEntry{})
	} else {
		d.volumes = d.volumes.Set(ref.Key, *entry)
		d.touch(VolumeTopic(ref.Key))
		node, name = entry.row.Spec.Node, entry.row.Spec.Name
	}
	if node != "" {
		d.indexName(node, name)
	}
}

// indexVolume replaces the row of a volume. Either row may be nil.
func (d *Draft) indexVolume(old, row *volumeRow) {
	some := row
	if some == nil {
		some = old
	}
	key := some.id()
	d.record(some, row != nil)
	d.touch(VolumeTopic(key))
	entry := d.volumes.Get(key)
	entry.row = row
	d.volumes = d.volumes.Put(key, entry, row != nil)

	if was, is := old.footprint(), row.footprint(); was != is {
		d.indexFootprint(key, was, false)
		d.indexFootprint(key, is, true)
	}
	d.reshelve(key, d.shelfOf(old), d.shelfOf(row))
	d.indexStep(old.listedStep(), row.listedStep())
	if some.Spec.Kind == volume.Host {
		if old != nil && old.Spec.Node != some.Spec.Node {
			d.indexName(old.Spec.Node, old.Spec.Name)
		}
		d.indexName(some.Spec.Node, some.Spec.Name)
	}
}

// footprint is what a volume takes up, apart from its key. The zero value is nothing.
type footprint struct {
	disk    disk
	growing bool
	node    volume.NodeID
	name    string
	bytes   int64
}

func (r *volumeRow) footprint() footprint {
	switch {
	case r == nil:
		return footprint{}
	case r.Spec.Kind == volume.CSI:
		return footprint{disk: disk{r.Spec.Plugin, r.Status.ExternalID}, growing: r.wantsToGrow()}
	}
	return footprint{disk: disk{plugin: r.Spec.Plugin}, node: r.Spec.Node, name: r.Spec.Name, bytes: r.reserved()}
}

func (d *Draft) indexFootprint(key volume.Key, f footprint, present bool) {
	plugin, sign := f.disk.plugin, 2*count(present)-1
	if f.disk.externalID != "" {
		d.disks = d.disks.Put(f.disk, key, present)
	}
	if f.growing {
		p := d.plugins.Get(plugin)
		p.growing = p.growing.Put(joinKey(key), key, present)
		d.putPlugin(plugin, p)
	}
	if f.node == "" {
		return
	}
	d.hostIDs = d.hostIDs.Put(key.ID, key, present)
	d.touch(topicOf(aboutHostID, key.ID))
	d.countName(volume.Key{Namespace: key.Namespace, ID: f.name}, sign)
	node := d.nodes.Get(f.node)
	node.volumes = node.volumes.Put(f.name, key, present)
	row := node.facts()
	if plugin != "" && f.bytes > 0 {
		sum := node.bytes.Get(plugin).plus(f.bytes, int64(sign))
		node.bytes = node.bytes.Put(plugin, sum, sum != byteSum{})
		if row.known() {
			d.indexRoom(plugin, &node, row.seat)
		}
	}
	if row.known() {
		d.indexHosted(&node, row.seat)
	}
	d.putNodeEntry(f.node, node)
}

// indexPin adds or removes a pin.
func (d *Draft) indexPin(pin *pinRow, present bool) {
	key := pin.key()
	d.record(pin, present)
	d.touch(Topic{aboutPins, pin.Replica.Namespace, pin.Replica.Job})
	d.pins = d.pins.Put(key, pin, present)
	entry := *d.entry(pin.Volume)
	entry.pins = entry.pins.Put(key, pin, present)
	d.putEntry(pin.Volume, &entry)
}

// indexAttachment replaces an attachment's row, or removes it.
func (d *Draft) indexAttachment(row *attachmentRow, keep bool) {
	ref := volume.Ref{Key: row.volume}
	d.record(row, keep)
	entry := *d.entry(ref)
	at := entry.sites.Get(row.node)
	old := at.attachment
	if at.attachment = row; !keep {
		at.attachment = nil
	}
	entry.sites = entry.sites.Put(row.node, at, at != site{})
	d.putEntry(ref, &entry)
	d.indexStep(old.listedStep(), at.attachment.listedStep())
}
