//go:build unix

package hostplugin

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

func TestDiscoverySkipsBadPluginsWithTheirCause(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) { c.Bytes = map[volume.PluginID]int64{"disk": 100, Mkdir: 7, "absent": 1} })
	bad := map[volume.PluginID]struct{ script, cause string }{
		"refuses":   {refuse, "the pool is full"},
		"garbage":   {"echo hello", `stdout: "hello"`},
		"silent":    {"", "not of the form"},
		"nameless":  {"echo {}", "version is required"},
		"malformed": {`echo '{"version": "one"}'`, "version is malformed"},
		"floods":    {"yes", "bytes of output"},
		"mkdir":     {answerFingerprint, "built-in"},
		"new\nline": {answerFingerprint, "not a plain file name"},
	}
	for id, plugin := range bad {
		r.script("plugins/"+string(id), plugin.script)
	}
	r.write("plugins/README", "text", 0o600)
	r.write("plugins/no-shebang", answerFingerprint, 0o700)
	r.mkdir("plugins/lib")
	r.script("outside", "touch ../ran\n"+answerFingerprint)
	must.NoError(t, os.Symlink("../outside", r.path("plugins/escapes")))
	must.NoError(t, os.Symlink("lib", r.path("plugins/directory")))
	must.NoError(t, os.Symlink("disk", r.path("plugins/an alias; $(id)")))
	r.restart()

	must.Eq(t, map[volume.PluginID]fingerprint.HostPlugin{
		Mkdir: {Version: "0.0.1", Bytes: 7}, "disk": {Version: "1.2.3", Bytes: 100}, "an alias; $(id)": {Version: "1.2.3"},
	}, r.Report().HostPlugins)
	causes := map[volume.PluginID]error{}
	for _, problem := range r.Problems() {
		causes[problem.Plugin] = problem
	}
	for id, plugin := range bad {
		must.ErrorContains(t, causes[id], plugin.cause)
	}
	must.ErrorContains(t, causes["README"], "not executable")
	must.ErrorContains(t, causes["no-shebang"], "exec format error")
	must.ErrorContains(t, causes["escapes"], "escapes from parent")
	must.ErrorContains(t, causes["directory"], "not a regular file")
	must.MapLen(t, len(bad)+4, causes)

	r.failsForGood(claims.Create, r.volume("v", "data", "../outside"), "not a plain file name")
	r.failsForGood(claims.Create, r.volume("v", "data", volume.PluginID(r.path("outside"))), "not a plain file name")
	must.FileNotExists(t, r.path("ran"))
	r.do(claims.Create, r.volume("v", "data", Mkdir))
}

func TestHangingFingerprintIsCutOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) { c.FingerprintTimeout = 50 * time.Millisecond })
	r.script("plugins/disk", "sleep 600")
	r.restart()
	must.SliceLen(t, 1, r.Problems())
	must.ErrorIs(t, r.Problems()[0], context.DeadlineExceeded)
	must.MapLen(t, 1, r.Report().HostPlugins)
}

func TestPluginsComeAndGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.volume("v", "data", "later")
	r.failsForNow(claims.Create, v, `plugin "later" is not available`)
	r.script("plugins/later", answerFingerprint+makeOrRemove)
	r.do(claims.Create, v)
	must.MapContainsKey(t, r.Report().HostPlugins, "later")

	must.NoError(t, os.RemoveAll(r.path("plugins")))
	must.NoError(t, r.Refresh(t.Context()))
	must.MapLen(t, 1, r.Report().HostPlugins)
	must.StrContains(t, r.problems(), "cannot list the plugins")
	r.failsForNow(claims.Delete, v, "not available")
	must.DirExists(t, r.path("volumes/v"))
}

func TestEnvironmentIsExactlyTheProtocols(t *testing.T) {
	t.Setenv("BERTH_HOST_SECRET", "x")
	r := newRig(t)
	r.script("plugins/disk", `{ echo "ARGS=$*"; env; } >"../$1.env"`+"\n"+answerFingerprint+makeOrRemove)
	r.restart()
	seen := func(operation string) []string {
		var lines []string
		for line := range strings.Lines(r.read(operation + ".env")) {
			switch name, _, _ := strings.Cut(line, "="); name {
			case "PWD", "SHLVL", "_": // the shell's own
			default:
				lines = append(lines, strings.TrimSpace(line))
			}
		}
		return lines
	}
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	r.do(claims.Delete, v)

	shared := []string{
		"DHV_VOLUMES_DIR=" + r.path("volumes"), "DHV_PLUGIN_DIR=" + r.path("plugins"), "DHV_NAMESPACE=default",
		"DHV_VOLUME_NAME=data", "DHV_VOLUME_ID=v", "DHV_NODE_ID=n1", "DHV_NODE_POOL=default", "DHV_PARAMETERS={}",
	}
	must.SliceContainsAll(t, []string{"ARGS=fingerprint", "DHV_OPERATION=fingerprint"}, seen("fingerprint"))
	must.SliceContainsAll(t, append(shared, "ARGS=create", "DHV_OPERATION=create", "DHV_CAPACITY_MIN_BYTES=10", "DHV_CAPACITY_MAX_BYTES=10"), seen("create"))
	must.SliceContainsAll(t, append(shared, "ARGS=delete", "DHV_OPERATION=delete", "DHV_CREATED_PATH="+v.Status.Path), seen("delete"))

	v = r.volume("w", "data", "disk")
	v.Spec.MaxBytes = 99
	r.do(claims.Create, v)
	must.SliceContains(t, seen("create"), "DHV_CAPACITY_MAX_BYTES=99")
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(`printf %s "$DHV_VOLUME_NAME" >../name; printf %s "$DHV_NAMESPACE" >../namespace; printf %s "$DHV_PARAMETERS" >../parameters`)
	const text = "../../a'b\"c $(touch ../ran) `touch ../ran`; \\ <&> é"
	v := r.volume("v", text, "disk")
	v.Spec.Namespace, v.Spec.Parameters = text, map[string]string{text: text + "\nDHV_VOLUME_ID=x\n"}
	r.do(claims.Create, v)
	r.restart() // the same again, from the record

	var parameters map[string]string
	must.NoError(t, json.Unmarshal([]byte(r.read("parameters")), &parameters))
	must.Eq(t, v.Spec.Parameters, parameters)
	must.StrContains(t, r.read("parameters"), "<&> é")
	must.Eq(t, text, r.read("name"))
	must.Eq(t, text, r.read("namespace"))
	must.Eq(t, "create v 10, create v 10", r.calls())
	must.Eq(t, "name namespace parameters plugins state volumes", r.list("."))
	must.Eq(t, "lock volume-v.json", r.list("state"))
	r.reports(text + "=v")
}

