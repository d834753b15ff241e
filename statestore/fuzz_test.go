package statestore_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The fuzzers make up contents, give them a good header and checksums, and use whatever decodes.

// inFormat returns a header of format 2 as that of format 1, if asked.
func inFormat(header string, format1 bool) string {
	if format1 {
		return header[:4] + "\x01"
	}
	return header
}

func FuzzDecodeCommands(f *testing.F) {
	f.Add(contentsOf(golden(f, "v1/literal-commands")), true)
	for _, batch := range readStoredLog(f, "v1/histories/01/log")[:20] {
		f.Add(contentsOf(encodeCommands(f, batch.commands...)), false)
	}
	for _, command := range append(everyCommand(), write("e", "n1"), statestore.FenceNode{Node: "n1"}, sized(fixture.Host("data", "n1", 0), 20, 0)) {
		f.Add(contentsOf(encodeCommands(f, command)), false)
	}
	f.Fuzz(func(t *testing.T, contents []byte, format1 bool) {
		commands, err := statestore.DecodeCommands(sealed(inFormat(commandsHeader, format1), contents))
		if err != nil {
			must.ErrorIs(t, err, volume.Invalid)
			return
		}
		s := restoreGolden(t, "v1/snapshot")
		if _, err := s.Apply(commands...); err == nil {
			s.Do()
			must.NoError(t, s.Restore(bytes.NewReader(s.Snapshot())))
		}
	})
}

func FuzzDecodeStep(f *testing.F) {
	f.Add(contentsOf(golden(f, "v1/literal-publish")), true)
	f.Add(contentsOf(golden(f, "v2/literal-publish")), false)
	f.Fuzz(func(t *testing.T, contents []byte, format1 bool) {
		step, err := statestore.DecodeStep(sealed(inFormat(stepHeader, format1), contents))
		if err != nil {
			must.ErrorIs(t, err, volume.Invalid)
			return
		}
		encoded := statestore.EncodeStep(step)
		must.Eq(t, encoded, statestore.EncodeStep(decodeStep(t, encoded)))
	})
}

// windDown checks that a store answers queries, and that every claim in it can be ended.
func windDown(t *testing.T, store *statestore.Store) {
	describe(t, store.View())
	for alloc := range store.View().Allocs() {
		store.View().WaitsFor(alloc.ID)
		successor := alloc
		successor.ID = "successor"
		_ = feasibility.NewPlan(store.View()).Match(successor).Explain()
		_, _ = store.Apply(statestore.Release{Alloc: alloc.ID})
	}
	for range 8 {
		for step := range store.View().Steps() {
			_, _ = store.Apply(statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{ExternalID: step.Token.Volume.String()}})
		}
	}
	if commandsCanNameEverything(store.View()) {
		must.SliceEmpty(t, slices.Collect(store.View().Allocs()))
	}
}

// commandsCanNameEverything is false for made-up IDs that no command accepts. Loading lets them in,
// since it does not ask today's validation of old rows.
func commandsCanNameEverything(view *statestore.View) bool {
	for alloc := range view.Allocs() {
		if check.ID(alloc.ID) != "" {
			return false
		}
	}
	for step := range view.Steps() {
		if step.Token.Volume.Validate() != nil {
			return false
		}
	}
	return true
}

// tryRestore checks that a snapshot is refused, or else gives a store that works.
func tryRestore(t *testing.T, contents []byte, format1 bool) error {
	store := statestore.NewOn(statestore.Tree())
	err := store.Restore(bytes.NewReader(sealedSnapshot(inFormat(snapshotHeader, format1), contents)))
	if err != nil {
		must.ErrorIs(t, err, volume.Invalid)
		return err
	}
	windDown(t, store)
	return nil
}

func FuzzRestore(f *testing.F) {
	f.Add(contentsOfSnapshot(golden(f, "v1/snapshot")), true)
	f.Add(contentsOfSnapshot(golden(f, "v2/snapshot")), false)
	f.Fuzz(func(t *testing.T, contents []byte, format1 bool) { _ = tryRestore(t, contents, format1) })
}

