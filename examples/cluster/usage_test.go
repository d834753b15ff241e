//go:build unix

package main

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

// shows runs a command line, and looks for a line that begins with each pattern.
func shows(t *testing.T, line string, patterns ...string) {
	t.Helper()
	printed := succeeds(t, line)
	for _, pattern := range patterns {
		must.RegexMatch(t, regexp.MustCompile("(?m)^"+pattern), printed)
	}
}

func TestUsageIsReadFromTheNode(t *testing.T) {
	plugin := serveCSI(t)
	plugin.replies.Store("NodeGetCapabilities", `{"capabilities": [{"rpc": {"type": "GET_VOLUME_STATS"}}]}`)
	plugin.replies.Store("NodeGetVolumeStats", `{"usage": [{"unit": "BYTES", "total": 4096, "used": 1024, "available": 2048}]}`)
	static := t.TempDir()
	startDev(t, "-csi", "store="+plugin.socket, "-static", "logs="+static)

	write(t, "v.hcl", hostSpec("files"))
	succeeds(t, "volume create v.hcl")
	dynamic := decoded[api.Volume](t, "volume status files -json").Status.Path
	for command, dir := range map[string]string{"volume usage files -json": dynamic, "volume usage -static-on dev logs -json": static} {
		before := decoded[volume.Usage](t, command)
		write(t, filepath.Join(dir, "new"), "text")
		must.EqOp(t, before.Inodes.Used+1, decoded[volume.Usage](t, command).Inodes.Used)
	}
	succeeds(t, "volume usage files", "shares a file system")
	fails(t, "volume usage -static-on dev lgos", "not-found")
	fails(t, "volume usage -static-on nobody logs", "node-unknown")

	write(t, "v.hcl", `type = "csi", plugin_id = "store", id = "db"`, csiCapability)
	write(t, "g.json", csiWriterOf("db", "db"))
	succeeds(t, "volume create v.hcl")
	fails(t, "volume usage db", "published on none")
	succeeds(t, "run g.json")
	waitForMounts(t)
	shows(t, "volume usage db", `bytes +1.0 KiB +2.0 KiB +4.0 KiB`, `inodes +- +- +-`)
	plugin.replies.Store("NodeGetVolumeStats", `{"usage": [{"unit": "BYTES", "total": 4096}]}`)
	shows(t, "volume usage db", `bytes +- +- +4.0 KiB`)
}
