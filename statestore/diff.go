package statestore

import "github.com/berth/berth/internal/state"

// Difference is one row that differs between two views. Before is zero if the row is new, and After
// if it has gone.
type Difference struct {
	Key           string
	Kind          RowKind
	Before, After Row
}

// Diff returns the rows that differ between two views, in the order of their keys.
//
// Between views of one store its cost follows the rows that were written in between, not the size of
// the store. With [Store.WaitNext] it is a watch that buffers nothing, and that skips what came and
// went between two looks. A program that must see every commit reads its [Log] instead.
func Diff(before, after *View) []Difference {
	found := state.Diff(before.state(), after.state())
	differences := make([]Difference, len(found))
	for i, d := range found {
		differences[i] = Difference{Key: d.Key, Before: Row{d.Before}, After: Row{d.After}}
		differences[i].Kind = max(differences[i].Before.Kind(), differences[i].After.Kind())
	}
	return differences
}

// Change returns the change that turns Before into After.
func (d Difference) Change() Change {
	return Change{Key: d.Key, Row: d.After, Delete: d.After == Row{}}
}
