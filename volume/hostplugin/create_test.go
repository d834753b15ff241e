//go:build unix

package hostplugin

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

func TestAnswerThatOverlapsIsNeverRecordedOrDeleted(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"volumes/first", "volumes/first/sub", "volumes", "link/sub", "static"} {
		r := newRig(t)
		r.with.Static = map[string]fingerprint.HostVolume{"fixed": {Path: r.mkdir("static")}}
		r.restart()
		r.do(claims.Create, r.volume("first", "first", Mkdir))
		r.mkdir("volumes/first/sub")
		r.link("volumes/first", "link")
		r.behave(`echo '{"path": "` + r.path(answer) + `"}'; exit`)
		v := r.volume("v", "data", "disk")
		r.failsForGood(claims.Create, v, "overlaps the volume")
		must.StrNotContains(t, r.read("state/volume-v.json"), `"path"`)
		must.MapNotContainsKey(t, r.Report().HostVolumes, "data")
		must.Eq(t, "", r.Report().HostVolumes["unusable:v"].Path)

		r.restart()
		r.behave(refuse)
		r.failsForGood(claims.Create, v, "full")
		r.do(claims.Delete, v)
		must.Eq(t, "create v 10, create v 10", r.calls())

		// A delete that overtakes its create finds out for itself.
		r.behave(`echo '{"path": "` + r.path(answer) + `"}'; exit`)
		r.do(claims.Delete, r.volume("w", "data", "disk"))
		must.Eq(t, "create w 10", r.calls())
	}
}

func TestNoPluginDeletesWhereAnotherVolumeIs(t *testing.T) {
	t.Parallel()
	for _, built := range []string{"volumes/v", "volumes/data/sub", "pool/v"} {
		r := newRig(t)
		r.behave(`DHV_VOLUMES_DIR="` + r.path("pool") + `"`)
		v := r.do(claims.Create, r.volume("v", "data", "disk"))
		v = r.do(claims.Adopt, at(v, r.mkdir("copy")))
		other := r.do(claims.Adopt, at(r.volume("other", "other", ""), r.mkdir(built)))
		r.calls()
		r.failsForNow(claims.Delete, v, `also holds the volume "other"`)
		must.Eq(t, "", r.calls())
		r.do(claims.Delete, other)
		r.do(claims.Delete, v)
		must.Eq(t, "delete v", r.calls())
	}
}

func TestNoVolumeComesWhereADeletionIsUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Adopt, at(r.volume("v", "data", "disk"), r.mkdir("given")))
	started := r.fifo("started")
	r.behave(`: >../started; until [ -e ../finish ]; do sleep 0.01; done`)
	remove := r.step(claims.Delete, v)
	result := make(chan error)
	go func() { result <- r.try(remove) }()
	started()
	r.failsForNow(claims.Adopt, at(r.volume("w", "w", ""), r.mkdir("volumes/v")), "a deletion that is under way")
	r.mkdir("finish")
	must.NoError(t, <-result)
}

func TestFailedFirstCreateIsClearedAndNothingOlder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(`image="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID.img"; [ "$1" = delete ] && { rm "$image"; exit; }; touch "$image"; ` + refuse)
	r.write("volumes/old.img", "kept", 0o600)
	r.failsForGood(claims.Create, r.volume("new", "new", "disk"), "the pool is full")
	r.failsForGood(claims.Create, r.volume("old", "old", "disk"), "the pool is full")
	must.Eq(t, "create new 10, delete new, create old 10", r.calls())
	must.Eq(t, "old.img", r.list("volumes"))
}

func TestFailedFirstCreateIsNotClearedWhereItsNameWasUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(refuse)
	r.mkdir("volumes/prod.log[0]")
	r.failsForGood(claims.Create, r.volume("v", "log[0]", "disk"), "the pool is full")
	r.failsForGood(claims.Create, r.volume("w", "rod", "disk"), "the pool is full")
	must.Eq(t, "create v 10, create w 10, delete w", r.calls())
}

