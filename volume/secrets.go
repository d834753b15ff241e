package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const redacted = "[redacted]"

// Secrets holds a CSI volume's credentials. It is immutable, and prints as redacted under fmt,
// log/slog and encoding/json. Only [Secrets.Reveal] and the encodings of commands, steps and
// snapshots give up its contents.
type Secrets struct{ sealed[map[string]string] }

// NewSecrets seals a copy of values.
func NewSecrets(values map[string]string) Secrets {
	if len(values) == 0 {
		return Secrets{}
	}
	return Secrets{seal(maps.Clone(values))}
}

// Reveal returns a copy of the contents.
func (s Secrets) Reveal() map[string]string { return maps.Clone(s.open()) }

// Equal reports whether both have the same contents.
func (s Secrets) Equal(other Secrets) bool { return maps.Equal(s.open(), other.open()) }

// MountFlags holds a CSI volume's mount flags, which may include passwords. It is immutable, and
// redacted as [Secrets] is.
type MountFlags struct{ sealed[[]string] }

// NewMountFlags seals a copy of flags.
func NewMountFlags(flags ...string) MountFlags {
	if len(flags) == 0 {
		return MountFlags{}
	}
	return MountFlags{seal(slices.Clone(flags))}
}

// Reveal returns a copy of the contents.
func (f MountFlags) Reveal() []string { return slices.Clone(f.open()) }

// Equal reports whether both have the same contents.
func (f MountFlags) Equal(other MountFlags) bool { return slices.Equal(f.open(), other.open()) }

// sealed keeps its value behind two pointers. Where fmt skips methods, as it does in an unexported
// field or under a wrong verb, it follows one pointer at most.
type sealed[T map[string]string | []string] struct{ value **T }

func seal[T map[string]string | []string](value T) sealed[T] {
	inner := &value
	return sealed[T]{&inner}
}

func (s sealed[T]) open() T {
	if s.value == nil {
		return nil
	}
	return **s.value
}

// IsZero reports whether there are no contents.
func (s sealed[T]) IsZero() bool { return s.value == nil }

// Format prints "[redacted]" under every verb.
func (sealed[T]) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalJSON writes "[redacted]", or null if there are no contents.
func (s sealed[T]) MarshalJSON() ([]byte, error) {
	if s.IsZero() {
		return []byte("null"), nil
	}
	return json.Marshal(redacted)
}

// UnmarshalJSON reads the contents in the clear. It refuses "[redacted]", so that a round trip
// through JSON cannot quietly erase them.
func (s *sealed[T]) UnmarshalJSON(data []byte) error {
	var value T
	if json.Unmarshal(data, &value) != nil {
		return errors.New("secrets must be an object of strings and mount flags a list of strings; redacted ones cannot be read back")
	}
	*s = sealed[T]{}
	if len(value) > 0 {
		*s = seal(value)
	}
	return nil
}
