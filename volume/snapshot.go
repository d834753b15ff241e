package volume

import (
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
)

// Snapshot is a copy of a CSI volume at one moment, which its plugin keeps. It outlives that volume.
type Snapshot struct {
	Spec   SnapshotSpec
	Status SnapshotStatus
}

// Clone returns a deep copy.
func (s Snapshot) Clone() Snapshot {
	s.Spec = s.Spec.Clone()
	s.Status.Topology = s.Status.Topology.Clone()
	s.Status.Home.Segments = check.CloneMap(s.Status.Home.Segments)
	return s
}

// SnapshotSpec is a snapshot that a user asked for.
type SnapshotSpec struct {
	Namespace string
	// ID is yours to choose. A snapshot may have the same key as a volume.
	ID string
	// Source is the ID of the volume to copy, in the same namespace. To register a snapshot, it is an optional note.
	Source string `json:",omitzero"`
	// Plugin is required to register a snapshot. One that is taken has its source's.
	Plugin     PluginID          `json:",omitzero"`
	Parameters map[string]string `json:",omitzero"` // passed to the plugin
	// Secrets defaults to the source's.
	Secrets Secrets           `json:",omitzero"`
	Labels  map[string]string `json:",omitzero"` // no rule reads them

	// To register only.
	ExternalID string   `json:",omitzero"` // the plugin's ID for the snapshot
	Bytes      int64    `json:",omitzero"` // the least size of a volume that is made from it, if known
	Topology   Topology `json:",omitzero"` // where it can be restored
}

// Key returns the snapshot's key.
func (s SnapshotSpec) Key() Key { return Key{s.Namespace, s.ID}.Normalized() }

// Clone returns a deep copy.
func (s SnapshotSpec) Clone() SnapshotSpec {
	s.Parameters = check.CloneMap(s.Parameters)
	s.Labels = check.CloneMap(s.Labels)
	s.Topology = s.Topology.Clone()
	return s
}

// ValidateFor reports every field that is bad, or that does not suit a snapshot of that origin.
func (s SnapshotSpec) ValidateFor(origin Origin) error {
	var bad FieldErrors
	bad.Nest("", Key{s.Namespace, s.ID}.Validate())
	bad.Add("Parameters", check.Map(s.Parameters))
	bad.Add("Secrets", s.Secrets.problem())
	bad.Add("Labels", check.Labels(s.Labels))
	if origin == Created {
		const problem = "is only for registering a snapshot that exists"
		bad.Add("Source", check.ID(s.Source))
		bad.Add("Plugin", check.OptionalID(s.Plugin))
		bad.Add("ExternalID", check.If(s.ExternalID != "", problem))
		bad.Add("Bytes", check.If(s.Bytes != 0, problem))
		bad.Add("Topology", check.If(len(s.Topology) > 0, problem))
		return bad.Err()
	}
	bad.Add("Source", check.OptionalID(s.Source))
	bad.Add("Plugin", check.ID(s.Plugin))
	bad.Add("ExternalID", check.If(s.ExternalID == "", "is required"))
	bad.Add("ExternalID", check.Text(s.ExternalID))
	bad.Add("Bytes", check.Natural(s.Bytes))
	bad.Nest("Topology", s.Topology.Validate())
	return bad.Err()
}

// SnapshotStatus is what is known of a snapshot.
type SnapshotStatus struct {
	State  SnapshotState
	Origin Origin
	// Incarnation differs between a snapshot and any later one with the same key.
	Incarnation uint64
	// Message is the last error of its step.
	Message    string `json:",omitzero"`
	ExternalID string `json:",omitzero"`
	// SourceExternalID is the plugin's ID for the volume that it was taken of.
	SourceExternalID string `json:",omitzero"`
	// Bytes is the least size of a volume that is made from it. Until the plugin says, that is its source's size.
	Bytes int64 `json:",omitzero"`
	// Topology is where it can be restored, and Home is as for a volume.
	Topology Topology `json:",omitzero"`
	Home     Home     `json:",omitzero"`
	// Added is when it was asked for or registered.
	Added Timestamp `json:",omitzero"`
}

// SnapshotState is where a snapshot is in its life.
type SnapshotState uint8

// The states. Only a ready snapshot can be restored.
const (
	SnapshotPending  SnapshotState = iota + 1 // its plugin has yet to take it
	SnapshotCut                               // taken, so the workload may go on; its plugin is still processing it
	SnapshotReady                             // can be restored
	SnapshotFailed                            // its step failed for good
	SnapshotDeleting                          // deletion was accepted; final
)

var snapshotStateNames = enum.Names[SnapshotState]{"", "pending", "cut", "ready", "failed", "deleting"}

// String returns the name in lower case.
func (s SnapshotState) String() string { return snapshotStateNames.String(s) }

// MarshalText implements [encoding.TextMarshaler].
func (s SnapshotState) MarshalText() ([]byte, error) { return snapshotStateNames.Marshal(s) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *SnapshotState) UnmarshalText(text []byte) error {
	return snapshotStateNames.Unmarshal(s, text)
}
