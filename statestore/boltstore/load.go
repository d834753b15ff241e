package boltstore

import (
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// load checks the log's file, returns a store of its rows that appends to the log, and tells the log
// the file's last transaction. It opens the file for reading only, so a refusal changes nothing.
func load(log *fileLog, backend statestore.Backend) (*statestore.Store, error) {
	db, err := openDatabase(log.path, readOnly)
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }() // it has written nothing
	header, err := readHeader(db.file)
	if err != nil {
		return nil, err
	}
	err = checkPages(db.file, header)
	if err != nil {
		return nil, err
	}
	tx, err := db.Begin(false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // fails only if it has ended already
	err = checkLayout(tx)
	if err != nil {
		return nil, err
	}
	store, err := statestore.Open(statestore.Config{Backend: backend, Log: log, Rows: storedRows(tx), Clock: time.Now})
	if errors.Is(err, volume.Invalid) && !errors.Is(err, ErrNewer) {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if err != nil {
		return nil, err
	}
	log.transaction = header.Transaction
	return store, nil
}
