package hostplugin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	recordPrefix = "volume-" // keeps an ID such as "nul" from naming a device
	recordSuffix = ".json"
	draftSuffix  = ".tmp"
	asideSuffix  = ".corrupt"
	maxRecord    = 4 << 20
	// dirMode lets other users reach their volumes. Records are private by their own mode.
	dirMode = 0o755
)

// stateDir is a locked directory with a file for each record.
type stateDir struct {
	path   string
	unlock func() error
	// checkpoint is called between changes to the disk, so that a test can stop the node there.
	checkpoint func()
}

func openStateDir(path string) (*stateDir, error) {
	if err := makeDurableDir(path); err != nil {
		return nil, err
	}
	unlock, err := lockFile(filepath.Join(path, "lock"))
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return &stateDir{path: path, unlock: unlock, checkpoint: func() {}}, nil
}

// makeDurableDir is os.MkdirAll with each new directory's name synced.
func makeDurableDir(path string) error {
	parent := filepath.Dir(path)
	_, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, dirMode) // only says whether it is a directory
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, dirMode); err != nil {
		return err
	}
	return syncDir(parent)
}

func (d *stateDir) file(s slot) string {
	return filepath.Join(d.path, recordPrefix+string(s)+recordSuffix)
}

// callLockFile is there while a plugin runs for the slot's volume.
func callLockFile(stateDir string, s slot) string {
	return filepath.Join(stateDir, "call-"+string(s)+".lock")
}

// slots lists the record files. A draft that a crash left is not one: the next write reuses it.
func (d *stateDir) slots() ([]slot, error) {
	files, err := os.ReadDir(d.path)
	var slots []slot
	for _, file := range files {
		rest, prefixed := strings.CutPrefix(file.Name(), recordPrefix)
		name, suffixed := strings.CutSuffix(rest, recordSuffix)
		if prefixed && suffixed {
			slots = append(slots, slot(name))
		}
	}
	return slots, err
}

// load returns a slot's entry as its file has it, which may be an unreadable one.
func (d *stateDir) load(s slot) (e entry, exists bool) {
	data, err := d.read(s)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, false
	}
	if err == nil {
		e.record, err = decodeRecord(data)
	}
	if err == nil && slotOf(e.ID) != s {
		err = fmt.Errorf("%w: it belongs to another volume, %s", errCorrupt, e.ID)
	}
	if err == nil {
		return e, true
	}
	wayOut := "repair or remove the file, and refresh the node"
	if errors.Is(err, errCorrupt) {
		wayOut = "recover the volume, or " + wayOut
	}
	problem := fmt.Errorf("cannot read the record %q: %w: %s", d.file(s), err, wayOut)
	return entry{unreadable: true, likelyID: likelyID(s, data), problem: problem}, true
}

func (d *stateDir) read(s slot) ([]byte, error) {
	file, err := os.Open(d.file(s))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxRecord))
	return data, errors.Join(err, file.Close())
}

// setAside keeps a corrupt record under a name that the node ignores.
func (d *stateDir) setAside(s slot) error {
	err := os.Rename(d.file(s), d.file(s)+asideSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// write replaces a record. After a crash the file holds the old one or the new, whole.
func (d *stateDir) write(r record) error {
	data, err := encodeRecord(r)
	if err != nil {
		return err
	}
	path := d.file(slotOf(r.ID))
	d.checkpoint()
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	d.checkpoint()
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	d.checkpoint()
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	d.checkpoint()
	return syncDir(d.path)
}

func (d *stateDir) remove(s slot) error {
	for _, path := range []string{d.file(s) + draftSuffix, d.file(s)} {
		d.checkpoint()
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return syncDir(d.path)
}
