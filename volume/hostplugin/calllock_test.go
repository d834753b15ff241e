//go:build unix

package hostplugin

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
)

const hostDirVariable = "BERTH_TEST_HOST_DIR"

// killHostDuringCreate has another process begin to create volume v, and kills it once the plugin has begun.
// The plugin does what first says, and then waits for the directory "finish".
func (r *rig) killHostDuringCreate(first string) {
	started := r.fifo("started")
	r.behave(first + `: >../started; until [ -e ../finish ] || [ ! -d "$DHV_PLUGIN_DIR" ]; do sleep 0.01; done; echo finished >>../calls; exit`)
	must.NoError(r.t, r.Close())
	host := exec.Command(os.Args[0], "-test.run=^TestPluginThatOutlivesItsHostHoldsUpItsVolume$")
	host.Env = append(os.Environ(), hostDirVariable+"="+r.dir)
	must.NoError(r.t, host.Start())
	started()
	must.NoError(r.t, host.Process.Kill())
	must.ErrorContains(r.t, host.Wait(), "killed")
	r.serial = 10
	r.restart()
}

func TestPluginThatOutlivesItsHostHoldsUpItsVolume(t *testing.T) {
	if dir := os.Getenv(hostDirVariable); dir != "" {
		r := &rig{t: t, dir: dir}
		r.with = Config{NodeID: "n1", StateDir: r.path("state"), VolumesDir: r.path("volumes"), PluginDir: r.path("plugins")}
		r.restart()
		r.do(claims.Create, r.volume("v", "data", "disk"))
		return
	}
	t.Parallel()
	r := newRig(t)
	r.killHostDuringCreate("exec 3>&- 9>&-; ")
	r.do(claims.Create, r.volume("other", "other", Mkdir))
	create := r.step(claims.Create, r.volume("v", "data", Mkdir))
	brief, stop := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer stop()
	_, err := r.Perform(brief, create)
	must.ErrorIs(t, err, context.DeadlineExceeded)
	must.DirNotExists(t, r.path("volumes/v"))

	r.mkdir("finish")
	must.NoError(t, r.try(create))
	must.Eq(t, "create v 10, finished", r.calls())
	must.FileNotExists(t, r.path("state/call-v.lock"))
}

func TestDaemonThatInheritedTheLockHoldsUpNothing(t *testing.T) {
	setsid, err := exec.LookPath("setsid")
	if err != nil {
		t.Skip(err)
	}
	t.Parallel()
	r := newRig(t)
	must.NoError(t, syscall.Mkfifo(r.path("daemon"), 0o600))
	r.killHostDuringCreate(setsid + " cat ../daemon >/dev/null 2>&1 &\n")
	daemon, err := os.OpenFile(r.path("daemon"), os.O_WRONLY, 0) // it runs until this is closed
	must.NoError(t, err)
	r.mkdir("finish")
	r.do(claims.Create, r.volume("v", "data", Mkdir))
	must.NoError(t, daemon.Close())
}
