package state

import (
	"errors"
	"fmt"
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

// replaceAll returns a version of the backend that has only the given rows.
func replaceAll(backend Backend, rows []Change) (Backend, error) {
	var deletions []Change
	for key := range backend.Scan("") {
		deletions = append(deletions, Change{Key: key})
	}
	if len(deletions) > 0 {
		rows = append(deletions, rows...)
	}
	return backend.With(rows)
}

// fromRows derives the index from rows in the order of their keys. The state has no backend yet.
func fromRows(rows []Change) (*State, error) {
	if len(rows) > 0 && rows[0].Key != CountersKey {
		return nil, errors.New("the counters are missing")
	}
	d := new(State).Draft(0, nil)
	if err := d.load(rows, func(string) Row { return nil }); err != nil {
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
		if i > 0 && change.Key <= changes[i-1].Key || change.Row != nil && change.Key != change.Row.Key() {
			return fmt.Errorf("row %.80q is out of place", change.Key)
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
	for _, change := range changes {
		if change.Row == nil {
			continue
		}
		if err := change.Row.check(&d.State); err != nil {
			return rowError(change.Row, err)
		}
		change.Row.insert(d)
	}
	if d.counters.Rows != wanted {
		return fmt.Errorf("there are %d rows, and the counters say %d", wanted, d.counters.Rows)
	}
	return d.checkLinks(changes, withdrawn)
}

func (s *State) checkLinks(changes []Change, rows []Row) error {
	for _, change := range changes {
		rows = append(rows, change.Row)
	}
	for _, row := range rows {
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
