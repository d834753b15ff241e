package volume

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/check"
)

// Segments is a place in a CSI plugin's topology, such as {"zone": "a", "rack": "7"}.
// Keys ignore letter case; values do not.
type Segments map[string]string

// Contains reports whether s has every segment of part.
func (s Segments) Contains(part Segments) bool {
	lookup := segmentLookup{segments: s}
	return lookup.contains(part)
}

// segmentLookup finds keys whatever their letter case.
type segmentLookup struct {
	segments Segments
	folded   Segments // made at the first key that is spelt otherwise, unless there are few
}

// fewSegments is how many keys are quicker to go through than to put in a map.
const fewSegments = 8

func (l *segmentLookup) contains(part Segments) bool {
	for key, want := range part {
		if !l.has(key, want) {
			return false
		}
	}
	return true
}

func (l *segmentLookup) has(key, want string) bool {
	if value, ok := l.segments[key]; ok {
		return value == want
	}
	if len(l.segments) <= fewSegments {
		for other, value := range l.segments {
			if value == want && check.Fold(other) == check.Fold(key) {
				return true
			}
		}
		return false
	}
	if l.folded == nil {
		l.folded = make(Segments, len(l.segments))
		for other, value := range l.segments {
			l.folded[check.Fold(other)] = value
		}
	}
	value, ok := l.folded[check.Fold(key)]
	return ok && value == want
}

// Validate refuses oversized segments, and keys that differ only in letter case.
func (s Segments) Validate() error {
	var bad FieldErrors
	bad.Add("", check.Map(s))
	if len(bad) == 0 && len(s) > 1 {
		folded := make(map[string]bool, len(s))
		for key := range s {
			folded[check.Fold(key)] = true
		}
		bad.Add("", check.If(len(folded) < len(s), "has keys that differ only in letter case"))
	}
	return bad.Err()
}

// Topology lists the places from which a CSI volume can be reached. Empty means everywhere.
type Topology []Segments

// Reaches reports whether a node with the given segments lies inside t.
func (t Topology) Reaches(node Segments) bool {
	lookup := segmentLookup{segments: node}
	return len(t) == 0 || slices.ContainsFunc(t, lookup.contains)
}

// Clone returns a deep copy, which is nil if t is empty.
func (t Topology) Clone() Topology {
	if len(t) == 0 {
		return nil
	}
	clone := make(Topology, len(t))
	for i, entry := range t {
		clone[i] = check.CloneMap(entry)
	}
	return clone
}

// Equal reports whether both list the same entries in the same order.
func (t Topology) Equal(other Topology) bool { return slices.EqualFunc(t, other, maps.Equal) }

// String returns a form such as "rack=7,zone=a or zone=b".
func (t Topology) String() string {
	entries := make([]string, len(t))
	for i, entry := range t {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(entry)) {
			pairs = append(pairs, key+"="+entry[key])
		}
		entries[i] = cmp.Or(strings.Join(pairs, ","), "anywhere")
	}
	return strings.Join(entries, " or ")
}

// Validate reports every bad entry.
func (t Topology) Validate() error {
	return validateEach(t, Segments.Validate)
}

func validateEach[T any](list []T, validate func(T) error) error {
	var bad FieldErrors
	bad.Add("", check.Count(len(list), check.MaxEntries))
	if len(bad) > 0 {
		return bad.Err()
	}
	for i, item := range list {
		if err := validate(item); err != nil {
			bad.Nest(fmt.Sprintf("[%d]", i), err)
		}
	}
	return bad.Err()
}
