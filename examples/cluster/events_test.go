//go:build unix

package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/cli"
)

// watcher is an events command that is running.
type watcher struct {
	t         *testing.T
	output    string // a file's path
	interrupt context.CancelFunc
	status    chan int
}

func watch(t *testing.T, flags string) watcher {
	ctx, interrupt := context.WithCancel(t.Context())
	w := watcher{t: t, output: filepath.Join(t.TempDir(), "events"), interrupt: interrupt, status: make(chan int, 1)}
	file, err := os.Create(w.output)
	must.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	go func() { w.status <- cli.Main(ctx, strings.Fields("events "+flags), file, file) }()
	w.await("synced")
	return w
}

// await returns all that has been printed, once that has each text.
func (w watcher) await(texts ...string) (printed string) {
	w.t.Helper()
	for _, text := range texts {
		waitFor(w.t, "the event "+text, func() bool {
			data, err := os.ReadFile(w.output)
			printed = string(data)
			return err == nil && strings.Contains(printed, text)
		})
	}
	return printed
}

func TestEventsFollowOneNamespaceAndHoldNoSecret(t *testing.T) {
	plugin := serveCSI(t)
	dev := startDev(t, "-csi", "store="+plugin.socket)
	write(t, "v.hcl", hostSpec("early"))
	succeeds(t, "volume create v.hcl")
	text := watch(t, "")
	all := watch(t, "-json -existing -namespace *")

	write(t, "v.hcl", hostSpec("foreign", `namespace = "other"`))
	succeeds(t, "volume create v.hcl")
	write(t, "g.json", `{"Job": "db", "Requests": [{"Name": "v", "Kind": "csi", "Source": "db", "Access": "single-node-writer",
		"Template": {"Plugin": "store", "Secrets": {"key": "hush"}, "MountFlags": ["hush"]}}]}`)
	succeeds(t, "run g.json")
	text.await("added volume db", "volume db: ready", "of db.main[0]: granted on db", "added attachment of db on dev")
	all.await(`"Alloc":{`)
	succeeds(t, "alloc release -job db")
	waitForNoClaims(t)
	succeeds(t, "volume delete db")
	printed := text.await("removed alloc", "removed attachment", "removed volume db")
	must.StrNotContains(t, printed, "early")
	must.StrNotContains(t, printed, "foreign")
	text.interrupt()
	must.EqOp(t, 0, <-text.status)

	printed = all.await(`"removed","Volume"`)
	must.StrNotContains(t, printed, "hush")
	must.StrNotContains(t, printed, "redacted")
	states := map[string]string{} // what a client that applies the events holds
	for line := range strings.Lines(printed) {
		var event api.Event
		if json.Unmarshal([]byte(line), &event) != nil {
			break // the last line is being written
		}
		if event.Volume != nil {
			states[event.Volume.Spec.ID] = event.Volume.Status.State.String()
		}
		if event.Volume != nil && event.Change == api.Removed {
			delete(states, event.Volume.Spec.ID)
		}
	}
	must.Eq(t, map[string]string{"early": "ready", "foreign": "ready"}, states)

	dev.signal(syscall.SIGTERM)
	must.EqOp(t, 1, <-all.status)
	all.await("has ended")
}
