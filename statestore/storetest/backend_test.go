package storetest

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
)

func onEachBackend(t *testing.T, run func(*testing.T, statestore.Backend)) {
	t.Run("memdb", func(t *testing.T) { run(t, statestore.MemDB()) })
	t.Run("tree", func(t *testing.T) { run(t, statestore.Tree()) })
}

func TestCheckBackendPassesSoundBackends(t *testing.T) {
	onEachBackend(t, func(t *testing.T, empty statestore.Backend) { must.NoError(t, CheckBackend(empty)) })
	must.NoError(t, CheckBackend(mapBackend{}))
}

// flaw is a mistake that a mapBackend makes. The zero value is none.
type flaw string

const (
	writesInPlace     flaw = "writes in place"
	getsByPrefix      flaw = "gets by prefix"
	scansByPrefix     flaw = "scans by prefix"
	skipsFirstKey     flaw = "scans from after the key"
	sortsAsText       flaw = "sorts without regard to case"
	scansPastStop     flaw = "scans on when told to stop"
	scansOnce         flaw = "has scans that work once"
	scansOnePage      flaw = "scans one page"
	ignoresDeletes    flaw = "ignores deletes"
	failsAbsentDelete flaw = "fails to delete an absent key"
	keepsFirstWrite   flaw = "never overwrites"
	reordersChanges   flaw = "makes changes backwards"
	keepsTheSlice     flaw = "keeps the slice"
	cutsLongKeys      flaw = "cuts long keys"
	returnsNil        flaw = "returns no version"
)

// mapBackend copies a map for each version.
type mapBackend struct {
	flaw flaw
	rows map[string]*statestore.Change
}

func (m mapBackend) Get(key string) (statestore.Row, bool) {
	if m.flaw == getsByPrefix {
		for other, row := range m.Scan(key) {
			return row, strings.HasPrefix(other, key)
		}
	}
	if change := m.rows[key]; change != nil {
		return change.Row, true
	}
	return statestore.Row{}, false
}

func (m mapBackend) Scan(from string) iter.Seq2[string, statestore.Row] {
	keys := where(slices.Collect(maps.Keys(m.rows)), func(key string) bool {
		return key >= from && (m.flaw != scansByPrefix || strings.HasPrefix(key, from)) && (m.flaw != skipsFirstKey || key != from)
	})
	switch slices.Sort(keys); m.flaw {
	case sortsAsText:
		slices.SortStableFunc(keys, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	case scansOnePage:
		keys = keys[:min(len(keys), 1000)]
	}
	return func(yield func(string, statestore.Row) bool) {
		for _, key := range keys {
			if m.flaw == scansOnce {
				keys = keys[1:]
			}
			if !yield(key, m.rows[key].Row) && m.flaw != scansPastStop {
				return
			}
		}
	}
}

func (m mapBackend) With(changes []statestore.Change) (statestore.Backend, error) {
	if m.flaw != writesInPlace {
		m.rows = maps.Clone(m.rows)
	}
	if m.flaw != keepsTheSlice {
		changes = slices.Clone(changes)
	}
	switch m.flaw {
	case reordersChanges:
		slices.Reverse(changes)
	case returnsNil:
		return nil, nil
	}
	for i, change := range changes {
		if m.flaw == cutsLongKeys {
			change.Key = change.Key[:min(len(change.Key), 255)]
		}
		switch present := m.rows[change.Key] != nil; {
		case change.Delete && !present && m.flaw == failsAbsentDelete:
			return nil, errors.New("not found")
		case change.Delete && m.flaw != ignoresDeletes:
			delete(m.rows, change.Key)
		case !change.Delete && (!present || m.flaw != keepsFirstWrite):
			put(&m.rows, change.Key, &changes[i])
		}
	}
	return m, nil
}

func TestCheckBackendRejectsBrokenBackends(t *testing.T) {
	for mistake, want := range map[flaw]string{
		writesInPlace:     "the version before has changed",
		getsByPrefix:      "says true, want false",
		scansByPrefix:     "a Scan from",
		skipsFirstKey:     "a Scan from",
		sortsAsText:       "a Scan from",
		scansPastStop:     "panic",
		scansOnce:         "a Scan from",
		scansOnePage:      "with many rows: a Scan from",
		ignoresDeletes:    "says true, want false",
		failsAbsentDelete: "With fails: not found",
		keepsFirstWrite:   "another row",
		reordersChanges:   "a Get of",
		keepsTheSlice:     "another row",
		cutsLongKeys:      "says false, want true",
		returnsNil:        "panic",
	} {
		t.Run(string(mistake), func(t *testing.T) {
			err := CheckBackend(mapBackend{flaw: mistake})
			t.Log(err)
			must.ErrorContains(t, err, want)
		})
	}
}

func TestCheckBackendNeedsAnEmptyBackend(t *testing.T) {
	must.ErrorContains(t, CheckBackend(nil), "nil")
	full, err := statestore.MemDB().With([]statestore.Change{{Key: "left over"}})
	must.NoError(t, err)
	must.ErrorContains(t, CheckBackend(full), "with no rows")
}
