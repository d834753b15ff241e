//go:build unix

package hostplugin

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
)

func TestVolumesKeepTheParametersTheyWereMadeWith(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(`DHV_VOLUMES_DIR="$DHV_VOLUMES_DIR/$(echo "$DHV_PARAMETERS" | cut -d'"' -f4)"`)
	v := r.volume("v", "data", "disk")
	v.Spec.Parameters = map[string]string{"tier": "hdd"}
	path := r.do(claims.Create, v).Status.Path

	// An orphan that is created again, and then registered again, is still the same storage.
	v = r.volume("v", "data", "disk")
	v.Spec.Parameters = map[string]string{"tier": "ssd"}
	v = r.do(claims.Expand, r.do(claims.Create, v))
	must.Eq(t, path, v.Status.Path)
	r.restart()
	r.reports("data=v")
	v.Status.Incarnation, v.Spec.MinBytes = r.serial, 20
	v = r.do(claims.Adopt, at(v, path))
	r.restart()
	must.Eq(t, 20, r.do(claims.Expand, v).Status.Bytes)
	r.do(claims.Delete, v)
	must.Eq(t, "hdd", r.list("volumes")+r.list("volumes/hdd"))
}

func TestAPathNeverChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	r.behave(`DHV_VOLUMES_DIR="$DHV_VOLUMES_DIR/other"`)
	r.failsForGood(claims.Expand, v, "but the volume's data is at")
	r.failsForGood(claims.Create, r.volume("v", "data", "disk"), "but the volume's data is at")
	must.Eq(t, v.Status.Path, r.Report().HostVolumes["data"].Path)
	r.restart()
	r.reports()
	must.StrContains(t, r.problems(), "but the volume's data is at")

	r.behave(`DHV_VOLUMES_DIR="$DHV_VOLUMES_DIR/"`)
	must.NoError(t, r.Refresh(t.Context()))
	must.Eq(t, v.Status.Path, r.Report().HostVolumes["data"].Path)
}

func TestFailedAdoptionTouchesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	made := r.do(claims.Create, r.volume("v", "data", "disk"))
	orphan := r.read("state/volume-v.json")
	r.calls()
	for _, c := range []struct{ id, name, namespace, path, message string }{
		{"v", "data", "other", r.path("typo"), "another volume with this ID"},
		{"v", "data", "other", r.mkdir("exists"), "another volume with this ID"},
		{"v", "data", "", r.path("typo"), "does not exist"},
		{"w", "new", "", r.path("typo"), "does not exist"},
		{"x", "new", "", made.Status.Path, `overlaps the volume "data"`},
	} {
		v := at(r.volume(c.id, c.name, "disk"), c.path)
		v.Spec.Namespace = c.namespace
		r.failsForGood(claims.Adopt, v, c.message)
		r.do(claims.Delete, v)
	}
	r.do(claims.Delete, at(made, r.path("copy"))) // moved back, and deleted before its adopt step
	must.Eq(t, orphan, r.read("state/volume-v.json"))
	must.Eq(t, "v", r.list("volumes")+r.calls())
	r.reports("data=v")
}

func TestMkdirSeesVolumesThroughLinks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", Mkdir))
	r.mkdir("volumes/v/sub")
	r.mkdir("elsewhere")
	r.link("elsewhere", "volumes/v/out")
	srv := r.link("volumes", "srv")
	direct := r.link("volumes/v/sub", "direct")
	for _, path := range []string{srv + "/v/sub", srv + "/v/out", direct, direct + "/../sub"} {
		r.failsForGood(claims.Adopt, at(r.volume("inner", "inner", ""), path), `overlaps the volume "data"`)
	}

	// A link can change after its volume was registered.
	inner := r.do(claims.Adopt, at(r.volume("inner", "inner", ""), r.link("elsewhere", "turned")))
	must.NoError(t, os.Remove(inner.Status.Path))
	r.link("volumes/v/sub", "turned")
	r.failsForNow(claims.Delete, v, `also holds the volume "inner"`)
	r.do(claims.Delete, inner)

	r.with.VolumesDir = srv
	r.restart()
	r.do(claims.Create, r.volume("w", "w", Mkdir))
	r.failsForGood(claims.Adopt, at(r.volume("inner", "inner", ""), r.mkdir("volumes/w/sub")), `overlaps the volume "w"`)
}

func TestNoDirectoryIsHandedOutTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.with.Static = map[string]fingerprint.HostVolume{"fixed": {Path: r.mkdir("volumes/s")}}
	r.restart()
	srv := r.link("volumes", "srv")
	r.do(claims.Adopt, at(r.volume("a", "same", ""), r.mkdir("volumes/db")))
	r.do(claims.Adopt, at(r.volume("b", "inner", ""), r.mkdir("srv/outer/sub")))
	r.do(claims.Adopt, at(r.volume("c", "lost", ""), r.mkdir("srv/gone")))
	must.NoError(t, os.Remove(r.path("volumes/gone")))
	for id, holder := range map[string]string{"db": "same", "gone": "lost", "s": "fixed"} {
		v := r.volume(id, id, Mkdir)
		r.failsForGood(claims.Create, v, fmt.Sprintf("overlaps the volume %q", holder))
		r.do(claims.Delete, v)
	}
	r.failsForGood(claims.Create, r.volume("outer", "outer", Mkdir), "holds files that are not this volume's")
	r.failsForGood(claims.Adopt, at(r.volume("d", "d", ""), srv+"/db/"), `overlaps the volume "same"`)
	r.failsForGood(claims.Adopt, at(r.volume("d", "d", ""), srv+"/s"), `overlaps the volume "fixed"`)
	must.Eq(t, "db outer s", r.list("volumes"))

	var group sync.WaitGroup
	var winners atomic.Int32
	steps := []claims.Step{r.step(claims.Create, r.volume("prize", "prize", Mkdir))}
	for i := range 8 {
		steps = append(steps, r.step(claims.Adopt, at(r.volume(fmt.Sprint("v", i), fmt.Sprint("v", i), ""), r.mkdir("volumes/prize"))))
	}
	for _, step := range steps {
		group.Go(func() {
			if r.try(step) == nil {
				winners.Add(1)
			}
		})
	}
	group.Wait()
	must.Eq(t, 1, winners.Load())
}

func TestDeadMountHidesNoOtherVolume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.PluginDir = "" })
		remote := r.do(claims.Adopt, at(r.volume("remote", "remote", ""), r.mkdir("nfs")))
		var stuck atomic.Int32
		revived := make(chan struct{})
		r.examine = func(path string) sighting {
			if path == remote.Status.Path {
				stuck.Add(1)
				<-revived
			}
			return examine(path)
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		must.ErrorIs(t, r.Refresh(impatient), context.DeadlineExceeded)
		r.reports("remote=remote")

		must.NoError(t, r.Refresh(t.Context()))
		local := r.do(claims.Create, r.volume("local", "local", Mkdir))
		r.reports("local=local")
		must.StrContains(t, r.problems(), "has not answered in 1m0s")
		r.failsForNow(claims.Expand, remote, "has not answered")
		r.failsForNow(claims.Adopt, remote, "has not answered")
		r.failsForNow(claims.Delete, local, "cannot tell whether")
		must.NoError(t, r.Close())
		must.Eq(t, 1, stuck.Load())
		close(revived)
	})
}
