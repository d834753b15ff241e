package wire

import "github.com/berth/berth/volume"

// SnapshotSpec codes the spec of a volume's snapshot, with its secrets.
func SnapshotSpec(c *Coder, s *volume.SnapshotSpec) {
	defer c.Record("a snapshot's spec").End()
	c.Strings(&s.Namespace, &s.ID, &s.Source, (*string)(&s.Plugin), &s.ExternalID)
	Int(c, &s.Bytes)
	StringMap(c, &s.Parameters)
	StringMap(c, &s.Labels)
	Topology(c, &s.Topology)
	Secrets(c, &s.Secrets)
}

// VolumeSnapshot codes a snapshot's spec and its status.
func VolumeSnapshot(c *Coder, s *volume.Snapshot) {
	SnapshotSpec(c, &s.Spec)
	snapshotStatus(c, &s.Status)
}

func snapshotStatus(c *Coder, s *volume.SnapshotStatus) {
	defer c.Record("a snapshot's status").End()
	Int(c, &s.State)
	Int(c, &s.Origin)
	c.Uint64(&s.Incarnation)
	c.Strings(&s.Message, &s.ExternalID, &s.SourceExternalID)
	Int(c, &s.Bytes)
	Int(c, &s.Added)
	Topology(c, &s.Topology)
	String(c, &s.Home.Node)
	StringMap(c, &s.Home.Segments)
}
