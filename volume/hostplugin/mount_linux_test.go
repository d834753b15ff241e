package hostplugin

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
)

// Each mounts something at $dir.
const (
	mountMemory = `mount -t tmpfs none "$dir"`
	mountBind   = `mkdir -p "$dir.source" && mount --bind "$dir.source" "$dir"`
	mountImage  = `{ [ -e "$dir.source" ] || mkfs.ext4 -q "$dir.source" 4M >&2; } && mount -o loop "$dir.source" "$dir"`
)

// newMountingCluster has a plugin that mounts its volumes, and skips the test if that cannot be done here.
func newMountingCluster(t *testing.T, mount string) *cluster {
	const path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin; "
	probe := exec.Command("sh", "-c", path+`dir=$1; mkdir "$dir" && `+mount+` && umount "$dir"`, "sh", t.TempDir()+"/probe")
	if out, err := probe.CombinedOutput(); err != nil {
		t.Skipf("cannot mount: %v: %s", err, out)
	}
	c := newCluster(t)
	c.behave(path + `dir="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"; mkdir -p "$dir"; mountpoint -q "$dir" || { ` + mount + `; } || exit 1`)
	t.Cleanup(func() { _ = syscall.Unmount(c.path("volumes/Vol"), syscall.MNT_DETACH) })
	c.provide("disk")
	return c
}

func (c *cluster) unmount() {
	must.NoError(c.t, syscall.Unmount(c.path("volumes/Vol"), syscall.MNT_DETACH))
}

func TestMountComesBackOnlyWithItsData(t *testing.T) {
	for name, mount := range map[string]string{"image": mountImage, "bind": mountBind} {
		t.Run(name, func(t *testing.T) {
			c := newMountingCluster(t, mount)
			c.unmount()
			c.refresh()
			c.hasItsData()

			c.unmount()
			c.with.NodeID = "n2"
			c.reboot()
			c.submit(statestore.MoveVolume{Volume: theVolume, Node: "n2", Path: c.path("volumes/Vol")})
			c.unmount()
			c.reboot()
			c.hasItsData()

			c.unmount()
			c.move("volumes", "away")
			c.calls()
			c.reboot()
			c.isNotReady("does not exist")
			must.Eq(t, "", c.calls())
			c.remove("volumes")
			c.move("away", "volumes")
			c.refresh()
			c.hasItsData()

			c.unmount()
			c.remove("volumes/Vol.source")
			c.reboot()
			c.isNotReady("is an empty directory")
			c.submit(acceptLoss)
			c.isReady()
		})
	}
}

func TestBareMountPointIsNotTheVolumeEvenWithFiles(t *testing.T) {
	c := newMountingCluster(t, mountBind)
	c.unmount()
	c.write("volumes/Vol/stray", "", 0o600)
	c.behave("")
	c.refresh()
	c.isNotReady("nothing is mounted")
	c.submit(recoverIt)
	c.isNotReady("nothing is mounted")
}

func TestMemoryVolumeStartsEmptyButMounted(t *testing.T) {
	c := newMountingCluster(t, mountMemory)
	c.unmount()
	c.reboot()
	c.isReady()
	must.Eq(t, "", c.list("volumes/Vol"))

	c.unmount()
	c.behave("")
	c.reboot()
	c.isNotReady("nothing is mounted")
}
