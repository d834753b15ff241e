//go:build unix

package hostplugin

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

func TestLateRepeatsChangeNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.volume("v", "data", "disk")
	create := r.step(claims.Create, first)
	must.NoError(t, r.try(create))
	must.NoError(t, r.try(create))
	first.Spec.MinBytes = 20
	first = r.do(claims.Expand, first)
	must.ErrorIs(t, r.try(create), errLate) // it would shrink the volume

	remove := r.step(claims.Delete, first)
	must.NoError(t, r.try(remove))
	r.restart()
	must.ErrorIs(t, r.try(create), errLate)
	must.Eq(t, "", r.list("volumes"))

	r.do(claims.Create, r.volume("v", "data", "disk"))
	must.ErrorIs(t, r.try(remove), errLate)
	must.ErrorIs(t, r.try(create), errLate)
	must.Eq(t, "create v 10, create v 10, create v 20, delete v, create v 10", r.calls())
	r.reports("data=v")
}

func TestDeleteThatOvertakesItsCreate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.volume("v", "data", Mkdir)
	create := r.step(claims.Create, v)
	r.do(claims.Delete, v)
	must.ErrorIs(t, r.try(create), errLate)
	must.Eq(t, "", r.list("volumes"))
}

func TestDeleteFromARestoredBackupIsNotLate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", Mkdir))
	remove := r.step(claims.Delete, v)
	r.do(claims.Expand, v)
	must.NoError(t, r.try(remove))
	must.Eq(t, "", r.list("volumes"))
}

func TestRecordsOfDeletedVolumesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.PluginDir = "" })
		r.do(claims.Delete, r.volume("a", "a", Mkdir))
		time.Sleep(rememberDeleted / 2)
		r.do(claims.Delete, r.volume("b", "b", Mkdir))
		time.Sleep(rememberDeleted/2 + time.Second)
		r.do(claims.Delete, r.volume("c", "c", Mkdir))
		must.Eq(t, "lock volume-b.json volume-c.json", r.list("state"))
		time.Sleep(2 * rememberDeleted)
		r.restart()
		must.Eq(t, "lock", r.list("state"))
		must.MapEmpty(t, r.entries)
	})
}

func TestNewcomerNeverTouchesAnothersData(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) { c.Static = map[string]fingerprint.HostVolume{"fixed": {Path: "/srv/fixed"}} })
	r.do(claims.Create, r.volume("orphan", "data", "disk"))
	r.do(claims.Adopt, at(r.volume("adopted", "old", "disk"), r.mkdir("old")))
	r.calls()
	foreign := r.volume("orphan", "data", "disk")
	foreign.Spec.Namespace = "other"
	for _, clash := range []struct {
		volume  volume.Volume
		message string
	}{
		{foreign, "another volume with this ID"},
		{r.volume("orphan", "other", "disk"), "another volume with this ID"},
		{r.volume("orphan", "data", Mkdir), "another volume with this ID"},
		{r.volume("adopted", "old", "disk"), "another volume with this ID"},
		{at(r.volume("orphan", "other", "disk"), r.dir), "another volume with this ID"},
		{r.volume("ORPHAN", "other", Mkdir), "ignores letter case"},
		{r.volume("orphan.", "other", Mkdir), "trailing dots"},
		{r.volume("new", "data", "disk"), `volume orphan has the name "data"`},
		{at(r.volume("new", "data", "disk"), r.dir), `volume orphan has the name "data"`},
		{r.volume("new", "fixed", "disk"), "a static volume has the name"},
	} {
		kind := claims.Create
		if clash.volume.Status.Adopted {
			kind = claims.Adopt
		}
		r.failsForGood(kind, clash.volume, clash.message)
		r.do(claims.Delete, clash.volume)
		must.Eq(t, "orphan", r.list("volumes")+r.calls())
	}
	must.NoError(t, r.Forget(t.Context(), "ORPHAN"))
	r.restart()
	r.reports("data=orphan", "old=adopted", "fixed=")
}

func TestOrphanCanBeTakenBackOrForgotten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path := r.do(claims.Create, r.volume("v", "data", Mkdir)).Status.Path
	r.write("volumes/v/file", "kept", 0o600)
	r.do(claims.Create, r.volume("v", "data", Mkdir))
	r.do(claims.Adopt, at(r.volume("v", "renamed", ""), path))
	r.reports("renamed=v")

	must.NoError(t, r.Forget(t.Context(), "v"))
	must.NoError(t, r.Forget(t.Context(), "../v"))
	must.ErrorIs(t, r.Forget(t.Context(), ""), volume.Invalid)
	r.restart()
	r.do(claims.Create, r.volume("w", "renamed", Mkdir))
	r.reports("renamed=w")
	must.Eq(t, "kept", r.read("volumes/v/file"))
}

func TestMovingBackReplacesTheStaleCopyOnceAdopted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := at(r.do(claims.Create, r.volume("v", "data", "disk")), r.path("copy"))
	r.failsForGood(claims.Adopt, v, "does not exist")
	r.restart()
	must.Eq(t, r.path("volumes/v"), r.Report().HostVolumes["data"].Path) // which the store takes for a leftover
	r.mkdir("copy")
	r.do(claims.Adopt, v)
	must.Eq(t, r.path("copy"), r.Report().HostVolumes["data"].Path)
	must.DirExists(t, r.path("volumes/v"))
}

// The store cannot see such a record, so it would hand out the name or ID and be refused for ever.
func TestVolumeThatWasNeverMadeGivesWay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(refuse)
	early := r.step(claims.Create, r.volume("early", "data", Mkdir))
	r.failsForGood(claims.Create, r.volume("a", "data", "disk"), "full")
	r.failsForGood(claims.Create, r.volume("b", "b", "disk"), "full")
	must.ErrorContains(t, r.try(early), "volume a has the name")
	r.do(claims.Create, r.volume("c", "data", Mkdir))
	r.do(claims.Create, r.volume("b", "other", Mkdir))
	r.behave("")
	r.restart()
	r.reports("data=c", "other=b")
	must.Eq(t, "", r.problems())
}

func TestRacingForOneName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var group sync.WaitGroup
	winners := make(chan string, 32)
	for i := range cap(winners) {
		step := r.step(claims.Create, r.volume(fmt.Sprint("v", i), "data", Mkdir))
		group.Go(func() {
			if r.try(step) == nil {
				winners <- step.Volume.Spec.ID
			}
		})
		if i%8 == 0 {
			group.Go(func() { must.NoError(t, r.Refresh(t.Context())) })
		}
	}
	group.Wait()
	must.Eq(t, 1, len(winners))
	winner := <-winners
	must.Eq(t, winner, r.list("volumes"))
	r.reports("data=" + winner)
	must.MapEmpty(t, r.busy)
}
