package state

import "github.com/berth/berth/volume"

// disk is a CSI volume or snapshot as its plugin knows it.
type disk struct {
	plugin     volume.PluginID
	externalID string
	isSnapshot bool
}

func volumeDisk(plugin volume.PluginID, externalID string) disk {
	return disk{plugin: plugin, externalID: externalID}
}

func snapshotDisk(plugin volume.PluginID, externalID string) disk {
	return disk{plugin: plugin, externalID: externalID, isSnapshot: true}
}

// sourceOf returns what a spec copies. Its external ID is empty if that is nothing.
func sourceOf(spec *volume.Spec) disk {
	if spec.SnapshotID != "" {
		return snapshotDisk(spec.Plugin, spec.SnapshotID)
	}
	return volumeDisk(spec.Plugin, spec.CloneID)
}

// HasDisk reports whether a volume of the plugin, in any namespace, has the external ID.
func (s *State) HasDisk(plugin volume.PluginID, externalID string) bool {
	return s.disks.Find(volumeDisk(plugin, externalID)) != nil
}

// VolumeOfDisk returns the plugin's volume, in any namespace, that has the external ID, or nil.
func (s *State) VolumeOfDisk(plugin volume.PluginID, externalID string) *VolumeRow {
	if key := s.disks.Find(volumeDisk(plugin, externalID)); key != nil {
		return s.Volume(*key)
	}
	return nil
}

// BeingCopied reports whether a volume is the source of a volume or a snapshot that is being made.
func (s *State) BeingCopied(row *VolumeRow) bool {
	return s.copies.Find(volumeDisk(row.Spec.Plugin, row.Status.ExternalID)) != nil
}

// SourceTopology returns the topology of what a spec copies, if the state holds that.
func (s *State) SourceTopology(spec *volume.Spec) volume.Topology {
	if source := s.VolumeOfDisk(spec.Plugin, spec.CloneID); source != nil {
		return source.Status.Topology
	}
	if source := s.SnapshotOfDisk(spec.Plugin, spec.SnapshotID); source != nil {
		return source.Status.Topology
	}
	return nil
}

// countCopy counts one more, or one fewer, thing that is being made from a disk.
func (d *Draft) countCopy(source disk, sign int32) {
	copies := d.copies.Get(source) + sign
	d.copies = d.copies.SetOrDelete(source, copies, copies > 0)
	if key := d.disks.Find(source); copies == 0 && key != nil && !source.isSnapshot {
		d.disturbed.Sources = append(d.disturbed.Sources, *key)
	}
}