func TestNewVolumeDoesNotTakeForgottenData(t *testing.T) {
	t.Parallel()
	for _, plugin := range []volume.PluginID{Mkdir, "disk"} {
		r := newRig(t)
		remove := r.step(claims.Delete, r.do(claims.Create, r.volume("v", "data", plugin)))
		must.NoError(t, r.try(remove))
		r.do(claims.Create, r.volume("v", "data", plugin))
		r.write("volumes/v/file", "kept", 0o600)
		must.NoError(t, r.Forget(t.Context(), "v"))
		must.ErrorIs(t, r.try(remove), errLate)

		newcomer := r.volume("v", "data", plugin)
		r.failsForGood(claims.Create, newcomer, "holds files that are not this volume's")
		r.do(claims.Delete, newcomer)
		must.Eq(t, "kept", r.read("volumes/v/file"))
	}
}

func TestSizeThatIsRoundedDownIsNoFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(`DHV_CAPACITY_MIN_BYTES=8`)
	must.Eq(t, 8, r.do(claims.Create, r.volume("v", "data", "disk")).Status.Bytes)
	r.restart()
	r.reports("data=v")
}

func TestCreateLooksAtNoUnrelatedVolume(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var looks atomic.Int32
	r.examine = func(path string) sighting {
		looks.Add(1)
		return examine(path)
	}
	looksOfCreate := func(i int) int32 {
		looks.Store(0)
		r.do(claims.Create, r.volume(fmt.Sprint("v", i), fmt.Sprint("v", i), Mkdir))
		return looks.Load()
	}
	first := looksOfCreate(0)
	for i := range 10 {
		must.Eq(t, first, looksOfCreate(i+1))
	}
}

// byName has the plugin disk keep each volume at pool/NAME, and then do something else there.
func (r *rig) byName(fingerprint, then string) {
	r.script("plugins/disk", `[ "$1" = fingerprint ] && { echo '`+fingerprint+`'; exit; }
dir="`+r.path("pool")+`/$DHV_VOLUME_NAME"
[ "$1" = delete ] && { rm -rf "$dir"; exit; }
mkdir -p "$dir"
`+then+`
printf '{"path": "%s"}' "$dir"`)
	r.restart()
}

const plainFingerprint = `{"version": "1.0.0"}`

// leaveData leaves pool/data with a file in it, and returns once a new file would be younger.
func (r *rig) leaveData() {
	r.mkdir("pool/data")
	r.write("pool/data/file", "kept", 0o600)
	longAgo := time.Now().Add(-2 * clockSlack)
	must.NoError(r.t, os.Chtimes(r.path("pool/data"), longAgo, longAgo))
	for written := time.Now(); !fileClock().After(written); {
		runtime.Gosched()
	}
}

func TestNewVolumeDoesNotTakeWhatAnotherLeftUnderItsName(t *testing.T) {
	t.Parallel()
	const refusal = "holds files from before this volume"
	for _, hasBirthTimes := range []bool{true, false} {
		r := newRig(t)
		r.byName(plainFingerprint, "")
		r.do(claims.Create, r.volume("old", "data", "disk"))
		r.leaveData()
		must.NoError(t, r.Forget(t.Context(), "old"))
		if !hasBirthTimes {
			r.examine = func(path string) sighting {
				found := examine(path)
				found.identity = identity{}
				return found
			}
		}
		v := r.volume("new", "data", "disk")
		r.failsForGood(claims.Create, v, refusal)
		r.restart()
		r.failsForGood(claims.Create, v, refusal)
		r.reports()
		r.do(claims.Delete, v)
		r.do(claims.Delete, r.volume("overtaken", "data", "disk"))
		must.Eq(t, "kept", r.read("pool/data/file"))

		// Both ways out work.
		registered := r.do(claims.Adopt, at(r.volume("new", "data", ""), r.path("pool/data")))
		r.reports("data=new")
		r.do(claims.Delete, registered)
		v = r.volume("last", "data", "disk")
		r.failsForGood(claims.Create, v, refusal)
		r.remove("pool/data")
		r.do(claims.Create, v)
		r.reports("data=last")
	}
}

func TestPluginMayFillANewVolumeOverSeveralAttempts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.byName(plainFingerprint, `touch "$dir/seed"; kill -9 $$`)
	v := r.volume("v", "data", "disk")
	r.failsForNow(claims.Create, v, "killed")
	r.byName(plainFingerprint, "")
	r.do(claims.Create, v)
	must.Eq(t, "seed", r.list("pool/data"))
}

func TestPluginThatPrefillsMayAnswerWithOldFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.byName(`{"version": "1.0.0", "prefills": true}`, "")
	r.leaveData()
	r.do(claims.Create, r.volume("v", "data", "disk"))
	r.reports("data=v")
}
