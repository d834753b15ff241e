package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// CheckBackend tests an implementation of [statestore.Backend], given a version with no rows. It
// returns the first breach of the contract, a panic included, or nil. It is deterministic but for
// its concurrent part, which is best run under -race.
func CheckBackend(empty statestore.Backend) error {
	if empty == nil {
		return errors.New("the backend is nil")
	}
	root := version{backend: empty}
	rows, err := sampleRows()
	if err != nil {
		return err
	}
	for _, part := range []struct {
		name  string
		check func() error
	}{
		{"with no rows", root.check},
		{"after changes", func() error { return checkVersions(root, rows, 1, 300) }},
		{"with many rows", func() error { return checkLarge(root, rows) }},
		{"from many goroutines", func() error { return checkConcurrently(root, rows) }},
		{"under a store", func() error { return checkUnderStore(empty) }},
	} {
		if err := guarded(part.check); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

// guarded turns a panic in the code under test into an error.
func guarded(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v, at %s", value, panicSite())
		}
	}()
	return run()
}

// panicSite returns the file and line that panicked. It is for a deferred function to call.
func panicSite() string {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// awkwardKeys are prefixes of each other, differ only in letter case or in their last byte, and
// hold bytes that are not text. "0" is the key of the counters, which a backend may keep apart.
var awkwardKeys = []string{
	"a", "ab", "abc", "b", "A", "B", "a ", "a/b", "a\x01", "a\x01b", "a\xfe", "a\xff", "a\xffb", "é", "\x01", "\xff", "10", "9", "0", "0a",
	strings.Repeat("k", 2000) + "1", strings.Repeat("k", 2000) + "2",
}

// version is a backend, with the rows that it must have.
type version struct {
	backend statestore.Backend
	want    map[string]statestore.Row
}

// with returns the next version. It then overwrites the changes, as the store does.
func (v version) with(changes []statestore.Change) (version, error) {
	next := version{want: maps.Clone(v.want)}
	for _, change := range changes {
		if put(&next.want, change.Key, change.Row); change.Delete {
			delete(next.want, change.Key)
		}
	}
	lent := slices.Clone(changes)
	backend, err := v.backend.With(lent)
	if clear(lent); err != nil {
		return next, fmt.Errorf("a call of With fails: %w", err)
	}
	next.backend = backend
	return next, nil
}

func (v version) check() error {
	keys := slices.Sorted(maps.Keys(v.want))
	for _, key := range slices.Concat(awkwardKeys, keys) {
		row, found := v.backend.Get(key)
		switch want, present := v.want[key]; {
		case found != present:
			return fmt.Errorf("a Get of %.20q says %t, want %t", key, found, present)
		case found && row != want:
			return fmt.Errorf("a Get of %.20q returns another row than the last one written", key)
		}
	}
	for _, from := range append([]string{""}, awkwardKeys...) {
		first, _ := slices.BinarySearch(keys, from)
		scan := v.backend.Scan(from)
		// The same scan twice: stopped after one row, then to its end.
		for _, limit := range []int{1, len(keys) + 1} {
			if err := v.checkScan(scan, keys[first:], limit); err != nil {
				return fmt.Errorf("a Scan from %.20q %w", from, err)
			}
		}
	}
	return nil
}

func (v version) checkScan(scan iter.Seq2[string, statestore.Row], want []string, limit int) error {
	var got []string
	for key, row := range scan {
		if written, present := v.want[key]; present && row != written {
			return fmt.Errorf("yields for %.20q another row than the last one written", key)
		}
		if got = append(got, key); len(got) == limit {
			break
		}
	}
	if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
		return fmt.Errorf("yields %d keys %.20q, want %d keys %.20q", len(got), got[:min(len(got), 8)], len(want), want[:min(len(want), 8)])
	}
	return nil
}

// checkVersions grows a tree of versions, and checks that each stays as it was made.
func checkVersions(root version, rows []statestore.Row, seed uint64, count int) error {
	random := rand.New(rand.NewPCG(seed, 0))
	versions := []version{root}
	for n := range count {
		base := versions[len(versions)-1-random.IntN(min(len(versions), 3))]
		keys := awkwardKeys[:min(1+n/4, len(awkwardKeys))] // few at first, so that an early failure is a small one
		changes := make([]statestore.Change, random.IntN(5))
		for i := range changes {
			changes[i] = statestore.Change{Key: keys[random.IntN(len(keys))], Delete: random.IntN(3) == 0}
			if !changes[i].Delete {
				changes[i].Row = rows[random.IntN(len(rows))]
			}
		}
		next, err := base.checkWith(changes)
		if err != nil {
			return fmt.Errorf("given %.20q, then %s: %w", slices.Sorted(maps.Keys(base.want)), describeChanges(changes), err)
		}
		versions = append(versions, next)
	}
	for _, old := range versions {
		if err := old.check(); err != nil {
			return fmt.Errorf("an old version has changed: %w", err)
		}
	}
	return nil
}

