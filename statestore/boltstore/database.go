package boltstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	ownerOnly fs.FileMode = 0o600

	// lockPatience outlasts the moment between a fork and its exec, in which a child process shares
	// its parent's locks.
	lockPatience = 250 * time.Millisecond
)

// access is a flag for [os.OpenFile]. Readers share the file's lock, and a writer has it alone.
type access int

const (
	readOnly  = access(os.O_RDONLY)
	readWrite = access(os.O_RDWR)
)

// database is a locked bbolt database, with the file that it has open.
type database struct {
	*bbolt.DB
	file *os.File
}

// openDatabase opens a file that exists. With readOnly, bbolt looks at no more than the meta pages,
// so that is safe whatever the file holds.
func openDatabase(path string, mode access) (database, error) {
	info, err := os.Stat(path)
	if err != nil {
		return database{}, err
	}
	if !info.Mode().IsRegular() { // and opening a pipe would block
		return database{}, fmt.Errorf("%w: it is not a regular file", ErrForeign)
	}
	file, err := os.OpenFile(path, int(mode), 0)
	if err != nil {
		return database{}, err
	}
	// bbolt closes the file, whether it fails now or is closed later.
	db, err := bbolt.Open(path, ownerOnly, &bbolt.Options{
		ReadOnly: mode == readOnly,
		Timeout:  lockPatience,
		OpenFile: func(string, int, fs.FileMode) (*os.File, error) { return file, nil },
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return database{}, ErrLocked
	}
	if err != nil {
		return database{}, explainRefusal(path, err)
	}
	return database{db, file}, nil
}

// explainRefusal names the cause for which bbolt refused a file, if that lies in the file's header.
func explainRefusal(path string, refusal error) error {
	file, err := os.Open(path)
	if err != nil {
		return refusal
	}
	defer func() { _ = file.Close() }() // it has written nothing
	err = checkIsBolt(file)
	if err != nil {
		return err
	}
	_, err = readHeader(file)
	if err != nil {
		return err
	}
	return refusal
}
