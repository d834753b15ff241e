// Package enum gives small integer enumerations their text form.
package enum

import (
	"fmt"
	"slices"
	"strings"
)

// Names spells the values of T. The value is the position; "" spells an unset zero value.
type Names[T ~uint8] []string

// Known reports whether v has a name.
func (n Names[T]) Known(v T) bool { return int(v) < len(n) && n[v] != "" }

// String returns the name of v.
func (n Names[T]) String(v T) string {
	if int(v) < len(n) {
		return n[v]
	}
	return fmt.Sprintf("unknown(%d)", uint8(v))
}

// Marshal implements [encoding.TextMarshaler] for v.
func (n Names[T]) Marshal(v T) ([]byte, error) { return []byte(n.String(v)), nil }

// Unmarshal implements [encoding.TextUnmarshaler] for v.
func (n Names[T]) Unmarshal(v *T, text []byte) error {
	i := slices.Index(n, string(text))
	if i < 0 {
		return fmt.Errorf("%.64q is not one of %s", text, n.list())
	}
	*v = T(i)
	return nil
}

// Problem says what is wrong with v, or "" if it is known.
func (n Names[T]) Problem(v T) string {
	if n.Known(v) {
		return ""
	}
	return "must be one of " + n.list()
}

func (n Names[T]) list() string {
	return strings.TrimPrefix(strings.Join(n, ", "), ", ")
}
