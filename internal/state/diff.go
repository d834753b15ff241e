package state

import (
	"cmp"
	"slices"
	"strings"
)

// Difference is one row that has replaced another. Either may be nil.
type Difference struct {
	Key           string
	Before, After Row
}

func byKey(a, b Difference) int { return strings.Compare(a.Key, b.Key) }

// Diff returns the rows that differ, in the order of their keys. It skips what the two indexes share.
func Diff(before, after *State) []Difference {
	var found differences
	for _, kind := range kindTable[CountersKind:] {
		kind.diff(before, after, &found)
	}
	slices.SortFunc(found, byKey)
	return found
}

type differences []Difference

// add notes two rows with one key, unless they say the same.
func (found *differences) add(before, after Row) {
	if !sameRow(before, after) {
		*found = append(*found, Difference{cmp.Or(after, before).Key(), before, after})
	}
}

// diffRows returns a visitor for the Diff of a collection of rows.
func diffRows[K, T any, P interface {
	*T
	Row
}](found *differences) func(K, *P, *P) {
	return func(_ K, before, after *P) { found.add(rowOrNil(orZero(before)), rowOrNil(orZero(after))) }
}
