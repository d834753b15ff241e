//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/cli"
	"github.com/berth/berth/statestore"
)

// decoded runs a command line, and returns its JSON. Warnings are not part of that.
func decoded[T any](t *testing.T, line string) (value T) {
	t.Helper()
	var out, warnings bytes.Buffer
	status := cli.Main(t.Context(), strings.Fields(line), &out, &warnings)
	must.EqOp(t, 0, status, must.Sprint(line, "\n", warnings.String()))
	must.NoError(t, json.Unmarshal(out.Bytes(), &value))
	return value
}

func TestAVolumeFromStarterFileToDeletion(t *testing.T) {
	dev := startDev(t)
	fails(t, "volume init", "-type host")
	succeeds(t, "volume init -type csi", "volume-csi.hcl")
	succeeds(t, "volume init -type host", "volume-host.hcl")
	fails(t, "volume init --type=host", "exists")

	succeeds(t, "volume create volume-host.hcl", "Warning: advisory", "is ready")
	list := decoded[[]statestore.VolumeInfo](t, "volume status -json")
	must.Len(t, 1, list)
	id, path := list[0].Spec.ID, list[0].Status.Path
	must.DirExists(t, path)
	fails(t, "volume create volume-host.hcl", "no-node", "name") // a fresh ID, and the name is taken

	write(t, "again.hcl", `type = "host", name = "data", plugin_id = "mkdir", capacity_min = "1GiB"`, `id = "`+id+`"`)
	succeeds(t, "volume create again.hcl", "update accepted", "is ready")
	dev.signal(syscall.SIGKILL)
	fails(t, "volume status", "cannot reach")
	dev.start()
	dev.waitForLog("msg=ready")
	succeeds(t, "volume status "+id[:4], path, "1.0 GiB")

	fails(t, "volume delete "+id[:4], "not-found")
	succeeds(t, "volume delete "+id, "is deleted")
	must.DirNotExists(t, path)
	fails(t, "volume status "+id, "not-found")
	dev.signal(syscall.SIGTERM)
}

func TestRegisteringAndForgettingLeaveTheData(t *testing.T) {
	startDev(t)
	data := t.TempDir()
	const head = `type = "host", id = "..old", name = "old", node_id = "dev"`
	write(t, "v.hcl", head, `host_path = "`+data+`"`)
	fails(t, "volume register v.hcl", "v.hcl:1", "id")
	write(t, "v.hcl", strings.Replace(head, "..", "", 1), `host_path = "`+data+`"`)
	succeeds(t, "volume register v.hcl", "is ready: "+data)
	succeeds(t, "volume deregister old")
	must.DirExists(t, data)

	write(t, "v.hcl", `type = "host", name = "gone", node_id = "dev"`, `host_path = "`+data+`/absent"`)
	fails(t, "volume register v.hcl", "failed", "absent")
	for _, id := range []string{"..", "a/../b?c#%", "/", "-dash"} {
		write(t, "v.hcl", fmt.Sprintf(`type = "csi", id = %q, external_id = %[1]q, plugin_id = "p"`, id), csiCapability)
		succeeds(t, "volume register v.hcl", "could confirm", "is ready")
		succeeds(t, "volume deregister -- "+id)
	}
}

