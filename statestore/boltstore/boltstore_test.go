package boltstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shoenig/test/must"
	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "volumes.db") }

// mustOpen opens a store that is closed when the test ends, if not before.
func mustOpen(t testing.TB, path string) *statestore.Store {
	t.Helper()
	store, err := Open(path)
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, store.Close()) })
	return store
}

func mustApply(t must.T, store *statestore.Store, batch ...statestore.Command) {
	t.Helper()
	_, err := store.Apply(batch...)
	must.NoError(t, err)
}

func snapshot(t must.T, view *statestore.View) []byte {
	t.Helper()
	var saved bytes.Buffer
	must.NoError(t, view.Save(&saved))
	return saved.Bytes()
}

// mustHold checks that the file opens to the same state as the view.
func mustHold(t must.T, path string, want *statestore.View) {
	t.Helper()
	store, err := Open(path)
	must.NoError(t, err)
	must.NoError(t, store.Close())
	must.True(t, bytes.Equal(snapshot(t, want), snapshot(t, store.View())), must.Sprint("the file holds another state"))
}

func readFile(t must.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must.NoError(t, err)
	return data
}

// putNode reports a node whose row has about padding bytes more than it needs.
func putNode(id string, padding int) statestore.Command {
	node := fixture.Node(volume.NodeID(id), "a")
	node.Meta["padding"] = strings.Repeat("x", padding)
	return statestore.PutNode{Node: node}
}

func placeWriter(alloc volume.AllocID) statestore.Command {
	return statestore.Place{Alloc: fixture.Alloc(alloc, fixture.UseCSI("data", volume.SingleNodeSingleWriter)), Node: "n1"}
}

// claimData gives the volume "data" a writer on the node n1.
func claimData(t must.T, store *statestore.Store) {
	t.Helper()
	register := statestore.RegisterVolume{Spec: fixture.CSI("data", volume.SingleNodeSingleWriter)}
	mustApply(t, store, putNode("n1", 0), register, placeWriter("first"))
}

func TestAClaimSurvivesReopening(t *testing.T) {
	path := newPath(t)
	store := mustOpen(t, path)
	claimData(t, store)
	must.NoError(t, store.Close())
	_, err := store.Apply(putNode("n2", 0))
	must.ErrorIs(t, err, statestore.ErrClosed)
	mustHold(t, path, store.View())

	_, err = mustOpen(t, path).Apply(placeWriter("second"))
	must.ErrorIs(t, err, volume.InUse)
}

func TestAHostsIndexCoversTheFilesRows(t *testing.T) {
	path := newPath(t)
	first := mustOpen(t, path)
	claimData(t, first)
	must.NoError(t, first.Close())

	kindOf := func(row statestore.Row) []string { return []string{row.Kind().String()} }
	backend, err := statestore.MemDBWith(statestore.Index{Name: "kind", Values: kindOf})
	must.NoError(t, err)
	store, err := OpenOn(path, backend)
	must.NoError(t, err)
	mustApply(t, store, putNode("n2", 0))
	must.NoError(t, store.Close())
	nodes, err := store.View().Lookup("kind", "node")
	must.NoError(t, err)
	must.Len(t, 2, slices.Collect(nodes))
}

// The sizes make bbolt split, merge and overflow its pages, none of which may look like damage.
func TestEveryHistoryReopens(t *testing.T) {
	directory := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path := filepath.Join(directory, "volumes.db")
		must.NoError(t, os.RemoveAll(path))
		store, log := openUnsynced(t, path)
		defer func() { must.NoError(t, store.Close()) }()
		for range rapid.IntRange(1, 6).Draw(t, "batches") {
			first := rapid.IntRange(0, 200).Draw(t, "first")
			count := rapid.IntRange(1, 100).Draw(t, "count")
			padding := rapid.SampledFrom([]int{-1, -1, 0, 300, 5000}).Draw(t, "padding, or -1 to remove")
			var batch []statestore.Command
			for i := range count {
				id := fmt.Sprintf("%0200d", first+i) // long keys make a deep tree
				batch = append(batch, putNode(id, max(padding, 0)))
				if padding < 0 {
					batch = append(batch, statestore.RemoveNode{Node: volume.NodeID(id)})
				}
			}
			mustApply(t, store, batch...)
			header, err := readHeader(log.db.file)
			must.NoError(t, err)
			must.NoError(t, checkPages(log.db.file, header))
		}
		must.NoError(t, store.Close())
		mustHold(t, path, store.View())
	})
}

// openUnsynced opens a store that does not wait for the disk, and returns its log too.
func openUnsynced(t must.T, path string) (*statestore.Store, *fileLog) {
	t.Helper()
	must.NoError(t, createIfMissing(path))
	log := &fileLog{path: path}
	store, err := load(log, statestore.MemDB())
	must.NoError(t, err)
	must.NoError(t, log.openForWriting())
	log.db.NoSync = true
	return store, log
}

func TestARestoreReplacesWhatTheFileHolds(t *testing.T) {
	claimed := statestore.New()
	claimData(t, claimed)
	for _, restored := range []*statestore.View{claimed.View(), statestore.New().View()} {
		path := newPath(t)
		store := mustOpen(t, path)
		mustApply(t, store, putNode("gone", 0))
		must.NoError(t, store.Restore(bytes.NewReader(snapshot(t, restored))))
		must.NoError(t, store.Close())
		mustHold(t, path, restored)

		store = mustOpen(t, path)
		mustApply(t, store, putNode("n2", 0))
		must.NoError(t, store.Close())
		mustHold(t, path, store.View())
	}
}

