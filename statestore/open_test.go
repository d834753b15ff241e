package statestore_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func open(t testing.TB, config statestore.Config) *statestore.Store {
	store, err := statestore.Open(config)
	must.NoError(t, err)
	return store
}

func yieldRows(rows []statestore.Row) iter.Seq2[statestore.Row, error] {
	return func(yield func(statestore.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

func backendWith(t *testing.T, backend statestore.Backend, rows []statestore.Row) statestore.Backend {
	var changes []statestore.Change
	for _, row := range rows {
		changes = append(changes, statestore.Change{Key: row.Key(), Row: row})
	}
	used, err := backend.With(changes)
	must.NoError(t, err)
	return used
}

func TestAStoreOnAUsedBackendHonoursItsClaims(t *testing.T) {
	first := withDisk(t)
	first.Do(write("a", "n1"))
	for _, empty := range []statestore.Backend{statestore.MemDB(), statestore.Tree()} {
		second := fixture.NewStore(t)
		second.Store = statestore.NewOn(backendWith(t, empty, slices.Collect(first.View().Rows())))
		must.Eq(t, first.Snapshot(), second.Snapshot())
		second.Refuses(volume.InUse, write("b", "n2"))
	}
}

func TestTheHostsRowsTakeThePlaceOfTheBackends(t *testing.T) {
	used := backendWith(t, statestore.Tree(), slices.Collect(restoreGolden(t, "v2/snapshot").View().Rows()))
	for _, want := range []fixture.Store{withDisk(t), fixture.NewStore(t)} {
		opened := fixture.NewStore(t)
		opened.Store = open(t, statestore.Config{Backend: used, Rows: yieldRows(slices.Collect(want.View().Rows()))})
		must.Eq(t, want.Snapshot(), opened.Snapshot())
	}
}

func TestRowsThatAreNotThoseOfOneStateAreRefused(t *testing.T) {
	rows := slices.Collect(restoreGolden(t, "v2/snapshot").View().Rows())
	refuses := func(problem string, rows []statestore.Row) {
		t.Helper()
		_, err := statestore.Open(statestore.Config{Rows: yieldRows(rows)})
		must.ErrorIs(t, err, volume.Invalid, must.Sprint(problem))
	}
	refuses("with the zero row", append(slices.Clone(rows), statestore.Row{}))
	for i, row := range rows {
		fewer := slices.Delete(slices.Clone(rows), i, i+1)
		refuses("without "+row.Key(), fewer)
		refuses("with two of "+row.Key(), append(slices.Clone(rows), row))
		refuses("with another twice in place of "+row.Key(), append(slices.Clone(fewer), fewer[len(fewer)-1]))

		damaged := backendWith(t, statestore.Tree(), fewer)
		must.ErrorIs(t, errorOf(statestore.Open(statestore.Config{Backend: damaged})), volume.Invalid)
		must.Panic(t, func() { statestore.NewOn(damaged) })
	}
}

func TestAnErrorFromTheHostsRowsEndsTheOpening(t *testing.T) {
	_, err := statestore.Open(statestore.Config{Rows: func(yield func(statestore.Row, error) bool) {
		must.False(t, yield(statestore.Row{}, errTimedOut))
	}})
	must.ErrorIs(t, err, errTimedOut)
}
