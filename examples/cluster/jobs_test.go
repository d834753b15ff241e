//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// writeDatabase writes db.json, in which each replica has a CSI volume of its own.
func writeDatabase(t *testing.T, replicas int, template string) {
	write(t, "db.json", fmt.Sprintf(`{"Job": "db", "Replicas": %d, "Requests": {"Name": "data", "Kind": "csi", "Source": "db",
		"PerAlloc": true, "Access": "single-node-writer", "Template": {"Plugin": "store", %s}}}`, replicas, template))
}

func liveAllocs(t *testing.T) (ids []volume.AllocID) {
	for _, claim := range decoded[[]api.Claim](t, "alloc status -json") {
		if claim.Phase.Live() {
			ids = append(ids, claim.Alloc)
		}
	}
	return ids
}

func waitForSizes(t *testing.T, want ...int64) {
	t.Helper()
	waitFor(t, fmt.Sprint("the sizes ", want), func() bool {
		all := decoded[[]statestore.VolumeInfo](t, "volume status -json")
		return slices.EqualFunc(all, want, func(v statestore.VolumeInfo, bytes int64) bool { return v.Status.Bytes == bytes })
	})
}

func TestRunRetiresTheReplicasThatItDrops(t *testing.T) {
	plugin := serveStorage(t)
	startDev(t, "-csi", "store="+plugin.socket)
	writeDatabase(t, 4, `"Reclaim": true`)
	succeeds(t, "run db.json")
	waitForMounts(t)
	must.Eq(t, "db[0] db[1] db[2] db[3]", volumeIDs(t, "-job db"))

	writeDatabase(t, 3, `"Reclaim": true`)
	succeeds(t, "run db.json", "Volume db[3] is to be deleted")
	succeeds(t, "volume status db[3]", "ready,delete-when-idle")
	must.False(t, plugin.got("DeleteVolume"))
	succeeds(t, "alloc release -job db -stopped")
	waitForVolumes(t, "db[0] db[1] db[2]")

	t.Run("a file that has dropped Reclaim deletes nothing", func(t *testing.T) {
		writeDatabase(t, 2, `"Reclaim": false`)
		fails(t, "run db.json", "db[2]", "no longer says", "volume disown", "job retire")
		must.Len(t, 3, liveAllocs(t))
		succeeds(t, "volume disown db[2]")
		succeeds(t, "run db.json", "the volume db[0] exists, so it does not take its template's Reclaim")
		succeeds(t, "alloc release -job db -stopped")
		waitForMounts(t)
	})
	t.Run("job retire stops the replicas too", func(t *testing.T) {
		fails(t, "job retire bd", "not-found")
		fails(t, "job retire db -group mian", "not-found")
		fails(t, "job retire db -group=", "-group is empty")
		succeeds(t, "job retire db -group main -from 1", "Volume db[1] is to be deleted")
		must.Len(t, 1, liveAllocs(t))
		succeeds(t, "job retire db", "Volume db[0] is to be deleted")
		succeeds(t, "alloc release -job db -stopped")
		waitForVolumes(t, "db[2]")
	})
}

func TestRunGrowsTheVolumesOfALargerTemplate(t *testing.T) {
	plugin := serveStorage(t, "EXPAND_VOLUME")
	startDev(t, "-csi", "store="+plugin.socket)
	writeDatabase(t, 2, `"MinBytes": "1GiB", "MaxBytes": "1GiB"`)
	succeeds(t, "run db.json")
	waitForMounts(t)
	running := liveAllocs(t)

	writeDatabase(t, 2, `"MinBytes": "2GiB", "MaxBytes": "4GiB"`)
	succeeds(t, "run db.json", "Volume db[0] is to grow", "Volume db[1] is to grow")
	waitForSizes(t, 2<<30, 2<<30)
	must.Eq(t, running, liveAllocs(t))
	must.StrNotContains(t, succeeds(t, "run db.json"), "grow")

	writeDatabase(t, 2, `"MinBytes": "1TiB", "MaxBytes": "1TiB"`)
	fails(t, "run db.json", "soft-mandatory")
	fails(t, "job grow db data 1TiB -max 1TiB", "soft-mandatory")
	fails(t, "job grow db dtaa 3GiB", "not-found", "dtaa")
	fails(t, "job grow db data lots", "min is not a size")
	fails(t, "job grow db data 5GiB", "capacity")
	succeeds(t, "quota set -bytes 9GiB")
	fails(t, "job grow db data 5GiB -max 5GiB", "quota") // one would fit
	waitForSizes(t, 2<<30, 2<<30)
	succeeds(t, "job grow db data 3GiB", "Volume db[1] is to grow")
	waitForSizes(t, 3<<30, 3<<30)

	succeeds(t, "volume disown db[1]")
	writeDatabase(t, 2, `"MinBytes": "4GiB"`)
	succeeds(t, "run db.json", "Volume db[0] is to grow", "the volume db[1] exists, so it does not take its template's MinBytes")
}