func (v version) checkWith(changes []statestore.Change) (version, error) {
	next, err := v.with(changes)
	if err != nil {
		return next, err
	}
	if err := next.check(); err != nil {
		return next, err
	}
	if err := v.check(); err != nil {
		return next, fmt.Errorf("the version before has changed: %w", err)
	}
	return next, nil
}

func describeChanges(changes []statestore.Change) []string {
	words := make([]string, len(changes))
	for i, change := range changes {
		verb := "write"
		if change.Delete {
			verb = "delete"
		}
		words[i] = fmt.Sprintf("%s %.20q", verb, change.Key)
	}
	return words
}

// checkLarge has enough rows to split and merge the pages of a tree.
func checkLarge(v version, rows []statestore.Row) (err error) {
	const count = 3000
	random := rand.New(rand.NewPCG(1, 0))
	for _, deleting := range []bool{false, true} {
		for batch := range slices.Chunk(random.Perm(count), 2*count/3) {
			changes := make([]statestore.Change, len(batch))
			for i, n := range batch {
				changes[i] = statestore.Change{Key: fmt.Sprint(n), Row: rows[n%len(rows)], Delete: deleting}
			}
			if v, err = v.checkWith(changes); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkConcurrently(root version, rows []statestore.Row) error {
	shared, err := root.with([]statestore.Change{{Key: awkwardKeys[0], Row: rows[0]}, {Key: awkwardKeys[1], Row: rows[1]}})
	if err != nil {
		return err
	}
	errs := make([]error, 4)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = guarded(func() error { return checkVersions(shared, rows, uint64(2+i), 30) }) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// checkUnderStore feeds generated histories to a store on the backend and to a default one. The first
// is then opened again from its rows, and restored.
func checkUnderStore(empty statestore.Backend) error {
	for seed := range 5 {
		store := statestore.NewOn(empty)
		reference := statestore.New()
		for _, command := range Commands().Example(seed) {
			_, got := store.Apply(command)
			_, want := reference.Apply(command)
			if fmt.Sprint(got) != fmt.Sprint(want) {
				return fmt.Errorf("%T returns %q, want %q", command, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
		var snapshot bytes.Buffer
		if err := reference.View().Save(&snapshot); err != nil {
			return err
		}
		if err := checkSaves(store.View(), snapshot.Bytes()); err != nil {
			return err
		}
		if err := checkReopened(empty, store.View(), snapshot.Bytes()); err != nil {
			return fmt.Errorf("opened again: %w", err)
		}
		if err := checkRestored(store, snapshot.Bytes()); err != nil {
			return fmt.Errorf("restored: %w", err)
		}
	}
	return nil
}

func checkSaves(view *statestore.View, want []byte) error {
	var got bytes.Buffer
	if err := view.Save(&got); err != nil {
		return err
	}
	if !bytes.Equal(got.Bytes(), want) {
		return errors.New("its snapshot differs from the default backend's")
	}
	return CheckInvariants(view)
}

// checkReopened opens a store on a version of the backend that has a view's rows.
func checkReopened(empty statestore.Backend, view *statestore.View, snapshot []byte) error {
	var changes []statestore.Change
	for row := range view.Rows() {
		changes = append(changes, statestore.Change{Key: row.Key(), Row: row})
	}
	used, err := empty.With(changes)
	if err != nil {
		return err
	}
	reopened, err := statestore.Open(statestore.Config{Backend: used})
	if err != nil {
		return err
	}
	return checkSaves(reopened.View(), snapshot)
}

func checkRestored(store *statestore.Store, snapshot []byte) error {
	if err := store.Restore(bytes.NewReader(snapshot)); err != nil {
		return err
	}
	return checkSaves(store.View(), snapshot)
}

// sampleRows returns distinct rows, which only a store can make.
func sampleRows() ([]statestore.Row, error) {
	var batch []statestore.Command
	for i := range 8 {
		batch = append(batch, statestore.PutNode{Node: fingerprint.Node{ID: volume.NodeID(fmt.Sprint(i))}})
	}
	store := statestore.New()
	_, err := store.Apply(batch...)
	return slices.Collect(store.View().Rows()), err
}
