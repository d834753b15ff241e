//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// site is one dev server with every kind of storage. Its tests take turns, and use different names.
type site struct {
	*process
	csi *csiPlugin
	// broken is a file. While it exists, the host plugin "flaky" fails.
	broken string
}

func startSite(t *testing.T) site {
	plugins := t.TempDir()
	s := site{csi: serveCSI(t), broken: filepath.Join(t.TempDir(), "broken")}
	write(t, filepath.Join(plugins, "flaky"), `#!/bin/sh
		[ "$1" = fingerprint ] && { echo '{"version": "1.0.0"}'; exit; }
		[ -e '`+s.broken+`' ] && { echo '{"error": "the array is offline"}'; exit 1; }
		dir="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
		[ "$1" = delete ] && { rm -rf "$dir"; exit; }
		mkdir -p "$dir" && echo '{"path": "'"$dir"'", "bytes": 1}'`)
	s.process = startDev(t, "-plugin-dir", plugins, "-csi", "store="+s.csi.socket, "-static", "certs="+t.TempDir())
	return s
}

// TestEveryWayOut meets a refusal or a failure, and follows the way out of it to its end.
func TestEveryWayOut(t *testing.T) {
	s := startSite(t)
	t.Run("pins and owners", s.pinsAndOwners)
	t.Run("a static volume's owner", s.staticOwner)
	t.Run("orphans", s.orphans)
	t.Run("retry and abandon", s.retryAndAbandon)
	t.Run("forget an alloc", s.forgetAlloc)
	t.Run("clear what an update keeps", s.clearKeptValues)
	t.Run("a new CSI capability", s.newCapability)
	t.Run("late requests", s.lateRequests)
	t.Run("refresh", s.refreshAfterRepair)
	t.Run("remove a node that seems to be from before a reboot", s.removeRunningNode)
	t.Run("recover", s.recoverVolumes) // last, since the node loses all its records
}

// stickyWriterOf returns a group of one that keeps to the volume that it first gets.
func stickyWriterOf(job, source string) string {
	return fmt.Sprintf(`{"Job": %q, "Requests": [{"Name": "v", "Kind": "host", "Source": %q, "Sticky": true}]}`, job, source)
}

// runOne runs a group of one, and returns its claim.
func runOne(t *testing.T, group string) api.Claim {
	t.Helper()
	write(t, "group.json", group)
	placed := decoded[[]api.Claim](t, "run group.json -json")
	must.Len(t, 1, placed)
	return placed[0]
}

func runFails(t *testing.T, group string, texts ...string) {
	t.Helper()
	write(t, "group.json", group)
	fails(t, "run group.json", texts...)
}

func createVolume(t *testing.T, id string, spec ...string) api.Volume {
	t.Helper()
	write(t, "volume.hcl", spec...)
	succeeds(t, "volume create volume.hcl", "is ready")
	return volumeNamed(t, id)
}

func volumeNamed(t *testing.T, id string) api.Volume {
	t.Helper()
	return decoded[api.Volume](t, "volume status -json "+id)
}

func waitForState(t *testing.T, id string, state volume.State) api.Volume {
	t.Helper()
	waitFor(t, id+" to be "+state.String(), func() bool { return volumeNamed(t, id).Status.State == state })
	return volumeNamed(t, id)
}

