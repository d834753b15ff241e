package volume

import (
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
)

// Volume is a CSI or dynamic host volume. A host volume's Spec.Node is the node that it is on now.
type Volume struct {
	Spec   Spec
	Status Status
}

// Clone returns a deep copy.
func (v Volume) Clone() Volume {
	v.Spec = v.Spec.Clone()
	v.Status.Context = check.CloneMap(v.Status.Context)
	v.Status.MutableParameters = check.CloneMap(v.Status.MutableParameters)
	v.Status.Topology = v.Status.Topology.Clone()
	v.Status.Home.Segments = check.CloneMap(v.Status.Home.Segments)
	return v
}

// Status is what is known of a volume. Submitting a spec again never erases it.
type Status struct {
	State  State
	Origin Origin
	// Paused says that it takes no new claim. So does DeleteWhenIdle, and that it is to be deleted once
	// nothing claims or copies it.
	Paused         bool `json:",omitzero"`
	DeleteWhenIdle bool `json:",omitzero"`
	// Reclaim says that it is to be deleted when its owner is retired.
	Reclaim bool `json:",omitzero"`
	// DigestFirst says that the name under which a CSI plugin is asked to make it begins with a digest.
	// It is false for a volume that the first release added.
	DigestFirst bool `json:",omitzero"`
	// Incarnation differs between a volume and any later one with the same key.
	Incarnation uint64
	// Message is the last error of the volume's own step, or else what is wrong with it or what it waits for.
	Message string `json:",omitzero"`
	// Bytes is the real size, or 0 if that is not known.
	Bytes int64 `json:",omitzero"`
	// Owner is the replica whose data the volume holds, if any, and OwnerRequest is the request that
	// made it the owner.
	Owner        Replica `json:",omitzero"`
	OwnerRequest string  `json:",omitzero"`
	// LastUsed is when it last came to have no claim, or else when it was added.
	LastUsed Timestamp `json:",omitzero"`

	// For host volumes only.
	Path    string `json:",omitzero"`
	Adopted bool   `json:",omitzero"` // registered or moved: the plugin did not make what is at Path
	Moves   uint64 `json:",omitzero"` // how many times it has been moved

	// For CSI volumes only.
	ExternalID string            `json:",omitzero"`
	Context    map[string]string `json:",omitzero"`
	Topology   Topology          `json:",omitzero"` // what scheduling goes by
	// MutableParameters are those in force, or while it is being made those that it is made with.
	MutableParameters map[string]string `json:",omitzero"`
	// Home is set if the plugin has a controller on each node, and the volume lives on one.
	Home Home `json:",omitzero"`
}

// Home is the node whose controller alone can make, grow or delete a volume.
type Home struct {
	Node NodeID
	// Segments is that node's place in the plugin's topology.
	Segments Segments
}

// State is where a volume is in its life.
type State uint8

// The states. Only a Ready volume can be used.
const (
	Pending     State = iota + 1 // not yet created, or not yet reported by its node
	Ready                        // can be claimed
	Unavailable                  // a host volume that was ready, and whose node is down or has no good report of it
	Failed                       // its create or adopt step failed for good; submit it again to retry
	Deleting                     // deletion was accepted; final
)

var stateNames = enum.Names[State]{"", "pending", "ready", "unavailable", "failed", "deleting"}

// String returns the name in lower case.
func (s State) String() string { return stateNames.String(s) }

// MarshalText implements [encoding.TextMarshaler].
func (s State) MarshalText() ([]byte, error) { return stateNames.Marshal(s) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *State) UnmarshalText(text []byte) error { return stateNames.Unmarshal(s, text) }

// Origin says how a volume came into the store.
type Origin uint8

// The origins.
const (
	Created    Origin = iota + 1 // made by its plugin, at the store's request
	Registered                   // existed already
)

var originNames = enum.Names[Origin]{"", "created", "registered"}

// String returns the name in lower case.
func (o Origin) String() string { return originNames.String(o) }

// MarshalText implements [encoding.TextMarshaler].
func (o Origin) MarshalText() ([]byte, error) { return originNames.Marshal(o) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Origin) UnmarshalText(text []byte) error { return originNames.Unmarshal(o, text) }
