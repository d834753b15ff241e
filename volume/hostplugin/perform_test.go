//go:build unix

package hostplugin

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
)

func TestLifeOfAVolume(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.behave(`[ -s ../state/volume-v.json ] || { echo unrecorded; exit 1; }`)
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	must.Eq(t, 10, v.Status.Bytes)
	must.Eq(t, map[string]fingerprint.HostVolume{"data": {Path: r.path("volumes/v"), ID: "v", Namespace: "default", Incarnation: 1}}, r.Report().HostVolumes)

	v.Spec.MinBytes = 20
	must.Eq(t, 20, r.do(claims.Expand, v).Status.Bytes)
	r.restart()
	r.reports("data=v")

	remove := r.step(claims.Delete, v)
	must.NoError(t, r.try(remove))
	must.NoError(t, r.try(remove))
	r.restart()
	r.reports()
	must.Eq(t, "create v 10, create v 20, create v 20, delete v", r.calls())
	must.Eq(t, "", r.list("volumes")+r.problems())
}

func TestBadStepsTouchNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for message, spoil := range map[string]func(*claims.Step){
		"not a host volume's":  func(s *claims.Step) { *s = claims.Step{} },
		"has no attach step":   func(s *claims.Step) { s.Token.Kind = claims.Attach },
		"no leading dot":       func(s *claims.Step) { s.Volume.Spec.ID = "../up" },
		"control character":    func(s *claims.Step) { s.Volume.Spec.Name = "a\nb" },
		"holds a NUL":          func(s *claims.Step) { s.Volume.Spec.Parameters = map[string]string{"k": "\x00"} },
		"not valid UTF-8":      func(s *claims.Step) { s.Volume.Spec.Parameters = map[string]string{"k": "\xff"} },
		"122880 bytes":         func(s *claims.Step) { s.Volume.Spec.Parameters = map[string]string{"k": strings.Repeat("\n", 64<<10)} },
		"Path is required":     func(s *claims.Step) { s.Token.Kind = claims.Adopt },
		"Path is not absolute": func(s *claims.Step) { s.Token.Kind, s.Volume.Status.Path = claims.Adopt, "." },
		"Plugin is required":   func(s *claims.Step) { s.Volume.Spec.Plugin = "" },
	} {
		step := r.step(claims.Create, r.volume("v", "data", "disk"))
		spoil(&step)
		err := r.try(step)
		must.ErrorContains(t, err, message)
		must.True(t, claims.FailureOf(err).Final)
	}
	step := r.step(claims.Delete, r.volume("v", "data", "disk"))
	step.Node = "n2"
	must.ErrorContains(t, r.try(step), `for node "n2" reached node "n1"`)
	must.Eq(t, "lock", r.list("state")+r.calls())

	r.do(claims.Delete, at(r.volume("v", "data", "disk"), "relative"))
	must.Eq(t, "", r.calls())
}

func TestFailedGrowthKeepsTheOldSize(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	r.behave(refuse)
	v.Spec.MinBytes = 20
	r.failsForGood(claims.Expand, v, "the pool is full")
	r.reports("data=v")
	r.behave("")
	r.restart()
	must.Eq(t, "create v 10, create v 20, create v 10", r.calls())
}

func TestGrowthCutShortIsTriedFirstAtRestart(t *testing.T) {
	t.Parallel()
	for plugin, calls := range map[string]string{
		"": "create v 20, create v 20",
		`[ "$DHV_CAPACITY_MIN_BYTES" = 10 ] || exit 1`: "create v 20, create v 10, create v 10",
	} {
		r := newRig(t)
		v := r.do(claims.Create, r.volume("v", "data", "disk"))
		r.behave("kill -9 $$")
		v.Spec.MinBytes = 20
		r.failsForNow(claims.Expand, v, "killed")
		r.calls()
		r.behave(plugin)
		r.restart()
		r.restart()
		must.Eq(t, calls, r.calls())
		r.reports("data=v")
	}
}

func TestAdoption(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := at(r.volume("v", "data", ""), r.path("old"))
	r.failsForGood(claims.Adopt, v, "does not exist")
	must.Eq(t, "lock", r.list("state"))
	r.mkdir("old")
	must.Eq(t, r.path("old"), r.do(claims.Adopt, v).Status.Path)
	r.reports("data=v")
	r.do(claims.Delete, v)
	r.reports()
	must.DirExists(t, r.path("old"))

	r.behave(`[ "$1" = create ] || echo "$DHV_CREATED_PATH" >../path`)
	v = r.do(claims.Adopt, at(r.volume("w", "data", "disk"), r.path("old")))
	r.failsForGood(claims.Expand, v, "would make new storage")
	must.Eq(t, "", r.list("volumes")+r.calls())
	must.Eq(t, r.path("old"), r.Report().HostVolumes["data"].Path)
	r.do(claims.Delete, v)
	must.Eq(t, r.path("old")+"\n", r.read("path"))

	// Even the usual path is no proof: a plugin could mount new storage over it.
	v = r.do(claims.Adopt, at(r.volume("x", "data", "disk"), r.mkdir("volumes/x")))
	r.failsForGood(claims.Expand, v, "would make new storage")
}

func TestLostDataNeverComesBackEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	made := r.do(claims.Create, r.volume("made", "made", Mkdir))
	moved := r.do(claims.Adopt, at(r.volume("moved", "moved", "disk"), r.mkdir("volumes/moved")))
	r.do(claims.Create, r.volume("kept", "kept", Mkdir))
	must.NoError(t, os.Remove(made.Status.Path))
	must.NoError(t, os.Remove(moved.Status.Path))
	must.NoError(t, r.Refresh(t.Context()))
	r.reports("kept=kept")
	r.restart()
	r.reports("kept=kept")
	must.StrContains(t, r.problems(), "volume made cannot be used: the path")

	r.failsForGood(claims.Create, made, "does not exist")
	r.failsForGood(claims.Expand, moved, "does not exist")
	must.NoError(t, r.Forget(t.Context(), "made"))
	r.failsForGood(claims.Expand, made, "does not exist")
	must.Eq(t, "kept", r.list("volumes")+r.calls())

	r.mkdir("volumes/moved")
	r.mkdir("volumes/made")
	r.failsForGood(claims.Expand, made, "is an empty directory")
	r.failsForGood(claims.Adopt, moved, "is an empty directory")
	r.write("volumes/moved/file", "restored", 0o600)
	r.write("volumes/made/file", "restored", 0o600)
	r.do(claims.Adopt, moved)
	r.do(claims.Expand, made)
	must.NoError(t, r.Refresh(t.Context()))
	r.reports("kept=kept", "moved=moved", "made=made")
}

func TestOneFailedRestoreHidesNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do(claims.Create, r.volume("a", "a", "disk"))
	r.do(claims.Create, r.volume("b", "b", "disk"))
	r.behave(`[ "$DHV_VOLUME_ID" = b ] || { ` + refuse + "}")
	r.restart()
	r.reports("b=b")
	must.Eq(t, "volume a cannot be used: plugin disk: create: the pool is full: repair that, and refresh the node", r.problems())

	r.calls()
	r.behave("")
	must.NoError(t, r.Refresh(t.Context()))
	r.reports("a=a", "b=b")
	must.Eq(t, "create a 10", r.calls()+r.problems())
}

func TestVolumesKeepTheDirectoryTheyWereMadeUnder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := r.do(claims.Create, r.volume("a", "a", "disk")), r.do(claims.Create, r.volume("b", "b", Mkdir))
	r.with.VolumesDir = r.path("newer")
	r.restart()
	must.Eq(t, a.Status.Path, r.do(claims.Expand, a).Status.Path)
	r.do(claims.Delete, a)
	r.do(claims.Delete, b)
	must.Eq(t, "", r.list("volumes")+r.list("newer"))
}

func TestDeleteWithoutARecordedPath(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do(claims.Delete, r.volume("unseen", "data", "disk"))
	must.Eq(t, "create unseen 10, delete unseen", r.calls())

	r.behave(refuse)
	v := r.volume("v", "data", "disk")
	r.failsForGood(claims.Create, v, "full")
	r.do(claims.Delete, v)
	r.restart()
	must.Eq(t, "create v 10, delete v, create v 10, delete v", r.calls())
	must.Eq(t, "", r.list("volumes")+r.problems())

	// A caller that gives up is not a plugin that fails.
	started := r.fifo("started")
	r.behave(`mkdir "$DHV_VOLUMES_DIR/w"; : >../started; sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { started(); cancel() }()
	remove := r.step(claims.Delete, r.volume("w", "data", "disk"))
	_, err := r.Perform(ctx, remove)
	must.ErrorIs(t, err, context.Canceled)
	r.behave("")
	must.NoError(t, r.try(remove))
	must.Eq(t, "", r.list("volumes"))
}

func TestFailedDeleteIsRetriedAndNeverRestored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	r.behave(refuse)
	r.failsForNow(claims.Delete, v, "plugin disk: delete: the pool is full")
	r.behave("")
	r.restart()
	r.reports()
	must.StrContains(t, r.problems(), "volume v cannot be used: it is being deleted")
	r.failsForGood(claims.Create, r.volume("v", "data", "disk"), "another volume with this ID")
	r.do(claims.Delete, v)
	must.Eq(t, "create v 10, delete v, delete v", r.calls())
}
