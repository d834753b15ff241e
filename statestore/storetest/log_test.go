package storetest

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
)

// logFlaw is one way in which a log departs from a correct one.
type logFlaw string

const (
	soundLog        logFlaw = "is sound"
	writesLastOnly  logFlaw = "writes only the last entry of an append"
	flushesAtClose  logFlaw = "flushes at Close"
	truncatesAtOpen logFlaw = "truncates its file once it has read it"
	readsShortLines logFlaw = "reads lines of up to 64 KiB"
	hidesErrors     logFlaw = "hides a failed write"
	deniesAWrite    logFlaw = "says that it has not written what it has"
	trustsIndexes   logFlaw = "skips an entry whose index it has passed"
	isNotConnected  logFlaw = "is not given to its store"
	keepsDeleted    logFlaw = "ignores deletions"
	deletesLast     logFlaw = "makes an append's deletions after its writes"
	foldsCase       logFlaw = "has keys that ignore letter case"
)

// lineLog keeps each entry as a line of a file.
type lineLog struct {
	flaw   logFlaw
	file   *os.File
	buffer *bufio.Writer
	closed bool
}

func (f logFlaw) openLines(dir string) (*statestore.Store, statestore.Log, error) {
	file, err := os.OpenFile(filepath.Join(dir, "entries"), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	log := &lineLog{flaw: f, file: file, buffer: bufio.NewWriterSize(file, 1<<16)}
	config := statestore.Config{Log: log}
	if f == isNotConnected {
		config.Log = nil
	}
	store, err := statestore.Open(config)
	if err != nil {
		return nil, nil, err
	}
	return store, log, log.replay(store)
}

func (l *lineLog) replay(store *statestore.Store) error {
	lines := bufio.NewScanner(l.file)
	if l.flaw != readsShortLines {
		lines.Buffer(nil, 1<<30)
	}
	for lines.Scan() {
		data, err := hex.DecodeString(lines.Text())
		if err != nil {
			return err
		}
		entry, err := statestore.DecodeEntry(data)
		if err != nil {
			return err
		}
		if l.flaw == trustsIndexes && entry.Version().Index <= store.View().Index() {
			continue
		}
		if _, err := store.Follower().Apply(entry); err != nil {
			return err
		}
	}
	if l.flaw == truncatesAtOpen {
		return l.file.Truncate(0)
	}
	return nil
}

func (l *lineLog) Append(_ context.Context, entries []statestore.Entry) error {
	if l.flaw == writesLastOnly {
		entries = entries[len(entries)-1:]
	}
	var err error
	for _, entry := range entries {
		data, encodingErr := entry.MarshalBinary()
		_, writingErr := fmt.Fprintf(l.buffer, "%x\n", data)
		err = errors.Join(err, encodingErr, writingErr)
	}
	if l.flaw != flushesAtClose {
		err = errors.Join(err, l.buffer.Flush())
	}
	switch {
	case l.flaw == hidesErrors:
		return nil
	case l.flaw == deniesAWrite && l.closed:
		return errors.Join(statestore.ErrNotWritten, l.file.Close())
	}
	return err
}

func (l *lineLog) Close() error {
	l.closed = true
	if l.flaw == deniesAWrite {
		return nil
	}
	return errors.Join(l.buffer.Flush(), l.file.Close())
}

// tablesOfRows returns the opener of a log that keeps rows in a table, and nothing in its directory.
func (f logFlaw) tablesOfRows() func(string) (*statestore.Store, statestore.Log, error) {
	table := map[string]statestore.Row{}
	log := statestore.LogFunc(func(_ context.Context, entries []statestore.Entry) error {
		var changes []statestore.Change
		for _, entry := range entries {
			changes = append(changes, entry.Changes()...)
		}
		if f == deletesLast {
			changes = slices.Concat(changes, where(changes, func(c statestore.Change) bool { return c.Delete }))
		}
		for _, change := range changes {
			if f == foldsCase {
				change.Key = strings.ToLower(change.Key)
			}
			if !change.Delete {
				table[change.Key] = change.Row
			} else if f != keepsDeleted {
				delete(table, change.Key)
			}
		}
		return nil
	})
	return func(string) (*statestore.Store, statestore.Log, error) {
		store, err := statestore.Open(statestore.Config{Log: log, Rows: withoutErrors(maps.Values(table))})
		return store, log, err
	}
}

func TestCheckLogPassesCorrectLogs(t *testing.T) {
	must.NoError(t, CheckLog(soundLog.openLines))
	must.NoError(t, CheckLog(soundLog.tablesOfRows()))
	must.NoError(t, CheckLog(func(dir string) (*statestore.Store, statestore.Log, error) {
		store, err := boltstore.Open(filepath.Join(dir, "volumes.db"))
		return store, nil, err
	}))
}

func TestCheckLogCatchesWrongLogs(t *testing.T) {
	for flaw, want := range map[logFlaw]string{
		writesLastOnly:  "after an append of several entries: opened again",
		flushesAtClose:  "as they were before Close",
		truncatesAtOpen: "after an append of several entries: opened again",
		readsShortLines: "after a large entry",
		hidesErrors:     "after an append that follows Close",
		deniesAWrite:    "after an append that follows Close",
		trustsIndexes:   "after a restore",
		isNotConnected:  "after a history of commits",
	} {
		t.Run(string(flaw), func(t *testing.T) { must.ErrorContains(t, CheckLog(flaw.openLines), want) })
	}
	for flaw, want := range map[logFlaw]string{
		keepsDeleted: "opened again",
		deletesLast:  "after an append of several entries",
		foldsCase:    "after an append of several entries",
	} {
		t.Run(string(flaw), func(t *testing.T) { must.ErrorContains(t, CheckLog(flaw.tablesOfRows()), want) })
	}
}

func TestCheckLogNamesItsMisuse(t *testing.T) {
	must.ErrorContains(t, CheckLog(nil), "is nil")
	must.ErrorContains(t, CheckLog(func(string) (*statestore.Store, statestore.Log, error) { return nil, nil, nil }), "the store is nil")
	must.ErrorContains(t, CheckLog(func(string) (*statestore.Store, statestore.Log, error) { panic("out of cheese") }), "out of cheese")
}
