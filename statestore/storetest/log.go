package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// CheckLog tests an implementation of [statestore.Log], together with the code that reads it back. It
// returns the first breach of the contract, a panic included, or nil. Run it under -race.
//
// Open must open the log that is kept in a directory, which is empty at first, and return it with a store
// that holds all that it has and that commits to it. A log that is kept elsewhere can take the directory
// as its name. If the log is not to be had, as with package boltstore, return nil for it: the check then
// leaves out the calls that it would make itself.
//
// The check commits generated histories, from one goroutine and from many, and appends several entries at
// once. After each part it opens a copy of the directory, as after a crash, and then the directory itself.
func CheckLog(open func(dir string) (*statestore.Store, statestore.Log, error)) error {
	if open == nil {
		return errors.New("the function that opens the log is nil")
	}
	root, err := os.MkdirTemp("", "storetest")
	if err != nil {
		return err
	}
	c := &logCheck{open: open, root: root}
	err = c.run()
	if c.store != nil {
		err = errors.Join(err, guarded(c.store.Close))
	}
	return errors.Join(err, os.RemoveAll(root))
}

// logCheck is a store on the log under test.
type logCheck struct {
	open      func(dir string) (*statestore.Store, statestore.Log, error)
	root, dir string
	store     *statestore.Store
	log       statestore.Log
}