func (site) pinsAndOwners(t *testing.T) {
	createVolume(t, "ledger", hostSpec("ledger", `capability { access_mode = "single-node-writer", attachment_mode = "file-system" }`))
	first := runOne(t, stickyWriterOf("old", "ledger"))
	succeeds(t, "alloc release -job old")
	succeeds(t, "alloc pins", "old.main[0]", "ledger")
	succeeds(t, "volume status ledger", "Owner", "old.main[0]")
	must.Len(t, 0, decoded[[]claims.Pin](t, "alloc pins -json -job new"))
	must.Len(t, 0, decoded[[]claims.Pin](t, "alloc pins -json -namespace other"))
	must.Len(t, 1, decoded[[]claims.Pin](t, "alloc pins -json -namespace *"))

	second := runOne(t, stickyWriterOf("old", "ledger"))
	must.NotEq(t, first.Alloc, second.Alloc)
	succeeds(t, "alloc release -job old")

	runFails(t, stickyWriterOf("new", "ledger"), "pinned")
	fails(t, "alloc pin new.main[0] v ledger", "pinned")
	fails(t, "alloc unpin old -replica old.main[0]", "not both")
	succeeds(t, "alloc unpin -replica old.main[0]")
	runFails(t, stickyWriterOf("new", "ledger"), "old.main[0]") // it is still the owner
	succeeds(t, "volume disown ledger")
	runOne(t, stickyWriterOf("new", "ledger"))
	succeeds(t, "alloc release -job new")

	succeeds(t, "alloc unpin new")
	runFails(t, stickyWriterOf("old", "ledger"), "new.main[0]")
	fails(t, "alloc pin old v ledger", "job.group[index]")
	succeeds(t, "alloc pin old.main[0] v ledger")
	must.EqOp(t, "old", volumeNamed(t, "ledger").Status.Owner.Job)
	runOne(t, stickyWriterOf("old", "ledger"))
	succeeds(t, "alloc release -job old")

	succeeds(t, "alloc unpin old")
	fails(t, "alloc disown old -namespace *", "one namespace")
	succeeds(t, "alloc disown old")
	runOne(t, stickyWriterOf("new", "ledger"))
	succeeds(t, "alloc release -job new")
	fails(t, "volume delete ledger", "pinned")
	succeeds(t, "volume delete -force ledger", "is deleted")
}

func (site) staticOwner(t *testing.T) {
	runOne(t, stickyWriterOf("issuer", "certs"))
	succeeds(t, "alloc release -job issuer")
	succeeds(t, "alloc pins -job issuer", "certs@dev")
	succeeds(t, "alloc unpin issuer")
	runFails(t, stickyWriterOf("renewer", "certs"), "issuer.main[0]")
	fails(t, "volume disown certs", "not-found", "-static-on")
	succeeds(t, "volume disown -static-on dev certs")
	runOne(t, stickyWriterOf("renewer", "certs"))
	succeeds(t, "alloc release -job renewer")

	succeeds(t, "alloc unpin renewer")
	succeeds(t, "alloc pin issuer.main[0] v certs -static-on dev")
	runOne(t, stickyWriterOf("issuer", "certs"))
}

func (site) orphans(t *testing.T) {
	const group = `{"Job": "cache", "Requests": [{"Name": "v", "Kind": "host", "Source": "cache", "Template": {"Plugin": "mkdir", "MinBytes": 1}}]}`
	id := runOne(t, group).Volume.Key.ID
	must.NoError(t, uuid.Validate(id))
	made := waitForState(t, id, volume.Ready)
	rows := filepath.Join(made.Status.Path, "rows")
	write(t, rows, "1")
	succeeds(t, "alloc release -job cache")
	succeeds(t, "volume deregister "+id)

	want := statestore.Orphan{
		Node: "dev", Name: "cache", ID: id, Path: made.Status.Path,
		Namespace: "default", Incarnation: made.Status.Incarnation,
	}
	must.Eq(t, []statestore.Orphan{want}, decoded[[]statestore.Orphan](t, "orphan status -json"))
	succeeds(t, "orphan status", id)
	runFails(t, group, "orphan")
	fails(t, "orphan dismiss dev absent", "not-found")
	fails(t, "orphan forget dev certs", "not-found")

	write(t, "v.hcl", fmt.Sprintf(`type = "host", name = "cache", node_id = "dev", id = %q, host_path = %q`, id, made.Status.Path))
	succeeds(t, "volume register v.hcl", "is ready")
	must.EqOp(t, id, runOne(t, group).Volume.Key.ID)
	succeeds(t, "alloc release -job cache")
	succeeds(t, "volume deregister "+id)

	succeeds(t, "orphan dismiss dev cache")
	must.True(t, decoded[[]statestore.Orphan](t, "orphan status -json")[0].Dismissed)
	runFails(t, group, "name-taken") // there is no other node
	succeeds(t, "orphan forget dev cache")
	must.Len(t, 0, decoded[[]statestore.Orphan](t, "orphan status -json"))

	fresh := waitForState(t, runOne(t, group).Volume.Key.ID, volume.Ready)
	must.FileNotExists(t, filepath.Join(fresh.Status.Path, "rows"))
	must.FileExists(t, rows)
}

