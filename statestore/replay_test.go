package statestore_test

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
)

// storedBatch is one entry of a log of format 1 commands, with what its release made of it.
type storedBatch struct {
	commands []statestore.Command
	accepted bool
}

func readStoredLog(t testing.TB, name string) (log []storedBatch) {
	for line := range strings.Lines(string(golden(t, name))) {
		verdict, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		data, err := base64.StdEncoding.DecodeString(encoded)
		must.NoError(t, err)
		log = append(log, storedBatch{commands: decodeCommands(t, data), accepted: verdict == "accepted"})
	}
	return log
}

// replay applies a whole log, as a host does after a restart. The store skips what it already has.
func replay(t *testing.T, s fixture.Store, log []storedBatch) {
	for i, batch := range log {
		result, err := s.ApplyAt(uint64(i+1), batch.commands...)
		if !result.Skipped {
			must.EqOp(t, batch.accepted, err == nil, must.Sprintf("line %d, %#v: %v", i+1, batch.commands, err))
		}
	}
}

func TestFormat1HistoriesReplayExactlyAndThenUpgrade(t *testing.T) {
	histories, err := fs.Glob(os.DirFS("testdata"), "v1/histories/*")
	must.NoError(t, err)
	must.Len(t, 10, histories)
	for _, dir := range histories {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			log := readStoredLog(t, filepath.Join(dir, "log"))
			reference := restoreGolden(t, filepath.Join(dir, "final.snapshot"))
			must.EqOp(t, uint64(len(log)), reference.View().Index())
			final := reference.Snapshot()
			_, err := reference.Apply()
			must.NoError(t, err)
			upgraded := reference.Snapshot()

			for from, s := range map[string]fixture.Store{
				"nothing":  fixture.NewStore(t),
				"half-way": restoreGolden(t, filepath.Join(dir, "half-way.snapshot")),
				"the end":  restoreGolden(t, filepath.Join(dir, "final.snapshot")),
			} {
				replay(t, s, log)
				must.True(t, bytes.Equal(final, s.Snapshot()), must.Sprint("the state replayed from ", from))

				_, err := s.Apply()
				must.NoError(t, err)
				must.True(t, bytes.Equal(upgraded, s.Snapshot()), must.Sprint("the upgraded state replayed from ", from))
				must.NoError(t, storetest.CheckInvariants(s.View()))
			}
		})
	}
}
