package claims

import (
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/volume"
)

// Claim is one request's hold on one volume. It has all that is needed to read and end it, as of
// its admission.
type Claim struct {
	Volume  volume.Ref
	Alloc   volume.AllocID
	Request string
	Node    volume.NodeID
	// Serial orders claims by age.
	Serial uint64
	// Since is the store's index when the claim entered its phase, and SinceTime your program's time then.
	Since      uint64
	SinceTime  volume.Timestamp `json:",omitzero"`
	Phase      Phase
	Kind       volume.Kind
	Capability volume.Capability
	ReadOnly   bool `json:",omitzero"`
	Sticky     bool `json:",omitzero"`

	// DataInDoubt says that a host volume's node has cast doubt on its data while the claim
	// held. The alloc cannot start until the volume is ready again.
	DataInDoubt bool `json:",omitzero"`

	// For CSI claims only.
	Attaches       bool            `json:",omitzero"`
	Stages         bool            `json:",omitzero"`
	Mount          MountState      `json:",omitzero"`
	Plugin         volume.PluginID `json:",omitzero"`
	ExternalNodeID string          `json:",omitzero"`

	// Path is where the alloc finds the volume: a host volume's path on its node, or where a CSI
	// volume was published.
	Path string `json:",omitzero"`
}

// Usage returns the usage of this one claim.
func (c *Claim) Usage() Usage { return usageOf(c.Kind, c.Capability, c.ReadOnly, c.Sticky) }

// Phase is where a claim is in its life.
type Phase uint8

// The phases, in order.
const (
	Waiting   Phase = iota + 1 // admitted; may not touch the volume yet
	Granted                    // may use the volume
	Stopping                   // told to stop; may still be writing
	Releasing                  // exited; an unmount or detach is owed
)

var phaseNames = enum.Names[Phase]{"", "waiting", "granted", "stopping", "releasing"}

// Live reports whether new placements must be sound with a claim in this phase.
func (p Phase) Live() bool { return p == Waiting || p == Granted }

// Holds reports whether a claim in this phase may be touching the volume.
func (p Phase) Holds() bool { return p >= Granted && p <= Releasing }

// String returns the name in lower case.
func (p Phase) String() string { return phaseNames.String(p) }

// MarshalText implements [encoding.TextMarshaler].
func (p Phase) MarshalText() ([]byte, error) { return phaseNames.Marshal(p) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Phase) UnmarshalText(text []byte) error { return phaseNames.Unmarshal(p, text) }

// MountState is how far the library has got with mounting a CSI claim.
type MountState uint8

// The mount states, in order.
const (
	Unmanaged    MountState = iota // your program mounts the volume itself
	MountWanted                    // waits for its grant or its attachment; publish has never been due
	Publishing                     // publish is due, or will be again once the volume is staged after a reboot
	Published                      // mounted at the claim's path
	Unpublishing                   // unpublish is due
	Undoing                        // stays until its attachment is undone
)

var mountNames = enum.Names[MountState]{"unmanaged", "wanted", "publishing", "published", "unpublishing", "undoing"}

// String returns the name in lower case.
func (m MountState) String() string { return mountNames.String(m) }

// MarshalText implements [encoding.TextMarshaler].
func (m MountState) MarshalText() ([]byte, error) { return mountNames.Marshal(m) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *MountState) UnmarshalText(text []byte) error { return mountNames.Unmarshal(m, text) }

// Mounted describes a CSI mount that exists already, so that the library can undo it later.
type Mounted struct {
	// StagingPath is required if the plugin stages.
	StagingPath string
	// TargetPath is required.
	TargetPath     string
	PublishContext map[string]string
}
