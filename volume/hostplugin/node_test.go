//go:build unix

package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func TestBadConfig(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	link := r.link("volumes", "srv")
	for message, spoil := range map[string]func(*Config){
		"NodeID is required; StateDir is required; VolumesDir is required": func(c *Config) { *c = Config{} },

		"StateDir lies in VolumesDir":  func(c *Config) { c.StateDir = r.path("volumes/state") },
		"PluginDir lies in VolumesDir": func(c *Config) { c.PluginDir = c.VolumesDir },
		"StateDir lies in":             func(c *Config) { c.StateDir = link + "/new/state" },
		"PluginDir lies in":            func(c *Config) { c.VolumesDir, c.PluginDir = link, r.path("volumes/plugins") },
		"Bytes is negative":            func(c *Config) { c.Bytes = map[volume.PluginID]int64{Mkdir: -1} },
		"OperationTimeout is negative": func(c *Config) { c.OperationTimeout = -1 },
		"has a volume with an ID":      func(c *Config) { c.Static = map[string]fingerprint.HostVolume{"a": {ID: "a"}} },
	} {
		config := r.with
		spoil(&config)
		_, err := Open(t.Context(), config)
		must.ErrorIs(t, err, volume.Invalid)
		must.ErrorContains(t, err, message)
	}
}

func TestOneNodeForAStateDirectory(t *testing.T) {
	const variable = "BERTH_TEST_STATE_DIR"
	if dir := os.Getenv(variable); dir != "" {
		_, err := Open(t.Context(), Config{NodeID: "n1", StateDir: dir, VolumesDir: t.TempDir()})
		fmt.Println("locked:", errors.Is(err, ErrLocked))
		return // without closing
	}
	t.Parallel()
	r := newRig(t)
	otherProcess := func() string {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+r.with.StateDir)
		out, err := cmd.Output()
		must.NoError(t, err)
		return string(out)
	}
	_, err := Open(t.Context(), r.with)
	must.ErrorIs(t, err, ErrLocked)
	must.StrContains(t, otherProcess(), "locked: true")

	must.NoError(t, r.Close())
	must.ErrorIs(t, r.try(r.step(claims.Create, r.volume("v", "data", Mkdir))), ErrClosed)
	must.ErrorIs(t, r.Announce(t.Context()), ErrClosed)
	must.StrContains(t, otherProcess(), "locked: false")

	// Neither a process that died nor an Open that failed keeps the lock.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Open(ended, r.with)
	must.ErrorIs(t, err, context.Canceled)
	r.restart()
}

func TestAnnouncements(t *testing.T) {
	t.Parallel()
	var sizes []int // unguarded, since calls take turns
	var outage error
	r := newRig(t, func(c *Config) {
		c.Announce = func(_ context.Context, report Report) error {
			sizes = append(sizes, len(report.HostVolumes))
			clear(report.HostVolumes)
			return outage
		}
	})
	must.SliceEmpty(t, sizes)
	must.NoError(t, r.Announce(t.Context()))
	must.NoError(t, r.Announce(t.Context()))
	v := r.do(claims.Create, r.volume("v", "data", Mkdir))
	r.do(claims.Expand, v)
	must.NoError(t, r.Refresh(t.Context()))
	must.Eq(t, []int{0, 0, 1}, sizes)

	outage = errors.New("no leader")
	r.failsForNow(claims.Delete, v, "no leader")
	r.behave(refuse)
	r.failsForNow(claims.Create, r.volume("w", "w", "disk"), "the pool is full; announcing")
	outage, sizes = nil, nil
	r.do(claims.Delete, v)
	must.Eq(t, []int{1}, sizes) // the problem of w

	var group sync.WaitGroup
	for i := range 20 {
		step := r.step(claims.Create, r.volume(fmt.Sprint("v", i), fmt.Sprint("v", i), Mkdir))
		group.Go(func() { must.NoError(t, r.try(step)) })
	}
	group.Wait()
	must.Ascending(t, sizes)
	must.Eq(t, 21, sizes[len(sizes)-1])
}

func TestThroughTheStoreAndRunner(t *testing.T) {
	t.Parallel()
	store := statestore.New()
	apply := func(command statestore.Command) {
		t.Helper()
		_, err := store.Apply(command)
		must.NoError(t, err)
	}
	until := func(holds func(*statestore.View) bool) {
		for view := store.View(); !holds(view); {
			var err error
			view, err = store.WaitChange(t.Context(), view.Index())
			must.NoError(t, err)
		}
	}
	r := newRig(t, func(c *Config) {
		c.Announce = func(ctx context.Context, report Report) error {
			node := fingerprint.Node{ID: "n1", HostVolumes: report.HostVolumes, HostPlugins: report.HostPlugins}
			_, err := store.Commit(ctx, statestore.PutNode{Node: node})
			return err
		}
	})
	must.NoError(t, r.Announce(t.Context()))
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	group.Go(func() {
		must.NoError(t, runner.Runner{Store: store, Commit: store.Commit, Performer: r}.Run(t.Context()))
	})

	r.behave(refuse)
	spec := r.volume("v", "data", "disk").Spec
	spec.Constraints = []volume.Constraint{{Attribute: "${attr.plugins.host_volume.disk.version}", Value: "1.2.3"}}
	apply(statestore.CreateVolume{Spec: spec})
	_, err := store.WaitReady(t.Context(), spec.Key())
	must.ErrorIs(t, err, volume.VolumeNotReady)
	must.ErrorContains(t, err, "the pool is full")

	r.behave("")
	apply(statestore.UpdateVolume{Spec: spec})
	_, err = store.WaitReady(t.Context(), spec.Key())
	must.NoError(t, err)

	spec.MinBytes = 20
	apply(statestore.UpdateVolume{Spec: spec})
	until(func(view *statestore.View) bool { v, _ := view.Volume(spec.Key()); return v.Status.Bytes == 20 })

	apply(statestore.DeleteVolume{Volume: spec.Key()})
	until(func(view *statestore.View) bool { _, exists := view.Volume(spec.Key()); return !exists })
	must.MapEmpty(t, store.View().Node("n1").Fingerprint.HostVolumes) // never an orphan, even briefly
	must.Eq(t, "", r.list("volumes"))
}