func (s site) retryAndAbandon(t *testing.T) {
	write(t, s.broken)
	write(t, "v.hcl", `type = "host", plugin_id = "flaky", id = "array", name = "array"`)
	fails(t, "volume create v.hcl", "offline")
	succeeds(t, "volume status array", "volume retry")
	fails(t, "volume retry array", "retrying create on dev", "offline")
	must.NoError(t, os.Remove(s.broken))
	succeeds(t, "volume retry array", "is ready")
	fails(t, "volume retry array", "no step that has failed")

	path := volumeNamed(t, "array").Status.Path
	write(t, s.broken)
	succeeds(t, "volume delete -detach array")
	waitFor(t, "the failure", func() bool { return strings.Contains(succeeds(t, "volume status array"), "offline") })
	fails(t, "volume deregister -force array", "volume-not-ready")
	succeeds(t, "volume deregister -abandon array")
	fails(t, "volume status array", "not-found")
	must.DirExists(t, path)
}

func csiSpec(id string, more ...string) string {
	return fmt.Sprintf("type = \"csi\", plugin_id = \"store\", id = %q\n%s\n%s", id, csiCapability, strings.Join(more, "\n"))
}

// mountOne runs a group of one on a CSI volume, and waits until that is mounted.
func mountOne(t *testing.T, job, source string) {
	t.Helper()
	runOne(t, csiWriterOf(job, source))
	waitFor(t, "the mount", func() bool { return strings.Contains(succeeds(t, "alloc status -json -job "+job), `"published"`) })
}

func csiWriterOf(job, source string) string {
	return fmt.Sprintf(`{"Job": %q, "Requests": [{"Name": "v", "Kind": "csi", "Source": %q, "Access": "single-node-writer"}]}`, job, source)
}

func (s site) forgetAlloc(t *testing.T) {
	createVolume(t, "disk", csiSpec("disk"))
	mountOne(t, "mounter", "disk")
	fails(t, "alloc forget -job mounter", "release it")

	s.csi.refused.Store("NodeUnpublishVolume", true)
	defer s.csi.refused.Clear()
	succeeds(t, "alloc release -job mounter")
	waitFor(t, "the failure", func() bool { return strings.Contains(succeeds(t, "volume status disk"), "unpublish on dev, which") })
	fails(t, "volume delete disk", "in-use")
	succeeds(t, "alloc forget -job mounter", "is forgotten")
	succeeds(t, "volume delete disk", "is deleted")
}

// clearKeptValues reads what is stored from the plugin, which confirms each registration.
func (s site) clearKeptValues(t *testing.T) {
	const externalID = `external_id = "disk-7"`
	write(t, "v.hcl", csiSpec("kept", externalID,
		`secrets { key = "the-secret" }`, `mount_options { mount_flags = ["the-flag"] }`, `context { key = "the-context" }`))
	succeeds(t, "volume register v.hcl")

	write(t, "v.hcl", csiSpec("kept", externalID))
	kept := []string{"the-secret", "the-flag", "the-context"}
	for i, flag := range []string{"-clear-secrets", "-clear-mount-flags", "-clear-context"} {
		succeeds(t, "volume register v.hcl", "update accepted")
		contains(t, s.csi.lastRequest(t, "ValidateVolumeCapabilities"), kept[i:]...)
		succeeds(t, "volume register v.hcl "+flag)
		succeeds(t, "volume register v.hcl")
		must.StrNotContains(t, s.csi.lastRequest(t, "ValidateVolumeCapabilities"), kept[i])
	}
	succeeds(t, "volume deregister kept")
}

