//go:build unix

package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
)

// volumeIDs returns the IDs that "volume status" lists with some flags.
func volumeIDs(t *testing.T, flags string) string {
	t.Helper()
	var ids []string
	for _, v := range decoded[[]statestore.VolumeInfo](t, "volume status -json "+flags) {
		ids = append(ids, v.Spec.ID)
	}
	return strings.Join(ids, " ")
}

func waitForVolumes(t *testing.T, ids string) {
	t.Helper()
	waitFor(t, fmt.Sprintf("the volumes to be %q", ids), func() bool { return volumeIDs(t, "") == ids })
}

func TestPausingAndDeletingWhenIdle(t *testing.T) {
	startDev(t)
	write(t, "v.hcl", `type = "host", id = "v", name = "v"`)
	for _, job := range []string{"a", "b"} {
		write(t, job+".json", `{"Job": "`+job+`", "Requests": {"Name": "v", "Kind": "host", "Source": "v"}}`)
	}
	succeeds(t, "volume create v.hcl")
	path := decoded[api.Volume](t, "volume status v -json").Status.Path
	succeeds(t, "run a.json")

	succeeds(t, "volume pause v")
	fails(t, "run b.json", "b.main[0] fits on no node")
	succeeds(t, "volume delete -when-idle v", "once it is idle")
	succeeds(t, "volume status", "ready,paused,delete-when-idle")
	succeeds(t, "volume resume v", "resume it again")
	must.StrNotContains(t, succeeds(t, "volume resume v"), "again")
	succeeds(t, "run b.json", "granted")

	succeeds(t, "volume delete -when-idle v")
	succeeds(t, "alloc release -job a")
	succeeds(t, "volume status v", "ready,delete-when-idle")
	must.DirExists(t, path)
	succeeds(t, "alloc release -job b")
	waitForVolumes(t, "")
	must.DirNotExists(t, path)
}

func TestLabels(t *testing.T) {
	dev := startDev(t)
	write(t, "a.hcl", hostSpec("a", `labels { team = "search", tier = "1" }`))
	write(t, "b.hcl", hostSpec("b"))
	succeeds(t, "volume create a.hcl")
	succeeds(t, "volume create b.hcl")
	must.Eq(t, "a", volumeIDs(t, "-label team=search"))

	succeeds(t, "volume label b team=search query=a=b,c")
	succeeds(t, "volume label a -remove team")
	must.Eq(t, "b", volumeIDs(t, "-label team=search"))
	must.Eq(t, "b", volumeIDs(t, "-label query=a=b,c"))
	shows(t, "volume status a", `Labels +tier=1$`)
	fails(t, "volume label a", "KEY=VALUE")
	fails(t, "volume label a team", "must be KEY=VALUE")
	fails(t, "volume label a -remove taem", `no key "taem"`)
	fails(t, "volume status -label a=1 -label b=2", "only once")

	t.Run("edits that race are all kept", func(t *testing.T) {
		client := dev.client()
		var edits sync.WaitGroup
		for i := range 16 {
			edits.Go(func() {
				_, err := api.Call[struct{}](t.Context(), client, "POST", fmt.Sprintf("/v1/volumes/label?id=a&set=k%d=v", i), nil)
				test.NoError(t, err)
			})
		}
		edits.Wait()
		must.MapLen(t, 17, decoded[api.Volume](t, "volume status a -json").Spec.Labels)
	})
}

func TestModifying(t *testing.T) {
	plugin := serveStorage(t, "MODIFY_VOLUME")
	startDev(t, "-csi", "store="+plugin.socket)
	write(t, "v.hcl", `type = "csi", plugin_id = "store", id = "db", mutable_parameters { iops = 100, tier = "a" }, secrets { key = "hush" }`, csiCapability)
	succeeds(t, "volume create v.hcl")
	contains(t, plugin.lastRequest(t, "CreateVolume"), "iops")

	succeeds(t, "volume modify db iops=900", "is ready")
	contains(t, plugin.lastRequest(t, "ControllerModifyVolume"), "900", "hush")
	shows(t, "volume status db", `Mutable parameters +iops=900, tier=a$`)

	plugin.refused.Store("ControllerModifyVolume", true)
	fails(t, "volume modify db iops=0", "refused")
	shows(t, "volume status db", `Mutable parameters +iops=900,`, `Due +modify, which waits for "volume retry"`)
	plugin.refused.Clear()
	succeeds(t, "volume retry db")
	shows(t, "volume status db", `Mutable parameters +iops=0,`)

	write(t, "v.hcl", hostSpec("dir"))
	succeeds(t, "volume create v.hcl")
	fails(t, "volume modify dir iops=1", "only for CSI")
}

func TestStuckAndUnused(t *testing.T) {
	began := time.Now().Truncate(time.Millisecond)
	startDev(t)
	for _, id := range []string{"busy", "idle"} {
		write(t, "v.hcl", hostSpec(id))
		succeeds(t, "volume create v.hcl")
	}
	succeeds(t, "stuck -for 0s", "Nothing is stuck")
	write(t, "g.json", writerOf("db", "busy"))
	succeeds(t, "run g.json")
	succeeds(t, "alloc stop -job db")
	succeeds(t, "run g.json")
	write(t, "v.hcl", `type = "host", id = "absent", name = "absent", node_id = "dev", namespace = "other"`, `host_path = "`+t.TempDir()+`/absent"`)
	fails(t, "volume register v.hcl")

	waitFor(t, "the clock to move", func() bool { return len(decoded[api.Stuck](t, "stuck -json -for 0s -namespace other").Steps) == 1 })
	stuck := decoded[api.Stuck](t, "stuck -json -for 0s")
	must.SliceEmpty(t, stuck.Steps)
	must.Len(t, 2, stuck.Claims)
	for _, claim := range stuck.Claims {
		must.NotEq(t, claims.Granted, claim.Phase)
		must.False(t, claim.SinceTime.Time().Before(began))
	}
	shows(t, "stuck -for 0s -namespace *", `20\S+ +alloc \S+ of db.main\[0\] +waiting on busy: `, `20\S+ +volume other/absent +adopt on dev`)
	succeeds(t, "stuck -namespace *", "Nothing is stuck")
	fails(t, "stuck -for -1s", "must be a duration")

	must.Eq(t, "idle", volumeIDs(t, "-unused-for 0s"))
	must.Eq(t, "", volumeIDs(t, "-unused-for 720h"))
	fails(t, "volume status -unused-for 30d", "720h")
}