func TestAVolumeThatAStickyReplicaTakesOverIsGrownAtOnce(t *testing.T) {
	startDev(t)
	write(t, "v.hcl", `type = "host", id = "old", name = "db", capacity_min = "1GiB"`)
	succeeds(t, "volume create v.hcl")
	write(t, "g.json", `{"Job": "db", "Requests": {"Name": "v", "Kind": "host", "Source": "db", "Sticky": true,
		"Template": {"Plugin": "mkdir", "MinBytes": "2GiB"}}}`)
	succeeds(t, "run g.json", "Volume old is to grow")
	shows(t, "volume status old", `Requested +2.0 GiB`)
}

func TestASuccessorWaitsForADiskThatGrowsOffline(t *testing.T) {
	plugin := serveStorage(t, "EXPAND_VOLUME")
	plugin.replies.Store("GetPluginCapabilities", `{"capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}, {"volumeExpansion": {"type": "OFFLINE"}}]}`)
	startDev(t, "-csi", "store="+plugin.socket)
	writeDatabase(t, 1, `"MinBytes": "1GiB"`)
	succeeds(t, "run db.json")
	waitForMounts(t)
	succeeds(t, "alloc release -job db")
	waitForNoClaims(t)

	writeDatabase(t, 1, `"MinBytes": "2GiB"`)
	succeeds(t, "run db.json")
	waitForMounts(t)
	must.EqOp(t, 2<<30, decoded[api.Volume](t, "volume status db[0] -json").Status.Bytes)
}

func TestScratchGoesWithItsAlloc(t *testing.T) {
	startDev(t)
	const group = `{"Job": "batch", "Replicas": 2, "Requests": {"Name": "tmp", "Kind": "host", "Scratch": true, "Template": {"Plugin": "mkdir", "MinBytes": %q}}}`
	write(t, "g.json", fmt.Sprintf(group, "1TiB"))
	fails(t, "run g.json", "soft-mandatory")
	write(t, "g.json", fmt.Sprintf(group, "1GiB"))
	succeeds(t, "run g.json")
	waitForMounts(t)
	first := decoded[[]api.Claim](t, "run g.json -json")
	must.Len(t, 2, first)
	must.NotEq(t, first[0].Path, first[1].Path)

	write(t, "g.json", fmt.Sprintf(group, "2GiB"))
	succeeds(t, "run g.json")
	succeeds(t, "alloc release -job batch -stopped")
	waitFor(t, "the first two volumes to go", func() bool { return decoded[[]api.Quota](t, "quota status -json")[0].Used.Bytes == 2*(2<<30) })
	for _, claim := range first {
		must.DirNotExists(t, claim.Path)
	}
	succeeds(t, "alloc release -job batch")
	waitForVolumes(t, "")
}

func TestAReplicaThatComesBackFindsTheDataThatWasKept(t *testing.T) {
	c := startTrio(t, t.TempDir())
	t.Setenv("BERTH_DATA_DIR", c.servers[0].dir)
	t.Chdir(t.TempDir())
	scaleTo := func(replicas int) []api.Claim {
		write(t, "g.json", fmt.Sprintf(`{"Job": "db", "Replicas": %d,
			"Requests": {"Name": "v", "Kind": "host", "Source": "db", "Sticky": true, "Template": {"Plugin": "mkdir"}}}`, replicas))
		succeeds(t, "run g.json")
		return decoded[[]api.Claim](t, "alloc status -json")
	}
	scaleTo(1)
	waitForMounts(t)
	original := scaleTo(1)[0]
	write(t, filepath.Join(original.Path, "rows"), "kept")
	for range 8 { // each alloc meets the nodes in another order
		scaleTo(0)
		succeeds(t, "alloc release -job db")
		must.SliceEmpty(t, decoded[[]claims.Pin](t, "alloc pins -json"))
		back := scaleTo(1)[0]
		must.Eq(t, original.Volume, back.Volume)
		rows, err := os.ReadFile(filepath.Join(back.Path, "rows"))
		must.NoError(t, err)
		must.Eq(t, "kept", string(rows))
	}

	succeeds(t, "job retire db")
	succeeds(t, "alloc release -job db")
	succeeds(t, "node drain "+string(original.Node))
	succeeds(t, "run g.json", "db.main[0] starts on a new volume, and its earlier data stays in "+original.Volume.Key.ID)
}
