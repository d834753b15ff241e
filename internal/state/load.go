package state

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/volume"
)

// Open returns the state whose rows a backend has.
func Open(backend Backend) (*State, error) {
	var rows []Change
	for key, row := range backend.Scan("") {
		rows = append(rows, Change{key, row})
	}
	s, err := fromRows(rows)
	if err != nil {
		return nil, refuseRows(err)
	}
	s.backend = backend
	return s, nil
}

// OpenRows returns the state that has these rows, in any order. They replace any that the backend has.
func OpenRows(rows []Row, backend Backend) (*State, error) {
	var interner topologyInterner
	changes := make([]Change, len(rows))
	for i, row := range rows {
		if row == nil {
			return nil, refuseRows(errors.New("one is the zero Row"))
		}
		if shared, isVolume := row.(*VolumeRow); isVolume {
			own := *shared // others may be reading the caller's
			own.Spec.Topology = slices.Clone(own.Spec.Topology)
			row = &own
			interner.internRow(row)
		}
		changes[i] = Change{row.Key(), row}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Key, b.Key) })
	s, err := fromRows(changes)
	if err != nil {
		return nil, refuseRows(err)
	}
	s.backend, err = replaceAll(backend, changes)
	return s, err
}

func refuseRows(cause error) error {
	return &volume.Refusal{Reason: volume.Invalid, Detail: "the rows are corrupt: " + cause.Error()}
}

// replaceAll returns a version of the backend that has only the given rows, which are in the order of their keys.
func replaceAll(backend Backend, rows []Change) (Backend, error) {
	var changes []Change
	for key := range backend.Scan("") {
		for len(rows) > 0 && rows[0].Key < key {
			changes = append(changes, rows[0])
			rows = rows[1:]
		}
		if len(rows) == 0 || rows[0].Key != key {
			changes = append(changes, Change{Key: key})
		}
	}
	if len(changes) > 0 {
		rows = append(changes, rows...)
	}
	return backend.With(rows)
}

// fromRows derives the index from rows in the order of their keys. The state has no backend yet.
func fromRows(rows []Change) (*State, error) {
	if len(rows) > 0 && rows[0].Key != CountersKey {
		return nil, errors.New("the counters are missing")
	}
	d := new(State).Draft(0, nil)
	if err := d.loadAfresh(rows); err != nil {
		return nil, err
	}
	return d.Finish(), nil
}

// load indexes changes that are in the order of their keys, and runs no rule. It refuses rows whose
// structure the transitions could not work on, and holders that conflict.
//
// All the old rows go before any new one comes, since one row may take what another gives up.
func (d *Draft) load(changes []Change, stored func(key string) Row) error {
	wanted := d.counters.Rows
	var withdrawn []Row
	for i, change := range slices.Backward(changes) {
		if err := requireInPlace(changes, i); err != nil {
			return err
		}
		old := stored(change.Key)
		if old == nil && change.Row == nil {
			return fmt.Errorf("row %.80q is missing", change.Key)
		}
		if change.Key != CountersKey {
			wanted += int(OneIf(change.Row != nil) - OneIf(old != nil))
		}
		if old != nil {
			old.withdraw(d, change.Row)
			withdrawn = append(withdrawn, old)
		}
	}
	if err := cmp.Or(d.insertAll(changes), d.requireRows(wanted)); err != nil {
		return err
	}
	for _, change := range changes {
		withdrawn = append(withdrawn, change.Row)
	}
	return d.checkLinks(slices.Values(withdrawn))
}

// loadAfresh is load into an empty draft. The nodes come last, so that all that is on each is indexed once.
func (d *Draft) loadAfresh(rows []Change) error {
	for i, row := range rows {
		if err := cmp.Or(requireInPlace(rows, i), require(row.Row != nil, "a row is missing")); err != nil {
			return err
		}
	}
	firstOf := func(kind Kind) int {
		at, _ := slices.BinarySearchFunc(rows, kind, func(row Change, kind Kind) int { return cmp.Compare(row.Row.Kind(), kind) })
		return at
	}
	nodes, volumes, dependents := firstOf(NodeKind), firstOf(VolumeKind), firstOf(AllocKind)
	d.afresh = true
	for _, part := range [][]Change{rows[:nodes], rows[volumes:], rows[nodes:volumes]} {
		if err := d.insertAll(part); err != nil {
			return err
		}
	}
	d.afresh = false
	d.fillBuckets(rows[volumes:firstOf(VolumeKind+1)])
	d.columns.fillIndexOf()
	if err := d.requireRows(max(len(rows)-1, 0)); err != nil {
		return err
	}
	// Whatever depends on a volume has checked that as it came.
	return d.checkLinks(func(yield func(Row) bool) {
		for _, row := range rows[dependents:] {
			if !yield(row.Row) {
				return
			}
		}
	})
}

func requireInPlace(changes []Change, i int) error {
	change := changes[i]
	if i > 0 && change.Key <= changes[i-1].Key || change.Row != nil && change.Key != change.Row.Key() {
		return fmt.Errorf("row %.80q is out of place", change.Key)
	}
	return nil
}

func (d *Draft) insertAll(changes []Change) error {
	for _, change := range changes {
		if change.Row == nil {
			continue
		}
		if err := change.Row.check(&d.State); err != nil {
			return rowError(change.Row, err)
		}
		change.Row.insert(d)
	}
	return nil
}

func (s *State) requireRows(present int) error {
	if s.counters.Rows != present {
		return fmt.Errorf("there are %d rows, and the counters say %d", present, s.counters.Rows)
	}
	return nil
}

func (s *State) checkLinks(rows iter.Seq[Row]) error {
	for row := range rows {
		if dependedOn, ok := row.(linked); ok {
			if err := dependedOn.checkLinks(s); err != nil {
				return rowError(row, err)
			}
		}
	}
	return nil
}

func rowError(row Row, err error) error {
	return fmt.Errorf("%s %.80q: %w", row.Kind(), row.Key()[1:], err)
}

func require(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

// requireKeyParts refuses what would let two rows have one key, or a key hold a NUL.
func requireKeyParts(parts ...string) error {
	for _, part := range parts {
		if part == "" || strings.ContainsAny(part, "\x00"+separator) {
			return errors.New("a part of its key is empty, or holds a control character")
		}
	}
	return nil
}