func TestFlagsNamespacesAndPrefixes(t *testing.T) {
	startDev(t)
	write(t, "a.hcl", hostSpec("web", `namespace = "file"`))
	write(t, "b.hcl", hostSpec("web1"))
	write(t, "c.hcl", hostSpec("web12"))
	succeeds(t, "volume create -namespace flag a.hcl", "file/web is ready")
	must.StrNotContains(t, succeeds(t, "volume create b.hcl -detach --namespace -flag", "-flag/web1:"), "ready")
	succeeds(t, "volume create --detach -namespace=-flag c.hcl", "-flag/web12:")
	fails(t, "volume create c.hcl -namespace *", "one namespace")

	must.Len(t, 0, decoded[[]statestore.VolumeInfo](t, "volume status -json"))
	must.Len(t, 3, decoded[[]statestore.VolumeInfo](t, "volume status -json -namespace * -type host"))
	must.Len(t, 0, decoded[[]statestore.VolumeInfo](t, "volume status -json -namespace * -type csi"))
	must.Len(t, 2, decoded[[]statestore.VolumeInfo](t, "volume status we -json -namespace -flag"))
	must.EqOp(t, "web1", decoded[api.Volume](t, "volume status web1 --json -namespace -flag").Spec.ID)

	succeeds(t, "__complete volume create a.hcl --pol", "--policy-override\t")
	succeeds(t, "__complete volume status -", "\n--json\t", "\n--type\t")
	succeeds(t, "__complete volume init -type h", "host\n")
	succeeds(t, "__complete volume delete -namespace=-flag w", "web1\nweb12\n")
	succeeds(t, "__complete node fence d", "dev\n")
	succeeds(t, "volume create -help", " --policy-override")
	succeeds(t, "completion bash", "__start_cluster")
}

func TestPolicy(t *testing.T) {
	startDev(t)
	write(t, "root.hcl", `type = "host", name = "root", node_id = "dev", host_path = "/"`)
	fails(t, "volume register -policy-override root.hcl", "hard-mandatory")
	write(t, "big.hcl", hostSpec("big", `capacity_min = "1TiB"`))
	fails(t, "volume create big.hcl", "policy", "soft-mandatory", "100 GiB")
	fails(t, "volume status big", "not-found")
	succeeds(t, "volume create big.hcl -policy-override", "Warning: soft-mandatory", "is ready")
	succeeds(t, "volume create big.hcl", "update accepted")

	write(t, "g.json", `{"Job": "j", "Requests": [{"Name": "v", "Kind": "host", "Source": "open",
		"Template": {"Plugin": "mkdir", "Parameters": {"mode": "0777"}}}]}`)
	fails(t, "run g.json", "every user")
	succeeds(t, "run g.json -policy-override", "Warning: soft-mandatory")
	succeeds(t, "alloc release -job j")
	succeeds(t, "run g.json") // the volume exists, so there is nothing to judge
}

func TestRunHandoverAndFence(t *testing.T) {
	startDev(t)
	write(t, "v.hcl", hostSpec("disk"))
	write(t, "a.json", writerOf("a", "disk"))
	write(t, "b.json", writerOf("b", "disk"))
	fails(t, "run a.json", "a.main[0] fits on no node", "disk")
	succeeds(t, "volume create v.hcl")
	first := decoded[[]api.Claim](t, "run a.json -json")
	must.EqOp(t, claims.Granted, first[0].Phase)
	must.Eq(t, first, decoded[[]api.Claim](t, "run a.json -json"))
	holder := string(first[0].Alloc)
	fails(t, "run b.json", "b.main[0]", holder)
	fails(t, "volume delete -force disk", "Error: in-use", holder)

	fails(t, "alloc stop", "required")
	fails(t, "alloc release "+holder+" absent", "absent")
	fails(t, "alloc release -namespace other "+holder, "not-found")
	succeeds(t, "alloc stop "+holder)
	succeeds(t, "run b.json", "waiting")
	succeeds(t, "volume status disk", "stopping", "b.main[0]", "held by "+holder)
	fails(t, "alloc release -job b -stopped", "not-found")
	succeeds(t, "alloc release -job a -stopped", holder)
	succeeds(t, "alloc status -job b", "granted")

	fails(t, "node fence typo", "node-unknown")
	for range 2 { // the second fence needs the raised epoch
		succeeds(t, "node fence dev")
		must.Len(t, 0, decoded[[]api.Claim](t, "alloc status -json"))
		fails(t, "run a.json", "fenced")
		succeeds(t, "node unfence dev")
		succeeds(t, "run a.json", "granted")
	}
	succeeds(t, "node status", "dev", "ready", "mkdir")
}

