package boltstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/berth/berth/statestore"
)

// fileLog is a [statestore.Log] that keeps no history: it makes each entry's changes to the rows in
// its file. The store makes one call at a time.
type fileLog struct {
	path        string
	db          database
	identity    os.FileInfo // of the open file, which path must go on naming
	transaction uint64      // bbolt's number for the file's last transaction
}

// openForWriting takes the file that load has accepted.
func (l *fileLog) openForWriting() error {
	db, err := openDatabase(l.path, readWrite)
	if err != nil {
		return err
	}
	l.db = db
	err = l.takeOver()
	if err != nil {
		return errors.Join(err, db.Close())
	}
	return nil
}

func (l *fileLog) takeOver() error {
	header, err := readHeader(l.db.file)
	if err != nil {
		return err
	}
	if header.Transaction != l.transaction {
		return fmt.Errorf("%w: it was written to while it was being opened", ErrLocked)
	}
	l.identity, err = l.db.file.Stat()
	if err != nil {
		return err
	}
	if l.identity.Mode().Perm()&^ownerOnly != 0 {
		err = l.db.file.Chmod(ownerOnly)
		if err != nil {
			return err
		}
	}
	// A process that was killed may have left its last commit, or the file's name, short of the disk.
	// The store is about to answer for both.
	return errors.Join(l.db.file.Sync(), syncDirectory(filepath.Dir(l.path)))
}

// Append writes the entries in one transaction. It ignores the context: a write cannot be called off.
func (l *fileLog) Append(_ context.Context, entries []statestore.Entry) error {
	err := l.checkStillOurs()
	if err != nil {
		return l.notWritten(err)
	}
	err = l.db.Update(func(tx *bbolt.Tx) error { return writeEntries(tx, entries) })
	if err != nil {
		return l.explainFailure(err)
	}
	l.transaction++
	return nil
}

// writeEntries makes the entries' changes, unless one was not decided on the state before it.
func writeEntries(tx *bbolt.Tx, entries []statestore.Entry) error {
	version, err := storedVersion(tx)
	if err != nil {
		return err
	}
	changes := changesByKey{}
	for _, entry := range entries {
		if entry.Base() != version {
			return errors.New("an entry was decided on another state than the file's")
		}
		for _, change := range entry.Changes() {
			changes[change.Key] = change
		}
		version = entry.Version()
	}
	return writeChanges(tx, changes)
}

// checkStillOurs notices what a lock cannot prevent. A commit to a file that has been removed or
// replaced would be lost, and one to a file that has been cut short or copied over would fault.
func (l *fileLog) checkStillOurs() error {
	named, err := os.Stat(l.path)
	if err != nil {
		return err
	}
	if !os.SameFile(named, l.identity) {
		return errors.New("the file has been replaced since the store opened it")
	}
	return l.checkUnchanged()
}

// checkUnchanged makes sure that the file's last transaction is the last that succeeded.
func (l *fileLog) checkUnchanged() error {
	header, err := readHeader(l.db.file)
	if err != nil {
		return err
	}
	if header.Transaction != l.transaction {
		return fmt.Errorf("the file is at transaction %d, and the store left it at %d", header.Transaction, l.transaction)
	}
	return nil
}

// explainFailure works out whether a transaction that failed can have taken effect. bbolt first
// writes to free pages, and the meta page that it writes last is what makes them count. So nothing
// was written if the meta pages are as before, and a sync confirms that the disk agrees.
func (l *fileLog) explainFailure(failure error) error {
	doubt := l.checkUnchanged()
	if doubt == nil {
		doubt = l.db.Sync()
	}
	if doubt != nil {
		return fmt.Errorf("writing to %q: %w; afterwards: %w", l.path, failure, doubt)
	}
	return l.notWritten(failure)
}

func (l *fileLog) notWritten(cause error) error {
	return fmt.Errorf("%w: the store %q: %w", statestore.ErrNotWritten, l.path, cause)
}

// Close releases the file.
func (l *fileLog) Close() error { return l.db.Close() }
