//go:build unix

package hostplugin

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// crashDuring takes a step, but stops the node dead at its nth checkpoint, if it has that many.
func (r *rig) crashDuring(step claims.Step, nth int) (crashed bool) {
	type crash struct{}
	r.disk.checkpoint = func() {
		if nth--; nth < 0 {
			panic(crash{})
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			crashed = cause == crash{}
			must.True(r.t, crashed, must.Sprint(cause))
		}
	}()
	must.NoError(r.t, r.try(step))
	return false
}

func TestCrashAtEveryPoint(t *testing.T) {
	t.Parallel()
	for _, plugin := range []volume.PluginID{Mkdir, "disk"} {
		for _, kind := range []claims.StepKind{claims.Create, claims.Adopt, claims.Expand, claims.Delete} {
			t.Run(string(plugin)+"/"+kind.String(), func(t *testing.T) {
				points := 0
				for crashAndRecover(t, plugin, kind, points) {
					points++
				}
				must.GreaterEq(t, 4, points)
			})
		}
	}
}

func crashAndRecover(t *testing.T, plugin volume.PluginID, kind claims.StepKind, nth int) (crashed bool) {
	r := newRig(t)
	v := r.volume("v", "data", plugin)
	v.Spec.Parameters = map[string]string{"mode": "0751"}
	if kind != claims.Create {
		v = r.do(claims.Create, v)
		r.write("volumes/v/file", "kept", 0o600)
		v.Spec.MinBytes, v.Status.Adopted = 20, kind == claims.Adopt
	}
	step := r.step(kind, v)
	crashed = r.crashDuring(step, nth)
	made := strings.Contains(r.list("volumes"), "v")
	r.calls()
	r.restart()

	// Nothing is unreadable, nothing was made unrecorded, and nothing destroyed has come back.
	must.StrNotContains(t, r.problems(), "cannot read")
	if made {
		must.FileExists(t, r.path("state/volume-v.json"))
	}
	report, reported := r.Report().HostVolumes["data"]
	reported = reported && report.Problem == ""
	if kind != claims.Create && (reported || kind != claims.Delete) {
		must.True(t, reported)
		must.Eq(t, "kept", r.read("volumes/v/file"))
	}

	// The step is still due, and finishes the job.
	must.NoError(t, r.try(step))
	r.calls()
	r.restart()
	must.Eq(t, "lock volume-v.json", r.list("state")+r.problems())
	if kind == claims.Delete {
		r.reports()
		must.Eq(t, "", r.list("volumes")+r.calls())
		return crashed
	}
	r.reports("data=v")
	must.Eq(t, "v", r.list("volumes"))
	if plugin == Mkdir {
		must.Eq(t, fs.ModeDir|0o751, stat(t, r.path("volumes/v")).Mode())
	} else if kind == claims.Expand {
		must.Eq(t, "create v 20", r.calls())
	}
	return crashed
}

func TestUnreadableRecordHidesNoOtherAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", Mkdir))
	r.do(claims.Create, r.volume("w", "other", Mkdir))
	const file = "state/volume-v.json"
	good := r.read(file)
	for _, bad := range [][2]string{
		{"", "corrupt"},
		{good[:len(good)/2], "corrupt"},
		{"{}", "no version"},
		{strings.Replace(good, "volumes/v", "volumes/w", 1), "wrong checksum"},
		{`{"version": 3, "crc32": "another kind"}`, "it has version 3"},
		{r.read("state/volume-w.json"), "belongs to another volume"},
	} {
		r.write(file, bad[0], 0o600)
		r.restart()
		r.reports("other=w")
		must.StrContains(t, r.problems(), r.path(file))
		r.failsForNow(claims.Delete, v, bad[1])
		r.failsForNow(claims.Create, r.volume("V", "new", Mkdir), bad[1])
		must.ErrorContains(t, r.Forget(t.Context(), "v"), bad[1])
		must.Eq(t, bad[0], r.read(file))
		must.Eq(t, "v w", r.list("volumes"))
	}

	// Its name is given away meanwhile, and then it is repaired.
	newer := r.do(claims.Create, r.volume("x", "data", Mkdir))
	r.write(file, good, 0o600)
	must.NoError(t, r.Refresh(t.Context()))
	r.reports("other=w", "data=x")
	must.StrContains(t, r.problems(), "volume v cannot be used: a newer volume has its name")
	r.do(claims.Delete, newer)
	r.reports("other=w", "data=v")

	r.write(file, "junk", 0o600)
	r.restart()
	must.NoError(t, os.Remove(r.path(file)))
	must.NoError(t, r.Refresh(t.Context()))
	must.Eq(t, "", r.problems())
}

func TestNothingIsMadeThatCannotBeRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.mkdir("state/volume-v.json.tmp")
	r.failsForNow(claims.Create, r.volume("v", "data", "disk"), "recording volume v")
	must.Eq(t, "", r.calls())
	r.reports()
}
