//go:build linux

package realmounts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func usage(t *testing.T, c *cluster) {
	const written = 1 << 20
	r := c.startReplica(0, "n2")
	before := r.usage()
	must.Positive(t, before.Bytes.Total)
	must.Between(t, 0, before.Bytes.Free, before.Bytes.Total)
	if !c.driver.sized {
		return // the figures are those of a file system that others write too
	}
	must.Eq(t, r.fileSystemBytes(), before.Bytes.Total)

	must.NoError(t, os.WriteFile(filepath.Join(r.path(), "filler"), make([]byte, written), 0o600))
	after := r.usage()
	must.GreaterEq(t, before.Bytes.Used+written, after.Bytes.Used)
	must.LessEq(t, before.Bytes.Free-written, after.Bytes.Free)
	if before.Inodes.Total > 0 {
		must.Eq(t, before.Inodes.Used+1, after.Inodes.Used)
	}
}

// usage asks the replica's node how full its volume is.
func (r *replica) usage() volume.Usage {
	mount, err := csiplugin.FindMount(r.store.View(), r.volume().Spec.Key())
	must.NoError(r.t, err)
	usage, err := r.machines[mount.Node].client.Load().Usage(r.t.Context(), mount)
	if volume.ReasonOf(err) == volume.Unsupported {
		r.lacks("volume statistics")
	}
	must.NoError(r.t, err)
	return usage
}
