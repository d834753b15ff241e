package fingerprint

import "github.com/berth/berth/internal/enum"

// Status is your program's word on a node. No fingerprint changes it.
type Status uint8

// The statuses. A node starts Ready.
const (
	Ready    Status = iota + 1 // takes new claims and volumes
	Draining                   // takes nothing new; what is there goes on
	Down                       // also, its host volumes are unavailable and its controllers unhealthy
)

var statusNames = enum.Names[Status]{"", "ready", "draining", "down"}

// String returns the name in lower case.
func (s Status) String() string { return statusNames.String(s) }

// MarshalText implements [encoding.TextMarshaler].
func (s Status) MarshalText() ([]byte, error) { return statusNames.Marshal(s) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Status) UnmarshalText(text []byte) error { return statusNames.Unmarshal(s, text) }
