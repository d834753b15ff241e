package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/berth/berth/internal/check"
)

const redacted = "[redacted]"

// lost stands for contents that were redacted and then read back: it is the key of such a secret, and
// the text of such a flag. It is part of the contents, so it outlasts every copy, merge and encoding.
// No release accepts a NUL in either place, so it can never be stored.
const lost = "\x00" + redacted

const lostProblem = "were redacted when they were written as JSON: give them again, and store such a value with statestore.EncodeValue"

// Secrets holds a CSI volume's credentials. It is immutable, and prints as redacted under fmt,
// log/slog and encoding/json; encoding/gob refuses one that has contents. Only [Secrets.Reveal] and
// the encodings of package statestore give up its contents. To store a spec, request or alloc, use
// statestore.EncodeValue.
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

// Redacted reports whether s was read from JSON that had "[redacted]" in place of its contents. Such
// a value is not zero, reveals only a placeholder, and is refused by validation and by every command.
func (s Secrets) Redacted() bool {
	_, found := s.open()[lost]
	return found
}

// UnmarshalJSON reads an object of strings in the clear, or "[redacted]" as [Secrets.Redacted] describes.
func (s *Secrets) UnmarshalJSON(data []byte) error {
	return s.read(data, map[string]string{lost: redacted}, "secrets must be an object of strings")
}

// Validate refuses secrets that are oversized, or that have been redacted on their way.
func (s Secrets) Validate() error {
	var bad FieldErrors
	bad.Add("", s.problem())
	return bad.Err()
}

// problem names no key, since a secret may have been typed in the place of one.
func (s Secrets) problem() string {
	if s.Redacted() {
		return lostProblem
	}
	return check.SecretMap(s.open())
}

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

// Redacted is as [Secrets.Redacted].
func (f MountFlags) Redacted() bool { return slices.Contains(f.open(), lost) }

// UnmarshalJSON reads a list of strings in the clear, or "[redacted]" as [Secrets.Redacted] describes.
func (f *MountFlags) UnmarshalJSON(data []byte) error {
	return f.read(data, []string{lost}, "mount flags must be a list of strings")
}

func (f MountFlags) validate() error {
	if f.Redacted() {
		return FieldErrors{{Problem: lostProblem}}.Err()
	}
	return validateEach(f.open(), func(flag string) error {
		var bad FieldErrors
		bad.Add("", check.Text(flag))
		return bad.Err()
	})
}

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

// read never passes on the decoder's message, which can quote the contents.
func (s *sealed[T]) read(data []byte, placeholder T, malformed string) error {
	var text string
	if json.Unmarshal(data, &text) == nil && text == redacted {
		*s = seal(placeholder)
		return nil
	}
	var value T
	if json.Unmarshal(data, &value) != nil {
		return errors.New(malformed)
	}
	*s = sealed[T]{}
	if len(value) > 0 {
		*s = seal(value)
	}
	return nil
}

var errGob = errors.New("gob does not carry secrets or mount flags: " +
	"keep them with statestore.EncodeValue, or leave them out with Spec.WithoutSecrets")

// GobEncode fails if there are contents. Gob serves both for storage and for replies to clients, so
// it could neither drop them nor write them safely.
func (s sealed[T]) GobEncode() ([]byte, error) {
	if !s.IsZero() {
		return nil, errGob
	}
	return nil, nil
}

// GobDecode reads the empty value that GobEncode writes.
func (s *sealed[T]) GobDecode(data []byte) error {
	if len(data) > 0 {
		return errGob
	}
	*s = sealed[T]{}
	return nil
}
