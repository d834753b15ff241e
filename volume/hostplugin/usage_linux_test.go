package hostplugin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// figure returns the number that begins the last line of a command's output.
func figure(t *testing.T, command ...string) (number int64) {
	out, err := exec.Command(command[0], command[1:]...).Output()
	must.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	_, err = fmt.Sscan(lines[len(lines)-1], &number)
	must.NoError(t, err)
	return number
}

func (r *rig) usage(ref volume.Ref) volume.Usage {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), ref)
	must.NoError(r.t, err)
	return usage
}

func (r *rig) cannotMeasure(ref volume.Ref, reason volume.Reason) {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), ref)
	must.ErrorIs(r.t, err, reason)
	must.Eq(r.t, volume.Usage{}, usage)
}

func TestUsageOfADirectoryIsItsOwn(t *testing.T) {
	r := newRig(t)
	v := r.do(claims.Create, r.volume("a", "a", Mkdir))
	r.mkdir("volumes/a/sub")
	r.write("volumes/a/sub/\xff", strings.Repeat("x", 100_000), 0o600)
	r.write("outside", strings.Repeat("x", 500_000), 0o600)
	must.NoError(t, os.Link(r.path("volumes/a/sub/\xff"), r.path("volumes/a/second-name")))
	r.link(".", "volumes/a/way-out")

	usage := r.usage(volume.Ref{Key: v.Spec.Key()})
	must.True(t, usage.Shared)
	must.Eq(t, 4, usage.Inodes.Used)
	must.Eq(t, figure(t, "du", "-s", "-B1", v.Status.Path), usage.Bytes.Used)
	must.Eq(t, figure(t, "df", "-B1", "--output=size", v.Status.Path), usage.Bytes.Total)
	must.Positive(t, usage.Bytes.Free)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := measure(cancelled, v.Status.Path)
	must.ErrorIs(t, err, context.Canceled)
}

func TestUsageOfAMount(t *testing.T) {
	ref := volume.Ref{Key: theVolume}
	c := newMountingCluster(t, mountImage)
	df := func(column string) int64 { return figure(t, "df", "-B1", "--output="+column, c.path("volumes/Vol")) }
	must.Eq(t, volume.Usage{
		Bytes:  volume.Gauge{Total: df("size"), Used: df("used"), Free: df("avail")},
		Inodes: volume.Gauge{Total: df("itotal"), Used: df("iused"), Free: df("iavail")},
	}, c.usage(ref))
	c.unmount()
	c.cannotMeasure(ref, volume.VolumeNotReady)

	c = newMountingCluster(t, mountBind)
	usage := c.usage(ref)
	must.True(t, usage.Shared)
	must.Eq(t, figure(t, "du", "-s", "-B1", c.path("volumes/Vol")), usage.Bytes.Used)
}

func TestUsageIsOfExactlyTheVolumeNamed(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, func(c *Config) {
		c.Static = map[string]fingerprint.HostVolume{"logs": {Path: dir}, "device": {Path: os.DevNull}, "gone": {Path: dir + "/gone"}}
	})
	must.Eq(t, 1, r.usage(volume.Ref{Node: "n1", Name: "logs"}).Inodes.Used)
	r.cannotMeasure(volume.Ref{Node: "n2", Name: "logs"}, volume.NotFound)
	r.cannotMeasure(volume.Ref{Node: "n1", Name: "other"}, volume.NotFound)
	r.cannotMeasure(volume.Ref{Node: "n1", Name: "device"}, volume.Unsupported)
	r.cannotMeasure(volume.Ref{Node: "n1", Name: "gone"}, volume.VolumeNotReady)
	r.cannotMeasure(volume.Ref{}, volume.NotFound)

	v := r.do(claims.Create, r.volume("a", "a", Mkdir))
	r.cannotMeasure(volume.Ref{Key: volume.Key{Namespace: "other", ID: "a"}}, volume.NotFound)
	r.cannotMeasure(volume.Ref{Key: volume.Key{ID: "A"}}, volume.NotFound)
	r.do(claims.Delete, v)
	r.cannotMeasure(volume.Ref{Key: v.Spec.Key()}, volume.NotFound)
}
