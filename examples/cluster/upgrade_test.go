//go:build unix

package main

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// unpackRelease returns a copy of the data directories that testdata/write-989441c.sh had the
// release write. Their logs hold commands, and their snapshots have format 1.
func unpackRelease(t *testing.T) (root string) {
	archive, err := zip.OpenReader("testdata/989441c.zip")
	must.NoError(t, err)
	root = t.TempDir()
	must.NoError(t, os.CopyFS(root, archive))
	must.NoError(t, archive.Close())
	for _, id := range trioIDs {
		must.NoError(t, os.Chmod(filepath.Join(root, string(id)), 0o700))
	}
	return root
}

// summary has a line for each volume and each claim.
func (c *trio) summary() (lines []string) {
	for _, v := range mustAsk[api.Page](c, "GET", "/v1/volumes", "").Volumes {
		lines = append(lines, fmt.Sprintf("%s is %v at %s:%s", v.Spec.ID, v.Status.State, v.Spec.Node, v.Status.Path))
	}
	for _, claim := range mustAsk[[]api.Claim](c, "GET", "/v1/allocs", "") {
		lines = append(lines, fmt.Sprintf("%s is %v on %s", claim.Replica.Job, claim.Phase, claim.Volume.Key.ID))
	}
	return lines
}

func TestTheReleasesDataDirectoriesOpen(t *testing.T) {
	w := &workload{trio: startTrio(t, unpackRelease(t))}
	w.settle()
	volumes := []string{"early is ready at n0:/usr", "late is ready at n2:/dev", "middle is ready at n1:/etc"}
	must.SliceContainsAll(t, append(volumes,
		"first is granted on early", "second is stopping on middle", "second is waiting on middle",
	), w.summary())

	_, _, err := ask[statestore.Result](t.Context(), w.trio, "DELETE", "/v1/volume/early", "")
	must.ErrorIs(t, err, volume.InUse)
	mustAsk[[]volume.AllocID](w.trio, "POST", "/v1/allocs/release?job=second&stopped=true", "")
	mustAsk[api.Placed](w.trio, "POST", "/v1/allocs", writerOf("third", "late"))

	// A kill leaves no snapshot, so each server now replays commands with changes behind them.
	w.restartAll(syscall.SIGKILL)
	w.settle()
	must.SliceContainsAll(t, append(volumes,
		"first is granted on early", "second is granted on middle", "third is granted on late",
	), w.summary())
	w.finalState() // the three began from different snapshots, and must end with the same bytes
}
