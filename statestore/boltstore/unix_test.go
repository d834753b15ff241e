//go:build unix

package boltstore

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
)

func mustHaveMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must.NoError(t, err)
	must.Eq(t, want, info.Mode())
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	path := newPath(t)
	store := mustOpen(t, path)
	must.NoError(t, store.Close())
	mustHaveMode(t, path, 0o600)

	must.NoError(t, os.Chmod(path, 0o666))
	must.NoError(t, mustOpen(t, path).Close())
	mustHaveMode(t, path, 0o600)

	must.NoError(t, os.Chmod(path, 0o644))
	must.NoError(t, Backup(store.View(), path))
	mustHaveMode(t, path, 0o600)
}

func TestARefusedFileKeepsItsMode(t *testing.T) {
	path := newPath(t)
	must.NoError(t, os.WriteFile(path, []byte("someone else's"), 0o600))
	must.NoError(t, os.Chmod(path, 0o644))
	_, err := Open(path)
	must.ErrorIs(t, err, ErrForeign)
	mustHaveMode(t, path, 0o644)
}

func TestAPipeIsRefusedWithoutBlocking(t *testing.T) {
	path := newPath(t)
	must.NoError(t, syscall.Mkfifo(path, 0o600))
	_, err := Open(path)
	must.ErrorIs(t, err, ErrForeign)
}

func TestALinkToAMissingFileIsNotAnEmptyStore(t *testing.T) {
	path := newPath(t)
	must.NoError(t, os.Symlink(newPath(t), path))
	_, err := Open(path)
	must.ErrorIs(t, err, fs.ErrNotExist)
}

func TestNoCommitGoesToAFileThatWasTakenAway(t *testing.T) {
	for name, takeAway := range map[string]func(path, backup string) error{
		"removed":     func(path, _ string) error { return os.Remove(path) },
		"replaced":    func(path, backup string) error { return os.Rename(backup, path) },
		"emptied":     func(path, _ string) error { return os.Truncate(path, 0) },
		"cut short":   func(path, _ string) error { return os.Truncate(path, 2*int64(os.Getpagesize())) },
		"copied over": func(path, backup string) error { return os.WriteFile(path, readFile(t, backup), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			store := mustOpen(t, path)
			claimData(t, store)
			backup := newPath(t)
			must.NoError(t, Backup(store.View(), backup))
			must.NoError(t, takeAway(path, backup))
			_, err := store.Apply(putNode("n2", 0))
			must.ErrorIs(t, err, statestore.ErrNotWritten)
		})
	}
}