// tryRow checks that a row is refused, or else can be read and encoded. It then opens a store with
// that row in place of the one under its key.
func tryRow(t *testing.T, sound []statestore.Row, contents []byte) {
	row, err := statestore.DecodeRow(sealed(rowHeader, contents))
	if err != nil {
		must.ErrorIs(t, err, volume.Invalid)
		return
	}
	row.Counters()
	row.Node()
	row.Volume()
	row.Pin()
	row.Alloc()
	row.Attachment()
	again, err := statestore.DecodeRow(marshal(t, row))
	must.NoError(t, err)
	must.Eq(t, marshal(t, row), marshal(t, again))

	others := slices.DeleteFunc(slices.Clone(sound), func(other statestore.Row) bool { return other.Key() == row.Key() })
	store, err := statestore.Open(statestore.Config{Backend: statestore.Tree(), Rows: yieldRows(append(others, row))})
	if err != nil {
		must.ErrorIs(t, err, volume.Invalid)
		return
	}
	windDown(t, store)
}

func FuzzDecodeRow(f *testing.F) {
	sound := slices.Collect(restoreGolden(f, "v2/snapshot").View().Rows())
	for _, row := range sound {
		f.Add(contentsOf(marshal(f, row)))
	}
	f.Fuzz(func(t *testing.T, contents []byte) { tryRow(t, sound, contents) })
}

// tryEntry gives an entry to a follower that has had the earlier ones. The follower must stay as it
// was, or else reach a state that works and that can be saved and restored.
func tryEntry(t *testing.T, earlier [][]byte, contents []byte) {
	entry, err := statestore.DecodeEntry(sealed(entryHeader, contents))
	if err != nil {
		must.ErrorIs(t, err, volume.Invalid)
		return
	}
	entry.Changes()
	s := fixture.NewStore(t)
	for _, stored := range earlier {
		sound, err := statestore.DecodeEntry(stored)
		must.NoError(t, err)
		must.NoError(t, errorOf(s.Follower().Apply(sound)))
	}
	before := s.View()
	result, err := s.Follower().Apply(entry)
	if err != nil || result.Skipped {
		must.True(t, result.Skipped || volume.ReasonOf(err) == volume.Invalid, must.Sprint(err))
		must.EqOp(t, before, s.View())
		return
	}
	must.EqOp(t, entry.Version(), s.View().Version())
	must.NoError(t, s.Restore(bytes.NewReader(s.Snapshot())))
	windDown(t, s.Store)
}

func FuzzDecodeEntry(f *testing.F) {
	entries := goldenLines(f, "v2/entries")
	for i, stored := range entries {
		f.Add(uint8(i), contentsOf(stored))
	}
	f.Fuzz(func(t *testing.T, after uint8, contents []byte) {
		tryEntry(t, entries[:min(int(after), len(entries))], contents)
	})
}

// nearMisses returns contents with each byte changed in a few ways.
func nearMisses(contents []byte) (damaged [][]byte) {
	for i := range contents {
		for _, change := range []byte{1, 64, 255} {
			miss := slices.Clone(contents)
			miss[i] += change
			damaged = append(damaged, miss)
		}
	}
	return damaged
}

func TestAnEntryWithAGoodChecksumAndImpossibleChangesIsRefused(t *testing.T) {
	entries := goldenLines(t, "v2/entries")
	const attachEntry = 7 // the first to change an attachment that exists
	for _, damaged := range nearMisses(contentsOf(entries[attachEntry])) {
		tryEntry(t, entries[:attachEntry], damaged)
	}
}

func TestASnapshotWithGoodChecksumsAndImpossibleRowsIsRefused(t *testing.T) {
	for name, format1 := range map[string]bool{"v1/snapshot": true, "v2/snapshot": false} {
		whole := contentsOfSnapshot(golden(t, name))
		must.NoError(t, tryRestore(t, whole, format1))
		var causes strings.Builder
		for _, damaged := range nearMisses(whole) {
			fmt.Fprintln(&causes, tryRestore(t, damaged, format1))
		}
		for _, cause := range []string{
			"malformed", "out of place", "its node index is another node's", "cannot owe the step", "its volume is missing",
			"matches no request", "serial was never issued", "conflicts with another", "a mounted claim has no attachment",
		} {
			must.True(t, strings.Contains(causes.String(), cause), must.Sprint(cause))
		}
	}
}