func (c *logCheck) run() error {
	for _, part := range []struct {
		name string
		// write returns the state that the log must then hold.
		write func() (*statestore.View, error)
	}{
		{"with no entries", func() (*statestore.View, error) { return statestore.New().View(), nil }},
		{"after a history of commits", c.commitHistory},
		{"after an append of several entries", c.appendSeveral},
		{"after commits from many goroutines", c.commitConcurrently},
		{"after an append that follows Close", c.appendAfterClose},
		{"after a large entry", c.commitLarge},
		{"after a restore", c.restore},
	} {
		if err := guarded(func() error { return c.checkPart(part.write) }); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func (c *logCheck) checkPart(write func() (*statestore.View, error)) (err error) {
	if c.store == nil {
		c.dir = filepath.Join(c.root, "log")
		if err = os.Mkdir(c.dir, 0o700); err != nil {
			return err
		}
		if c.store, c.log, err = c.openAndCompare(c.dir, statestore.New().View()); err != nil {
			return err
		}
	}
	want, err := write()
	if err != nil {
		return err
	}
	crashed, err := c.copyDir()
	if err != nil {
		return err
	}
	if err = c.store.Close(); err != nil {
		return fmt.Errorf("closing: %w", err)
	}
	if c.store, c.log, err = c.openAndCompare(c.dir, want); err != nil {
		return fmt.Errorf("opened again: %w", err)
	}
	if crashed == "" {
		return nil
	}
	survivor, _, err := c.openAndCompare(crashed, want)
	if err != nil {
		return fmt.Errorf("opened from its files as they were before Close: %w", err)
	}
	return survivor.Close()
}

// copyDir returns a copy of the log's directory, or "" if the log keeps nothing there.
func (c *logCheck) copyDir() (string, error) {
	files, err := os.ReadDir(c.dir)
	if err != nil || len(files) == 0 {
		return "", err
	}
	copied, err := os.MkdirTemp(c.root, "crashed")
	if err != nil {
		return "", err
	}
	return copied, os.CopyFS(copied, os.DirFS(c.dir))
}

func (c *logCheck) openAndCompare(dir string, want *statestore.View) (*statestore.Store, statestore.Log, error) {
	store, log, err := c.open(dir)
	if err != nil {
		return nil, nil, err
	}
	if store == nil {
		return nil, nil, errors.New("the store is nil")
	}
	if err := sameRows(store.View(), want); err != nil {
		return nil, nil, errors.Join(err, store.Close())
	}
	return store, log, nil
}

func sameRows(got, want *statestore.View) error {
	if got.Index() != want.Index() {
		return fmt.Errorf("the store is at index %d, want %d", got.Index(), want.Index())
	}
	for _, d := range statestore.Diff(got, want) {
		// A row that is absent has no encoding.
		gotBytes, _ := d.Before.MarshalBinary()
		wantBytes, _ := d.After.MarshalBinary()
		if !bytes.Equal(gotBytes, wantBytes) {
			return fmt.Errorf("the store's %s row %q is not as it was committed", d.Kind, d.Key)
		}
	}
	return nil
}

// commit returns an error unless the batch is committed or is refused by the rules.
func (c *logCheck) commit(commands ...statestore.Command) error {
	_, err := c.store.Apply(commands...)
	if errors.As(err, new(*statestore.CommandError)) {
		return nil
	}
	return err
}

func (c *logCheck) commitHistory() (*statestore.View, error) {
	for _, command := range Commands().Example(1) {
		if err := c.commit(command); err != nil {
			return nil, err
		}
	}
	return c.store.View(), nil
}

func nodeWithMeta(id volume.NodeID, meta map[string]string) statestore.Command {
	return statestore.PutNode{Node: fingerprint.Node{ID: id, Meta: meta}}
}

// entriesOf decides each command in turn, away from the log, and returns their entries and the state after them.
func (c *logCheck) entriesOf(commands ...statestore.Command) ([]statestore.Entry, *statestore.View, error) {
	var entries []statestore.Entry
	keep := func(_ context.Context, appended []statestore.Entry) error {
		entries = append(entries, appended...)
		return nil
	}
	scratch, err := statestore.Open(statestore.Config{Rows: withoutErrors(c.store.View().Rows()), Log: statestore.LogFunc(keep)})
	if err != nil {
		return nil, nil, err
	}
	for _, command := range commands {
		if _, err := scratch.Apply(command); err != nil {
			return nil, nil, err
		}
	}
	return entries, scratch.View(), nil
}

// appendSeveral writes, deletes and writes again the same keys, some of which differ only in letter case.
func (c *logCheck) appendSeveral() (*statestore.View, error) {
	if c.log == nil {
		return c.store.View(), nil
	}
	entries, want, err := c.entriesOf(
		nodeWithMeta("kept", nil), nodeWithMeta("passing", nil), statestore.RemoveNode{Node: "kept"}, nodeWithMeta("KEPT", nil),
		statestore.RemoveNode{Node: "passing"}, nodeWithMeta("kept", map[string]string{"lines": "one\ntwo"}), nodeWithMeta("é/ '", nil),
	)
	if err != nil {
		return nil, err
	}
	if err := c.log.Append(context.Background(), entries); err != nil {
		return nil, err
	}
	if barrier, isBarrier := c.log.(statestore.Barrier); isBarrier {
		if err := barrier.Barrier(context.Background()); err != nil {
			return nil, fmt.Errorf("the barrier fails: %w", err)
		}
	}
	return want, nil
}

func (c *logCheck) commitConcurrently() (*statestore.View, error) {
	const writers, commitsEach = 8, 4
	failures := make([]error, writers)
	var writing sync.WaitGroup
	for i := range writers {
		writing.Go(func() {
			for n := 0; n < commitsEach && failures[i] == nil; n++ {
				failures[i] = guarded(func() error { return c.commit(nodeWithMeta(volume.NodeID(fmt.Sprint("writer", i, "-", n)), nil)) })
			}
		})
	}
	writing.Wait()
	return c.store.View(), errors.Join(failures...)
}

// appendAfterClose is the one failure that can be caused in any log. The log must not hide it.
func (c *logCheck) appendAfterClose() (*statestore.View, error) {
	if _, closes := c.log.(io.Closer); !closes {
		return c.store.View(), nil
	}
	entries, written, err := c.entriesOf(nodeWithMeta("late", nil))
	if err != nil {
		return nil, err
	}
	if err := c.store.Close(); err != nil {
		return nil, err
	}
	switch err := c.log.Append(context.Background(), entries); {
	case err == nil:
		return written, nil
	case errors.Is(err, statestore.ErrNotWritten):
		return c.store.View(), nil
	}
	// The append is in doubt, so either state will do.
	before := c.store.View()
	if c.store, c.log, err = c.open(c.dir); err != nil {
		return nil, err
	}
	if c.store.View().Index() == written.Index() {
		return written, nil
	}
	return before, nil
}

// commitLarge commits one row of about a megabyte, with a thousand small ones.
func (c *logCheck) commitLarge() (*statestore.View, error) {
	meta := map[string]string{}
	for i := range 20 {
		meta[fmt.Sprint(i)] = strings.Repeat("x", 60_000)
	}
	batch := []statestore.Command{nodeWithMeta("large", meta)}
	for i := range 1000 {
		batch = append(batch, nodeWithMeta(volume.NodeID(fmt.Sprint("small", i)), nil))
	}
	_, err := c.store.Apply(batch...)
	return c.store.View(), err
}

// restore takes the store back to a lower index, and commits on top of that.
func (c *logCheck) restore() (*statestore.View, error) {
	backup := statestore.New()
	if _, err := backup.Apply(nodeWithMeta("restored", nil)); err != nil {
		return nil, err
	}
	var snapshot bytes.Buffer
	if err := backup.View().Save(&snapshot); err != nil {
		return nil, err
	}
	if err := c.store.Restore(&snapshot); err != nil {
		return nil, err
	}
	_, err := c.store.Apply(nodeWithMeta("later", nil))
	return c.store.View(), err
}