func TestOneOfManyRivalsOpensANewFile(t *testing.T) {
	path := newPath(t)
	stores := make([]*statestore.Store, 8)
	failures := make([]error, len(stores))
	var rivals sync.WaitGroup
	for i := range stores {
		rivals.Go(func() { stores[i], failures[i] = Open(path) })
	}
	rivals.Wait()
	opened := 0
	for i, store := range stores {
		if store == nil {
			must.ErrorIs(t, failures[i], ErrLocked)
			continue
		}
		opened++
		claimData(t, store)
		must.NoError(t, store.Close())
		mustHold(t, path, store.View())
	}
	must.Eq(t, 1, opened)
	mustBeAlone(t, path)
}

// mustBeAlone checks that no temporary file has been left beside the file.
func mustBeAlone(t *testing.T, path string) {
	t.Helper()
	files, err := os.ReadDir(filepath.Dir(path))
	must.NoError(t, err)
	must.Len(t, 1, files)
}

func TestAMissingDirectoryIsNotMade(t *testing.T) {
	_, err := Open(filepath.Join(t.TempDir(), "unmounted", "volumes.db"))
	must.ErrorIs(t, err, fs.ErrNotExist)
}

func TestARelativePathOutlivesTheWorkingDirectory(t *testing.T) {
	path := newPath(t)
	t.Chdir(filepath.Dir(path))
	store := mustOpen(t, filepath.Base(path))
	t.Chdir(t.TempDir())
	claimData(t, store)
	must.NoError(t, store.Close())
	mustHold(t, path, store.View())
}

func TestBackupWhileCommitting(t *testing.T) {
	store := mustOpen(t, newPath(t))
	claimData(t, store)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		var err error
		for i := 0; err == nil; i++ {
			_, err = store.Commit(ctx, putNode(fmt.Sprint("busy", i%50), i%1000))
		}
		stopped <- err
	}()
	backup := newPath(t)
	for range 5 { // each replaces the last
		view, err := store.WaitNext(ctx, store.View())
		must.NoError(t, err)
		must.NoError(t, Backup(view, backup))
		mustHold(t, backup, view)
	}
	stop()
	must.ErrorIs(t, <-stopped, context.Canceled)
	mustBeAlone(t, backup)
	mustApply(t, mustOpen(t, backup), putNode("n2", 0))
}

func TestBackupLeavesAnOpenStoresFileAlone(t *testing.T) {
	path := newPath(t)
	store := mustOpen(t, path)
	must.ErrorIs(t, Backup(store.View(), path), ErrLocked)
	claimData(t, store)
	must.NoError(t, store.Close())
	mustHold(t, path, store.View())
	mustBeAlone(t, path)
}

// entriesOf returns the entries of an empty store that commits each command in turn.
func entriesOf(t *testing.T, commands ...statestore.Command) []statestore.Entry {
	var all []statestore.Entry
	store, err := statestore.Open(statestore.Config{Log: statestore.LogFunc(func(_ context.Context, entries []statestore.Entry) error {
		all = append(all, entries...)
		return nil
	})})
	must.NoError(t, err)
	for _, command := range commands {
		mustApply(t, store, command)
	}
	return all
}

func TestAppendRefusesAnEntryOfAnotherState(t *testing.T) {
	entries := entriesOf(t, putNode("n1", 0), putNode("n2", 0), putNode("n3", 0))
	path := newPath(t)
	store, log := openUnsynced(t, path)
	before := readFile(t, path)
	for _, gapped := range [][]statestore.Entry{{entries[1]}, {entries[0], entries[2]}, {entries[0], entries[0]}} {
		must.ErrorIs(t, log.Append(t.Context(), gapped), statestore.ErrNotWritten)
		must.True(t, bytes.Equal(before, readFile(t, path)))
	}
	must.NoError(t, log.Append(t.Context(), entries))
	must.NoError(t, store.Close())
	must.Eq(t, entries[2].Version(), mustOpen(t, path).View().Version())
}

func TestAFailureAfterTheMetaPageIsWrittenIsInDoubt(t *testing.T) {
	store, log := openUnsynced(t, newPath(t))
	defer func() { must.NoError(t, store.Close()) }()
	failure := errors.New("the sync failed")
	must.ErrorIs(t, log.explainFailure(failure), statestore.ErrNotWritten)

	must.NoError(t, log.db.Update(func(*bbolt.Tx) error { return nil }))
	err := log.explainFailure(failure)
	must.ErrorIs(t, err, failure)
	must.False(t, errors.Is(err, statestore.ErrNotWritten))
}

// BenchmarkCommit compares a commit with a bare bbolt transaction that writes a value of about the same size.
func BenchmarkCommit(b *testing.B) {
	b.Run("bbolt", func(b *testing.B) {
		db, err := bbolt.Open(newPath(b), ownerOnly, nil)
		must.NoError(b, err)
		must.NoError(b, db.Update(createBuckets))
		for i := 0; b.Loop(); i++ {
			must.NoError(b, db.Update(func(tx *bbolt.Tx) error {
				return tx.Bucket([]byte(rowsBucket)).Put(fmt.Append(nil, "n", i%500), make([]byte, 150))
			}))
		}
		must.NoError(b, db.Close())
	})
	for _, writers := range []int{1, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			store := mustOpen(b, newPath(b))
			failures := make([]error, writers)
			var group sync.WaitGroup
			b.ResetTimer()
			for writer := range writers {
				group.Go(func() {
					for i := writer; i < b.N && failures[writer] == nil; i += writers {
						_, failures[writer] = store.Apply(putNode(fmt.Sprint("n", i%500), i%7))
					}
				})
			}
			group.Wait()
			must.NoError(b, errors.Join(failures...))
		})
	}
}