func TestGroupsAreValidatedAndPlacedWhole(t *testing.T) {
	sample, err := os.ReadFile("groups/db.json")
	must.NoError(t, err)
	startDev(t)
	for _, replicas := range []string{"2", "3", "1"} {
		write(t, "db.json", strings.Replace(string(sample), `"Replicas": 2`, `"Replicas": `+replicas, 1))
		live := 0
		for _, claim := range decoded[[]api.Claim](t, "run db.json -json") {
			if claim.Phase.Live() {
				live++
			}
		}
		must.EqOp(t, replicas, fmt.Sprint(live))
	}
	const sticky = `"Requests": [{"Name": "v", "Kind": "host", "Source": "s", "Sticky": true, "Template": {"Plugin": "mkdir", "MinBytes": 1}}]`
	for group, problem := range map[string]string{
		`{"Job": "j", "Replicas": 2, "Requests": [{"Name": "v", "Kind": "csi", "Source": "s", "Access": "single-node-writer"}]}`: "make it per-alloc",
		`{"Job": "j", "Replicas": 2, ` + sticky + `}`:    "j.main[1] fits on no node",
		`{"Job": "j", "Replicas": 1001, ` + sticky + `}`: "over 1000",
		`{"Job": "j", "Replicas": -1, ` + sticky + `}`:   "Replicas",
		`{` + sticky + `}`:         "Job: is required",
		`{"Job": "j"}`:             "g.json:1: Requests: is required",
		`{"Job": "j", "Count": 1}`: "Count",
		`{"Job": "j"} {}`:          "more text",
	} {
		write(t, "g.json", group)
		fails(t, "run g.json", problem)
	}
	must.Len(t, 0, decoded[[]api.Claim](t, "alloc status -job j -json"))

	write(t, "g.json", `{"Job": "j", `+sticky+`}`)
	id := decoded[[]api.Claim](t, "run g.json -json")[0].Volume.Key.ID
	succeeds(t, "alloc release -job j")
	fails(t, "volume delete "+id, "pinned")
	succeeds(t, "alloc unpin j")
	succeeds(t, "volume delete "+id)
}

func TestAPluginsErrorIsShownAsText(t *testing.T) {
	plugins := t.TempDir()
	write(t, filepath.Join(plugins, "picky"), `#!/bin/sh
		[ "$1" = fingerprint ] && { echo '{"version": "1.0.0"}'; exit; }
		[ "$DHV_VOLUME_NAME" = crash ] && kill -9 $$
		[ "$DHV_CAPACITY_MIN_BYTES" = 1 ] && { echo '{"path": "'"$DHV_VOLUMES_DIR"'", "bytes": 1}'; exit; }
		printf '%s' '{"error": "no room \u001b[2J\u009b\u202e left"}'; exit 1`)
	startDev(t, "-plugin-dir", plugins)
	const head = `type = "host", plugin_id = "picky", id = "v", name = "v"`
	write(t, "v.hcl", head, `capacity_min = 2`, `parameters { note = "\u009b\u202e" }`)
	printed := fails(t, "volume create v.hcl", "no room") + succeeds(t, "volume status v", "no room") + succeeds(t, "volume status v -json", `\u202e`)
	must.False(t, strings.ContainsAny(printed, "\x1b\u009b\u202e"), must.Sprintf("%q", printed))
	must.EqOp(t, "\u009b\u202e", decoded[api.Volume](t, "volume status v -json").Spec.Parameters["note"])

	write(t, "v.hcl", head, `capacity_min = 1`)
	succeeds(t, "volume create v.hcl", "is ready")
	write(t, "v.hcl", head, `capacity_min = 2`)
	fails(t, "volume create v.hcl", "no room") // ready, but it has not grown

	write(t, "v.hcl", `type = "host", plugin_id = "picky", id = "crash", name = "crash"`)
	fails(t, "volume create v.hcl -timeout 1ms", "stopped following")
	waitFor(t, "the failure", func() bool { return strings.Contains(succeeds(t, "volume status crash", "create on dev"), "Error") })
}
