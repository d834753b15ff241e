package boltstore

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"go.etcd.io/bbolt"

	"github.com/berth/berth/statestore"
)

// writeAtomically writes a view to a temporary file beside path. Once that is on the disk, it has
// install give the file its name.
func writeAtomically(view *statestore.View, path string, install func(temporary, path string) error) error {
	directory := filepath.Dir(path)
	temporary, err := os.CreateTemp(directory, ".berth-*.tmp") // for its owner only
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // a rename has removed it already
	err = temporary.Close()
	if err != nil {
		return err
	}
	err = writeView(view, temporary.Name())
	if err != nil {
		return err
	}
	err = install(temporary.Name(), path)
	if err != nil {
		return err
	}
	return syncDirectory(directory)
}

// writeView makes a store's database of an empty file.
func writeView(view *statestore.View, path string) error {
	rows := changesByKey{}
	for row := range view.Rows() {
		rows[row.Key()] = statestore.Change{Key: row.Key(), Row: row}
	}
	db, err := bbolt.Open(path, ownerOnly, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		err := createBuckets(tx)
		if err != nil {
			return err
		}
		return writeChanges(tx, rows)
	})
	return errors.Join(err, db.Close())
}

// syncDirectory makes the names in a directory survive a loss of power.
func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot sync a directory that os.Open has opened
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
