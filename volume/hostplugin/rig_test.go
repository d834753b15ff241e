//go:build unix

package hostplugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// What a well-behaved script does. Each script runs in the plugin directory, so .. is the rig's own.
const (
	answerFingerprint = `[ "$1" = fingerprint ] && { echo '{"version": "1.2.3", "other": [1]}'; exit; }` + "\n"
	logCall           = `echo "$1 $DHV_VOLUME_ID${DHV_CAPACITY_MIN_BYTES:+ $DHV_CAPACITY_MIN_BYTES}" >>../calls` + "\n"
	makeOrRemove      = `
dir="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
case "$1" in
create) mkdir -p "$dir" && printf '{"path": "%s", "bytes": %s}' "$dir" "$DHV_CAPACITY_MIN_BYTES" ;;
delete) [ "$DHV_CREATED_PATH" != "$dir" ] || rm -rf "$dir"; echo ignored ;;
esac
`
	refuse = `echo '{"error": "the pool is full"}'; exit 1` + "\n"
)

// rig is a node in a temporary directory, with a well-behaved plugin named disk.
type rig struct {
	*Node
	t      *testing.T
	dir    string
	with   Config
	serial uint64
}

func newRig(t *testing.T, options ...func(*Config)) *rig {
	dir := t.TempDir()
	r := &rig{t: t, dir: dir}
	r.with = Config{NodeID: "n1", StateDir: r.path("state"), VolumesDir: r.path("volumes"), PluginDir: r.path("plugins")}
	for _, option := range options {
		option(&r.with)
	}
	r.mkdir("plugins")
	r.behave("")
	r.restart()
	t.Cleanup(func() { must.NoError(t, r.Close()) })
	return r
}

func (r *rig) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

func (r *rig) mkdir(parts ...string) string {
	must.NoError(r.t, os.MkdirAll(r.path(parts...), 0o700))
	return r.path(parts...)
}

func (r *rig) link(target, name string) string {
	must.NoError(r.t, os.Symlink(r.path(target), r.path(name)))
	return r.path(name)
}

func (r *rig) write(path, text string, mode fs.FileMode) {
	// A child forked while the file is open would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must.NoError(r.t, os.WriteFile(r.path(path), []byte(text), mode))
}

func (r *rig) read(path string) string {
	data, err := os.ReadFile(r.path(path))
	if !errors.Is(err, fs.ErrNotExist) {
		must.NoError(r.t, err)
	}
	return string(data)
}

func (r *rig) script(path, body string) { r.write(path, "#!/bin/sh\n"+body, 0o700) }

// behave has the plugin disk do something before its usual create or delete.
func (r *rig) behave(first string) {
	r.script("plugins/disk", answerFingerprint+logCall+first+"\n"+makeOrRemove)
}

// calls returns the creates and deletes since it was last asked.
func (r *rig) calls() string {
	text := strings.ReplaceAll(strings.TrimSpace(r.read("calls")), "\n", ", ")
	must.NoError(r.t, os.RemoveAll(r.path("calls")))
	return text
}

func (r *rig) restart() {
	r.t.Helper()
	if r.Node != nil {
		must.NoError(r.t, r.Close())
	}
	node, err := Open(r.t.Context(), r.with)
	must.NoError(r.t, err)
	r.Node = node
}

// volume returns a new incarnation, as the store would add it.
func (r *rig) volume(id, name string, plugin volume.PluginID) volume.Volume {
	r.serial++
	return volume.Volume{
		Spec:   volume.Spec{Kind: volume.Host, ID: id, Name: name, Plugin: plugin, Node: "n1", MinBytes: 10},
		Status: volume.Status{Incarnation: r.serial},
	}
}

func at(v volume.Volume, path string) volume.Volume {
	v.Status.Path, v.Status.Adopted = path, true
	return v
}

func (r *rig) step(kind claims.StepKind, v volume.Volume) claims.Step {
	r.serial++
	return claims.Step{Token: claims.Token{Kind: kind, Volume: v.Spec.Key(), Serial: r.serial}, Volume: v, Node: "n1"}
}

func (r *rig) try(step claims.Step) error {
	_, err := r.Perform(r.t.Context(), step)
	return err
}

// do takes a step that must succeed, and returns the volume as the store would then have it.
func (r *rig) do(kind claims.StepKind, v volume.Volume) volume.Volume {
	r.t.Helper()
	outcome, err := r.Perform(r.t.Context(), r.step(kind, v))
	must.NoError(r.t, err)
	v.Status.Path, v.Status.Bytes = outcome.Path, outcome.Bytes
	return v
}

func (r *rig) failsForGood(kind claims.StepKind, v volume.Volume, message string) {
	r.t.Helper()
	err := r.try(r.step(kind, v))
	must.ErrorContains(r.t, err, message)
	must.True(r.t, claims.FailureOf(err).Final, must.Sprint(err))
}

func (r *rig) failsForNow(kind claims.StepKind, v volume.Volume, message string) {
	r.t.Helper()
	err := r.try(r.step(kind, v))
	must.ErrorContains(r.t, err, message)
	must.False(r.t, claims.FailureOf(err).Final, must.Sprint(err))
}

// reports checks the whole list of volumes that are reported without a problem, each as "name=ID".
func (r *rig) reports(want ...string) {
	r.t.Helper()
	var got []string
	for name, v := range r.Report().HostVolumes {
		if v.Problem == "" {
			got = append(got, name+"="+v.ID)
		}
	}
	must.SliceContainsAll(r.t, want, got)
}

func (r *rig) problems() string {
	var lines []string
	for _, problem := range r.Problems() {
		lines = append(lines, problem.Error())
	}
	return strings.Join(lines, "\n")
}

func (r *rig) list(dir string) string {
	files, err := os.ReadDir(r.path(dir))
	must.NoError(r.t, err)
	var names []string
	for _, file := range files {
		names = append(names, file.Name())
	}
	return strings.Join(names, " ")
}

// fifo makes a named pipe. The returned function waits until a process has opened it for writing
// and every process that shares it has gone.
func (r *rig) fifo(name string) (wait func()) {
	must.NoError(r.t, syscall.Mkfifo(r.path(name), 0o600))
	done := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(r.path(name))
		done <- err
	}()
	return func() { must.NoError(r.t, <-done) }
}
