package storetest

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// encodedRows is a state as a host keeps it: each row's bytes, by key.
type encodedRows map[string]string

func encodeRow(t must.T, row statestore.Row) string {
	data, err := row.MarshalBinary()
	must.NoError(t, err)
	return string(data)
}

func encodeRows(t must.T, view *statestore.View) encodedRows {
	rows := encodedRows{}
	for row := range view.Rows() {
		rows[row.Key()] = encodeRow(t, row)
	}
	return rows
}

func (r encodedRows) apply(t must.T, change statestore.Change) {
	if change.Delete {
		delete(r, change.Key)
		return
	}
	must.EqOp(t, change.Key, change.Row.Key())
	r[change.Key] = encodeRow(t, change.Row)
}

// open gives the rows in a drawn order, and wipes each one's bytes once they are decoded.
func (r encodedRows) open(t *rapid.T, log statestore.Log) *statestore.Store {
	keys := rapid.Permutation(slices.Sorted(maps.Keys(r))).Draw(t, "order")
	store, err := statestore.Open(statestore.Config{Backend: drawBackend(t), Log: log, Rows: func(yield func(statestore.Row, error) bool) {
		for _, key := range keys {
			data := []byte(r[key])
			row, err := statestore.DecodeRow(data)
			clear(data)
			if !yield(row, err) {
				return
			}
		}
	}})
	must.NoError(t, err)
	return store
}

func drawBackend(t *rapid.T) statestore.Backend {
	return oneOf(t, statestore.MemDB(), statestore.Tree())
}

// drawBatches cuts a history into batches.
func drawBatches(t *rapid.T) (batches [][]statestore.Command) {
	for rest := Commands().Draw(t, "history"); len(rest) > 0; {
		size := min(oneOf(t, 1, 1, 1, 2, 3), len(rest))
		batches = append(batches, rest[:size])
		rest = rest[size:]
	}
	return batches
}

// sameState checks that two views save the same bytes, and answer every query alike.
func sameState(t *rapid.T, want, got *statestore.View) {
	t.Helper()
	identical(t, "the snapshots", save(t, want), save(t, got))
	probes := drawProbes(t, want)
	sameAnswers(t, answers(want, probes...), answers(got, probes...))
	must.NoError(t, CheckInvariants(got))
}

// FeedingLog gives a follower each entry by way of its encoding, and tells what came of it. It is
// exported for the tests outside this package.
func FeedingLog(follower *statestore.Store, tell func(statestore.Result)) statestore.Log {
	return statestore.LogFunc(func(_ context.Context, entries []statestore.Entry) error {
		for _, entry := range entries {
			data, err := entry.MarshalBinary()
			if err != nil {
				return err
			}
			decoded, err := statestore.DecodeEntry(data)
			if err != nil {
				return err
			}
			clear(data)
			result, err := follower.Follower().Apply(decoded)
			if err != nil {
				return err
			}
			tell(result)
		}
		return nil
	})
}

// mustBeDecided fails for any error but a refusal.
func mustBeDecided(t must.T, err error) {
	t.Helper()
	must.True(t, err == nil || volume.ReasonOf(err) != 0, must.Sprint(err))
}

func TestAFollowerFedOnlyEntriesIsAsItsLeader(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		follower := statestore.NewOn(empty)
		var followed statestore.Result
		leader := encodedRows{}.open(t, FeedingLog(follower, func(result statestore.Result) { followed = result }))
		var backup []byte
		for _, batch := range drawBatches(t) {
			followed = statestore.Result{Index: follower.View().Index()}
			result, err := leader.Apply(batch...)
			mustBeDecided(t, err)
			identical(t, "the results", result, followed)
			if chance(t, 5) {
				backup = save(t, leader.View())
			}
			if backup != nil && chance(t, 2) {
				must.NoError(t, leader.Restore(bytes.NewReader(backup)))
			}
			sameState(t, leader.View(), follower.View())
		}
	})
}