func (s site) newCapability(t *testing.T) {
	createVolume(t, "grown", csiSpec("grown", `secrets { key = "kept-secret" }`))
	write(t, "v.hcl", csiSpec("grown", `capability { access_mode = "multi-node-reader-only", attachment_mode = "file-system" }`))

	s.csi.refused.Store("ValidateVolumeCapabilities", true)
	must.StrNotContains(t, fails(t, "volume create v.hcl", "refused"), "policy")
	must.Len(t, 1, volumeNamed(t, "grown").Spec.Capabilities)
	createVolume(t, "grown", csiSpec("grown")) // nothing is new, so the plugin is not asked

	s.csi.refused.Clear()
	succeeds(t, "volume create v.hcl", "update accepted")
	contains(t, s.csi.lastRequest(t, "ValidateVolumeCapabilities"), "disk-7", "MULTI_NODE_READER_ONLY", "kept-secret")
	must.Len(t, 2, volumeNamed(t, "grown").Spec.Capabilities)
}

func (s site) lateRequests(t *testing.T) {
	old := createVolume(t, "reborn", hostSpec("reborn"))
	succeeds(t, "volume delete reborn")
	reborn := createVolume(t, "reborn", hostSpec("reborn"))
	succeeds(t, "node unfence dev")

	token := s.read(api.TokenFile)
	late := fmt.Sprint("incarnation=", old.Status.Incarnation)
	for _, request := range []string{
		"DELETE /v1/volume/reborn?" + late,
		"DELETE /v1/volume/reborn?deregister=true&" + late,
		"POST /v1/volumes/create?" + late,
		"POST /v1/volumes/move?id=reborn&node=dev&path=/elsewhere&" + late,
		"POST /v1/volumes/recover?id=reborn&" + late,
		"POST /v1/volumes/retry?id=reborn&" + late,
		"POST /v1/volumes/disown?id=reborn&" + late,
		"POST /v1/pins?id=reborn&replica=j.g[0]&request=v&" + late,
		"POST /v1/node/dev/unfence?epoch=0",
	} {
		method, target, _ := strings.Cut(request, " ")
		status, body := s.curl(token, method, target, hostSpec("reborn", `capacity_min = 2`))
		must.EqOp(t, http.StatusConflict, status, must.Sprint(request, body))
		must.StrContains(t, body, `"Reason":"stale"`)
	}
	_, body := s.curl(token, "POST", "/v1/volumes/create?incarnation=0", hostSpec("reborn", `capacity_min = 2`))
	must.StrContains(t, body, `"Reason":"exists"`)
	must.Eq(t, reborn, volumeNamed(t, "reborn"))
}

func (site) refreshAfterRepair(t *testing.T) {
	path := createVolume(t, "repaired", hostSpec("repaired")).Status.Path
	must.NoError(t, os.Rename(path, path+".away"))
	succeeds(t, "node refresh dev")
	succeeds(t, "volume status repaired", "unavailable", path)
	must.NoError(t, os.Rename(path+".away", path))
	succeeds(t, "node refresh dev")
	must.EqOp(t, volume.Ready, volumeNamed(t, "repaired").Status.State)
}

func (s site) removeRunningNode(t *testing.T) {
	stored := func() api.Node {
		nodes := decoded[[]api.Node](t, "node status -json")
		return append(nodes, api.Node{})[0]
	}
	report := stored().Fingerprint
	bootID := report.BootID
	if bootID == "" {
		t.Skip("this system has no boot ID")
	}
	report.BootID = "another"
	body, err := json.Marshal(report)
	must.NoError(t, err)
	_, err = api.Call[statestore.Result](t.Context(), s.client(), "POST", "/leader/report", body)
	must.NoError(t, err)
	s.waitForLog("remove the node")

	succeeds(t, "node drain dev")
	succeeds(t, "node remove dev")
	waitFor(t, "the node's own report", func() bool { return stored().Fingerprint.BootID == bootID })
	must.EqOp(t, fingerprint.Draining, stored().Status)
	succeeds(t, "node undrain dev")
}

