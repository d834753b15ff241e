package volume

import (
	"cmp"

	"github.com/berth/berth/internal/enum"
)

// Reason says why something was refused. It is an error, so errors.Is(err, volume.InUse) works on
// any refusal. The zero value means that nothing was refused. It is not a nil error, so return [Reason.Err].
type Reason uint8

// The reasons. docs/embedding.md says what to do about each.
const (
	Invalid               Reason = iota + 1 // the input is malformed, or the change is never allowed
	NodeUnknown                             // the store has no fingerprint of the node
	NodeNotReady                            // the node is draining, down or fenced
	Exists                                  // the volume's key, ID or external ID is taken
	NameTaken                               // the node has another host volume of that name
	NotFound                                // no such volume
	WrongPool                               // the node is outside the spec's pool
	ConstraintFailed                        // the node fails one of the spec's constraints
	PluginMissing                           // the node does not report the plugin
	PluginUnhealthy                         // the node's CSI plugin is unhealthy
	NoCapacity                              // too few free bytes, or a maximum below the real size
	NoNode                                  // no node can take the new volume
	InUse                                   // a claim is in the way
	Pinned                                  // a sticky pin is in the way
	Unsupported                             // the plugin cannot do it
	VolumeMissing                           // the request finds no volume
	VolumeNotReady                          // the volume is not in a state that allows it
	NoCapability                            // the volume or plugin does not offer the mode
	ReadOnly                                // the static volume is read-only and the request is not
	ControllerUnavailable                   // the plugin needs a controller and has none that will do
	OutsideTopology                         // the node cannot reach the CSI volume
	AttachLimit                             // the node has no slot for another volume of the plugin
	AllocExists                             // the alloc already has other claims
	Stale                                   // the token, epoch or staged batch is out of date
	PolicyDenied                            // your program's policy hook forbade it
	Paused                                  // the volume takes no new claim, or the plugin is cordoned
	OverQuota                               // the namespace would be past its quota
)

var reasonNames = enum.Names[Reason]{
	"", "invalid", "node-unknown", "node-not-ready", "exists", "name-taken", "not-found", "pool", "constraint",
	"plugin-missing", "plugin-unhealthy", "capacity", "no-node", "in-use", "pinned", "unsupported",
	"volume-missing", "volume-not-ready", "capability", "read-only", "controller-unavailable", "topology",
	"attach-limit", "alloc-exists", "stale", "policy", "paused", "quota",
}

// Err returns nil for the zero reason, and any other as an error.
func (r Reason) Err() error {
	if r == 0 {
		return nil
	}
	return r
}

// Error returns the same text as String. The zero reason has none, and says "no reason".
func (r Reason) Error() string { return cmp.Or(r.String(), "no reason") }

// String returns the stable spelling, such as "in-use".
func (r Reason) String() string { return reasonNames.String(r) }

// MarshalText implements [encoding.TextMarshaler].
func (r Reason) MarshalText() ([]byte, error) { return reasonNames.Marshal(r) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Reason) UnmarshalText(text []byte) error { return reasonNames.Unmarshal(r, text) }
