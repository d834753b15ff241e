//go:build unix

package main

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func answerSnapshot(plugin *csiPlugin, id, more string) {
	plugin.replies.Store("CreateSnapshot", `{"snapshot": {"snapshotId": "`+id+`", "sizeBytes": 4096`+more+`}}`)
}

const usable = `, "readyToUse": true`

func TestASnapshotIsTakenRestoredAndDeleted(t *testing.T) {
	plugin := serveStorage(t, "CREATE_DELETE_SNAPSHOT")
	dev := startDev(t, "-csi", "store="+plugin.socket)
	events := watch(t, "-json")
	const head = `type = "csi", plugin_id = "store", ` + csiCapability
	write(t, "v.hcl", head, `id = "db", secrets { key = "hush" }`)
	succeeds(t, "volume create v.hcl")
	fails(t, "snapshot take bd monday", "not-found")

	answerSnapshot(plugin, "snap-1", "")
	succeeds(t, "snapshot take db monday -cut -label keep=week -parameter zip=fast", "is cut: external ID snap-1")
	contains(t, plugin.lastRequest(t, "CreateSnapshot"), "hush", "fast")
	write(t, "copy.hcl", head, `id = "copy", from_snapshot = "monday"`)
	fails(t, "volume create copy.hcl", "volume-not-ready")
	waitFor(t, "the poll to show", func() bool { return len(decoded[api.Stuck](t, "stuck -json -for 0s").Steps) == 1 })
	shows(t, "stuck -for 0s", `\S+ +snapshot monday +poll-snapshot`)

	answerSnapshot(plugin, "snap-1", usable)
	waitFor(t, "the snapshot", func() bool { return len(decoded[[]volume.Snapshot](t, "snapshot status -json -state ready")) == 1 })
	succeeds(t, "volume delete db")
	succeeds(t, "volume create copy.hcl", "is ready", "Warning: the plugin named no source")
	contains(t, plugin.lastRequest(t, "CreateVolume"), "snap-1", "4096")
	succeeds(t, "volume create copy.hcl", "update accepted")
	writeDatabase(t, 1, `"FromSnapshot": "monday"`)
	plugin.requests.Clear()
	succeeds(t, "run db.json")
	waitForMounts(t)
	contains(t, plugin.lastRequest(t, "CreateVolume"), "snap-1")

	succeeds(t, "snapshot label monday audit=yes")
	shows(t, "snapshot status monday", `Labels +audit=yes, keep=week$`, `Added +20`)
	shows(t, "snapshot status -source db -label keep=week", `monday +default +db +store +ready +4.0 KiB`)
	must.SliceEmpty(t, decoded[[]volume.Snapshot](t, "snapshot status -json -label keep=year"))
	fails(t, "snapshot status monday -state failed", "not both")
	succeeds(t, "__complete snapshot delete m", "monday\n")
	_, late := dev.curl(dev.read(api.TokenFile), "DELETE", "/v1/snapshots?id=monday&incarnation=1", "")
	contains(t, late, `"Reason":"stale"`)

	printed := succeeds(t, "snapshot status -json") + succeeds(t, "snapshot status monday -json")
	succeeds(t, "snapshot delete monday", "is deleted")
	contains(t, plugin.lastRequest(t, "DeleteSnapshot"), "snap-1", "hush")
	must.StrNotContains(t, printed+events.await(`"removed","Snapshot"`), "Secrets")
}

func TestASnapshotsWaysOut(t *testing.T) {
	plugin := serveStorage(t, "CREATE_DELETE_SNAPSHOT", "LIST_SNAPSHOTS", "LIST_VOLUMES")
	startDev(t, "-csi", "store="+plugin.socket)
	write(t, "v.hcl", `type = "csi", plugin_id = "store", id = "db"`, csiCapability)
	succeeds(t, "volume create v.hcl")
	list := func(more string) {
		plugin.replies.Store("ListSnapshots", `{"entries": [{"snapshot": {"snapshotId": "snap-1", "sizeBytes": 4096`+more+`}}]}`)
	}

	plugin.refused.Store("CreateSnapshot", true)
	fails(t, "snapshot take db s", "failed", "refused")
	succeeds(t, "snapshot status s", `waits for "snapshot retry"`)
	plugin.refused.Clear()
	answerSnapshot(plugin, "snap-1", usable)
	succeeds(t, "snapshot retry s", "is ready")
	fails(t, "snapshot retry s", "no step that has failed")
	shows(t, "reconcile store", `gone-snapshot +snap-1 +s`)

	succeeds(t, "snapshot deregister s")
	must.False(t, plugin.got("DeleteSnapshot"))
	write(t, "s.hcl", `id = "s", plugin_id = "store", external_id = "snap-1"`)
	fails(t, "snapshot register s.hcl", "not-found")
	list("")
	fails(t, "snapshot register s.hcl", "still processing")
	list(usable)
	shows(t, "reconcile store", `unattributed-snapshot +snap-1`)
	succeeds(t, "snapshot register s.hcl", "is ready")
	must.EqOp(t, 4096, decoded[api.Snapshot](t, "snapshot status s -json").Status.Bytes)

	write(t, "s.hcl", `id = "s", plugin_id = "store", external_id = "snap-1", secrets { key = "rotated" }`)
	succeeds(t, "snapshot register s.hcl", "has the file's labels and secrets")
	plugin.refused.Store("DeleteSnapshot", true)
	succeeds(t, "snapshot delete s -detach")
	waitFor(t, "the attempt", func() bool { return plugin.got("DeleteSnapshot") })
	contains(t, plugin.lastRequest(t, "DeleteSnapshot"), "rotated")
	fails(t, "snapshot deregister s", "volume-not-ready")
	succeeds(t, "snapshot deregister s -abandon")

	write(t, "s.hcl", `id = "s", plugin_id = "absent", external_id = "snap-1"`)
	succeeds(t, "snapshot register s.hcl", "could confirm")
	write(t, "s.hcl", `id = "s"`, `plugin = "store"`)
	fails(t, "snapshot register s.hcl", "s.hcl:2: plugin: is not a known key")
}