func (s site) recoverVolumes(t *testing.T) {
	whole := createVolume(t, "whole", hostSpec("whole"))
	rows := filepath.Join(whole.Status.Path, "rows")
	write(t, rows, "1")
	lost := createVolume(t, "lost", hostSpec("lost"))

	s.signal(syscall.SIGKILL)
	must.NoError(t, os.RemoveAll(filepath.Join(s.dir, "node")))
	must.NoError(t, os.RemoveAll(lost.Status.Path))
	s.start()
	s.waitForLog("msg=ready")

	message := waitForState(t, "whole", volume.Unavailable).Status.Message
	must.NotEq(t, "", message)
	succeeds(t, "volume status whole", message)
	succeeds(t, "volume recover whole", "is ready")
	must.FileExists(t, rows)
	fails(t, "volume recover -accept-loss whole", "stale")

	fails(t, "volume recover lost", "failed")
	must.DirNotExists(t, lost.Status.Path)
	runFails(t, writerOf("survivor", "lost"))
	succeeds(t, "volume recover -accept-loss lost", "is ready")
	must.DirExists(t, volumeNamed(t, "lost").Status.Path)
	must.EqOp(t, claims.Granted, runOne(t, writerOf("survivor", "lost")).Phase)
}

func TestRetiringANode(t *testing.T) {
	c := startTrio(t, t.TempDir())
	leader := c.leader()
	retired := (leader + 1) % len(trioIDs)
	from := string(trioIDs[retired])
	to := string(trioIDs[leader])
	t.Setenv("BERTH_DATA_DIR", c.servers[(leader+2)%len(trioIDs)].dir) // so that every request is forwarded
	t.Chdir(t.TempDir())

	const group = `{"Job": "db", "Requests": [{"Name": "v", "Kind": "host", "Source": "db", "Sticky": true}]}`
	spec := fmt.Sprintf(`type = "host", plugin_id = "mkdir", node_id = %q`, from)
	write(t, "v.hcl", spec, `name = "db"`)
	succeeds(t, "volume create v.hcl")
	id := runOne(t, group).Volume.Key.ID
	must.NoError(t, uuid.Validate(id))
	original := volumeNamed(t, id).Status.Path
	write(t, filepath.Join(original, "rows"), "1")

	const cache = `{"Job": "cache", "Requests": [{"Name": "v", "Kind": "host", "Source": "cache", "Template": {"Plugin": "mkdir", "MinBytes": 1}}]}`
	createVolume(t, "cache", spec, `id = "cache", name = "cache"`)
	succeeds(t, "volume deregister cache")

	fails(t, "node drain typo", "node-unknown")
	succeeds(t, "node drain "+from)
	succeeds(t, "node status", "draining")
	succeeds(t, "alloc release -node "+from)
	runFails(t, group, "fits on no node")
	succeeds(t, "node undrain "+from)
	must.EqOp(t, from, string(runOne(t, group).Node))

	succeeds(t, "node drain "+from)
	copied := t.TempDir()
	must.NoError(t, os.CopyFS(copied, os.DirFS(original)))
	move := fmt.Sprintf("volume move %s %s ", id, to)
	fails(t, move+copied, "in-use")
	succeeds(t, "alloc release -node "+from)
	fails(t, move+"/", "hard-mandatory")
	succeeds(t, move+copied, "is ready: "+copied)
	moved := runOne(t, group)
	must.EqOp(t, to, string(moved.Node))
	must.EqOp(t, claims.Granted, moved.Phase)

	lateMove := fmt.Sprintf("/v1/volumes/move?id=%s&node=%s&path=/elsewhere&number=1", id, to)
	succeeds(t, "alloc release -job db")
	_, _, err := ask[statestore.Result](t.Context(), c, "POST", lateMove, "")
	must.ErrorIs(t, err, volume.Stale)

	c.servers[retired].signal(syscall.SIGKILL)
	runFails(t, cache, "orphan")
	succeeds(t, "orphan dismiss "+from+" cache")
	must.NotEq(t, from, string(runOne(t, cache).Node))
	succeeds(t, "node remove "+from)
	must.StrNotContains(t, succeeds(t, "node status"), from)
}