func TestCreateFailures(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for script, message := range map[string]string{
		refuse: "plugin disk: create: the pool is full",
		`printf %s '{"error": "a\u001b[2J\nb"}'; exit 1`: "create: a [2J b",
		`echo '{"error": "said with status 0"}'`:         "said with status 0",
		`echo oops; echo 'no such pool' >&2; exit 3`:     `exit status 3; stdout: "oops"; stderr: "no such pool"`,
		`echo '{"error": 5}'; exit 1`:                    "exit status 1",
		`echo '{"path": "/a"}'; exit 1`:                  "exit status 1",
		`echo mke2fs 1.47; echo '{"path": "/a"}'`:        "not of the form",
		`printf '{"path": "/\377"}'`:                     "not of the form",
		`echo '{"path": "/a", "bytes": "1"}'`:            "not of the form",
		`echo "{\"path\": \"$DHV_VOLUMES_DIR/no\"}"`:     "which does not exist",
		`echo null`:                          "path is required",
		`echo '{"path": "../a"}'`:            "path is not absolute",
		`printf %s '{"path": "/\u0000"}'`:    "path holds a NUL",
		`echo '{"path": "/a", "bytes": -1}'`: "size is negative",
	} {
		r.behave(script + "\nexit")
		r.failsForGood(claims.Create, r.volume("v", "data", "disk"), message)
		must.StrContains(t, r.problems(), message)
		r.reports()
	}
	r.behave("kill -9 $$")
	r.failsForNow(claims.Create, r.volume("v", "data", "disk"), "signal: killed")

	r.behave(`echo noise >&2; echo '{"path": "` + r.mkdir("a") + `", "more": true}'; exit`)
	status := r.do(claims.Create, r.volume("v", "data", "disk")).Status
	must.Eq(t, r.path("a"), status.Path)
	must.Zero(t, status.Bytes)
	must.Eq(t, "", r.problems())
}

// Each script gives a child the pipe, which stays open for as long as either lives.
const forkChild = "exec 3>../alive; sleep 600 &\n"

func TestHangIsCutOffWithItsChildren(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) { c.OperationTimeout = 2 * time.Second })
	allGone := r.fifo("alive")
	r.behave("trap '' TERM INT; " + forkChild + "wait")
	r.failsForNow(claims.Create, r.volume("v", "data", "disk"), "cut off after 2s")
	allGone()
}

func TestForkedChildIsCutOffAndTheAnswerStands(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"keeps the output": forkChild, "lets it go": "exec 3>../alive; sleep 600 >/dev/null 2>&1 &"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			allGone := r.fifo("alive")
			r.behave(script)
			r.do(claims.Create, r.volume("v", "data", "disk"))
			allGone()
			r.reports("data=v")
		})
	}
}

func TestFloodIsCutOffWithItsChildren(t *testing.T) {
	t.Parallel()
	for _, flood := range []string{"yes", "yes >&2", "trap '' PIPE; yes; wait"} {
		r := newRig(t)
		allGone := r.fifo("alive")
		r.behave(`[ "$1" = delete ] && exit; ` + forkChild + flood)
		r.failsForGood(claims.Create, r.volume("v", "data", "disk"), "more than 1048576 bytes of output")
		allGone()
	}
}

func TestSlowVolumeHoldsUpOnlyItself(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	started, allGone := r.fifo("started"), r.fifo("alive")
	r.behave(forkChild + ": >../started; wait")
	ctx, cancel := context.WithCancel(t.Context())
	slow, result := r.step(claims.Create, r.volume("slow", "slow", "disk")), make(chan error)
	go func() {
		_, err := r.Perform(ctx, slow)
		result <- err
	}()
	started()
	r.do(claims.Create, r.volume("quick", "quick", Mkdir))
	r.reports("quick=quick")

	for _, blocked := range []volume.Volume{slow.Volume, r.volume("other", "slow", Mkdir)} {
		brief, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := r.Perform(brief, r.step(claims.Create, blocked))
		stop()
		must.ErrorIs(t, err, context.DeadlineExceeded)
	}
	must.Eq(t, "create slow 10", r.calls())
	cancel()
	must.ErrorIs(t, <-result, context.Canceled)
	allGone()
}