func TestAFollowerThatTakesOverDecidesAsItsLeaderWould(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		steady := statestore.NewOn(empty)
		replicas := []*statestore.Store{statestore.NewOn(empty), statestore.NewOn(drawBackend(t))}
		for _, batch := range drawBatches(t) {
			want, wantErr := steady.Apply(batch...)
			leader := below(t, 2)
			staged, err := replicas[leader].Stage(batch...)
			identical(t, "the errors", wantErr, err)
			if err != nil {
				continue
			}
			result, err := staged.CommitTo(t.Context(), FeedingLog(replicas[1-leader], func(followed statestore.Result) {
				identical(t, "the follower's results", want, followed)
			}))
			must.NoError(t, err)
			identical(t, "the results", want, result)
		}
		for _, replica := range replicas {
			sameState(t, steady.View(), replica.View())
		}
	})
}

func TestAStoreOpenedFromItsRowsGoesOnAsIfItHadNeverStopped(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		kept := encodedRows{}
		keep := statestore.LogFunc(func(_ context.Context, entries []statestore.Entry) error {
			for _, entry := range entries {
				for _, change := range entry.Changes() {
					kept.apply(t, change)
				}
			}
			return nil
		})
		discard := statestore.LogFunc(func(context.Context, []statestore.Entry) error { return nil })
		steady, err := statestore.Open(statestore.Config{Backend: empty, Log: discard})
		must.NoError(t, err)
		restarting := kept.open(t, keep)
		for _, batch := range drawBatches(t) {
			want, wantErr := steady.Apply(batch...)
			result, err := restarting.Apply(batch...)
			identical(t, "the results", want, result)
			identical(t, "the errors", wantErr, err)
			if chance(t, 20) {
				restarting = kept.open(t, keep)
				sameState(t, steady.View(), restarting.View())
			}
		}
		identical(t, "the rows", encodeRows(t, steady.View()), kept)
	})
}

func TestAnEntryListsItsChangesByKeyWithTheCountersFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := statestore.New()
		for _, batch := range drawBatches(t) {
			staged, err := store.Stage(batch...)
			if err != nil {
				continue
			}
			changes := staged.Entry().Changes()
			must.EqOp(t, statestore.CountersRow, changes[0].Row.Kind())
			for i := 1; i < len(changes); i++ {
				must.Less(t, changes[i].Key, changes[i-1].Key)
			}
			_, err = staged.Commit()
			must.NoError(t, err)
		}
	})
}

// checkDiff applies a diff to the rows of one view, and must get those of the other.
func checkDiff(t *rapid.T, from, to *statestore.View) {
	rows := encodeRows(t, from)
	differences := statestore.Diff(from, to)
	must.True(t, slices.IsSortedFunc(differences, func(a, b statestore.Difference) int { return strings.Compare(a.Key, b.Key) }))
	for _, d := range differences {
		before, existed := rows[d.Key]
		must.EqOp(t, existed, d.Before != statestore.Row{})
		if existed {
			must.EqOp(t, before, encodeRow(t, d.Before))
		}
		must.NotEqOp(t, 0, d.Kind)
		must.True(t, d.Kind == d.Before.Kind() || d.Kind == d.After.Kind())
		rows.apply(t, d.Change())
		must.NotEqOp(t, before, rows[d.Key], must.Sprintf("the row %q does not differ", d.Key))
	}
	identical(t, "the rows", encodeRows(t, to), rows)
}

func TestADiffAppliedToOneViewGivesTheOther(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		store := statestore.NewOn(empty)
		views := []*statestore.View{store.View()}
		for _, batch := range drawBatches(t) {
			_, err := store.Apply(batch...)
			mustBeDecided(t, err)
			if chance(t, 3) {
				must.NoError(t, store.Restore(bytes.NewReader(save(t, pick(t, views)))))
			}
			checkDiff(t, views[len(views)-1], store.View())
			views = append(views, store.View())
			checkDiff(t, pick(t, views), pick(t, views))
		}
		unrelated := statestore.NewOn(drawBackend(t))
		applyEach(unrelated, Cluster().Draw(t, "another store"))
		checkDiff(t, store.View(), unrelated.View())
		checkDiff(t, unrelated.View(), store.View())
		must.SliceEmpty(t, statestore.Diff(store.View(), encodeRows(t, store.View()).open(t, nil).View()))
	})
}
