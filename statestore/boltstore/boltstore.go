package boltstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/statestore"
)

// The causes for which a file is refused. Test for them with [errors.Is].
var (
	// ErrLocked says that another store has the file open, in this process or another.
	ErrLocked = errors.New("the file is in use by another store")
	// ErrTruncated says that the end of the file is missing. An empty file is a truncated one.
	ErrTruncated = errors.New("the file is truncated")
	// ErrCorrupt says that the file does not hold what was written to it.
	ErrCorrupt = errors.New("the file is corrupt")
	// ErrForeign says that the file is of some other kind.
	ErrForeign = errors.New("the file is not a berth store")
	// ErrNewer says that the file holds something that only a later release can read.
	ErrNewer = errors.New("the file is from a newer release")
)

// Open returns the store that the file holds. If there is no file it makes an empty one, in a
// directory that must exist. The store has the file to itself until [statestore.Store.Close].
//
// Open checks the whole file, and leaves one that it refuses as it was. If it accepts one that others
// have access to, it takes that access away.
//
// A commit that finds the disk full fails with [statestore.ErrNotWritten], and the store goes on.
func Open(path string) (*statestore.Store, error) { return OpenOn(path, statestore.MemDB()) }

// OpenOn is [Open] with a backend of your choice, such as one from [statestore.MemDBWith]. The
// file's rows take the place of any that the backend has.
func OpenOn(path string, backend statestore.Backend) (*statestore.Store, error) {
	store, err := open(path, backend)
	if err != nil {
		return nil, fmt.Errorf("opening the store %q: %w", path, err)
	}
	return store, nil
}

func open(path string, backend statestore.Backend) (*statestore.Store, error) {
	path, err := filepath.Abs(path) // the working directory may change while the store is open
	if err != nil {
		return nil, err
	}
	err = createIfMissing(path)
	if err != nil {
		return nil, err
	}
	log := &fileLog{path: path}
	store, err := load(log, backend)
	if err != nil {
		return nil, err
	}
	err = log.openForWriting()
	if err != nil {
		return nil, err
	}
	return store, nil
}

// createIfMissing makes the file of an empty store. It appears whole or not at all, so a short file
// is never one that a crash left unfinished.
func createIfMissing(path string) error {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Unlike a rename, a link cannot replace a file that a rival has made meanwhile.
	err = writeAtomically(statestore.New().View(), path, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Backup writes a view to a file that [Open] opens, and that only its owner can read. The view may be
// of any store, and commits go on meanwhile. The file appears whole or not at all. It replaces one
// that is already there, unless a store has that open, which is [ErrLocked].
func Backup(view *statestore.View, path string) error {
	err := writeAtomically(view, path, replaceUnlessOpen)
	if err != nil {
		return fmt.Errorf("backing up to %q: %w", path, err)
	}
	return nil
}

func replaceUnlessOpen(temporary, path string) error {
	// Any other failure to open it means that there is no store to protect.
	existing, err := openDatabase(path, readOnly)
	if errors.Is(err, ErrLocked) {
		return err
	}
	if err == nil {
		_ = existing.Close() // it has written nothing
	}
	return os.Rename(temporary, path)
}
