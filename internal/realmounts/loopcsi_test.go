//go:build linux

package realmounts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/loopcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// buildLoopCSI puts the driver's command in the sandbox.
var buildLoopCSI = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-buildvcs=false", "-o", sandbox, "../loopcsi/cmd/loopcsi").CombinedOutput()
})

// onEachFileSystem runs a test with a loopcsi driver of each kind, whose nodes have room for so many of the smallest disks.
func onEachFileSystem(t *testing.T, disksPerNode int, run func(*testing.T, driver)) {
	for _, fileSystem := range []loopcsi.FileSystem{loopcsi.Ext4, loopcsi.XFS} {
		t.Run(string(fileSystem), func(t *testing.T) {
			if testing.Short() && fileSystem != loopcsi.Ext4 {
				t.Skip("-short tries one file system")
			}
			needTools(t, "mkfs."+string(fileSystem))
			need(t, checkKernelMounts(t, fileSystem))
			output, err := buildLoopCSI()
			must.NoError(t, err, must.Sprint(string(output)))
			bytes := fileSystem.MinBytes()
			command := fmt.Sprintf(`exec "$%s/loopcsi" -node "$CSI_NODE" -socket "$CSI_SOCKET" -dir "$CSI_DIR" -fs %s -limit %d`,
				sandboxVariable, fileSystem, int64(disksPerNode)*bytes)
			run(t, driver{command: command, diskBytes: bytes, disksPerNode: disksPerNode, nodeLocal: true, sized: true, complete: true})
		})
	}
}

// checkKernelMounts mounts an image of the file system. Nothing less will tell, since the kernel may have to load a module.
func checkKernelMounts(t *testing.T, fileSystem loopcsi.FileSystem) error {
	dir := newDir(t)
	image := filepath.Join(dir, "image")
	must.NoError(t, os.WriteFile(image, nil, 0o600))
	must.NoError(t, os.Truncate(image, fileSystem.MinBytes()))
	must.NoError(t, exec.Command("mkfs."+string(fileSystem), "-q", image).Run())
	output, err := exec.Command("mount", "--mkdir", "--options=loop", image, filepath.Join(dir, "mount")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot mount %s: %w: %s", fileSystem, err, output)
	}
	return nil
}

func TestSuiteOnLoopCSI(t *testing.T) { onEachFileSystem(t, leastRoom, runSuite) }

func TestLoopCSIPassesCSISanity(t *testing.T) {
	needTools(t, "csi-sanity")
	onEachFileSystem(t, 20, func(t *testing.T, d driver) {
		m := startMachine(t, "n1", d.command)
		m.awaitSocket()
		mutable := filepath.Join(m.dir, "mutable.yaml")
		must.NoError(t, os.WriteFile(mutable, fmt.Appendf(nil, "%s: %s\n", loopcsi.TierKey, loopcsi.Fast), 0o600))
		output, err := exec.CommandContext(t.Context(), "csi-sanity",
			"--ginkgo.no-color", "--ginkgo.seed=1",
			"--csi.endpoint=unix://"+m.socket(),
			"--csi.mountdir="+filepath.Join(m.dir, "target"),
			"--csi.stagingdir="+filepath.Join(m.dir, "staging"),
			"--csi.testvolumemutableparameters="+mutable,
			fmt.Sprint("--csi.testvolumesize=", d.diskBytes),
			fmt.Sprint("--csi.testvolumeexpandsize=", 2*d.diskBytes),
		).CombinedOutput()
		must.NoError(t, err, must.Sprint(string(output)))
		summary := regexp.MustCompile(`[1-9]\d* Passed \| 0 Failed.*`).Find(output)
		must.NotNil(t, summary, must.Sprint(string(output)))
		t.Log(string(summary))
		m.expectNothingLeft()
	})
}

func TestLoopCSIModifiesAVolumeInUse(t *testing.T) {
	onEachFileSystem(t, 1, func(t *testing.T, d driver) {
		c := startCluster(t, d)
		inTier := func(tier loopcsi.Tier) map[string]string { return map[string]string{loopcsi.TierKey: string(tier)} }
		r := &replica{cluster: c, node: "n3", template: volume.Template{MutableParameters: inTier(loopcsi.Fast)}}
		expectTier := func(want loopcsi.Tier) {
			c.settle()
			tier, err := loopcsi.TierOf(c.machines[r.node].dataDir(), r.volume().Status.ExternalID)
			must.NoError(t, err)
			must.Eq(t, want, tier)
			must.Eq(t, inTier(want), r.volume().Status.MutableParameters)
		}
		r.place()
		expectTier(loopcsi.Fast)

		spec := r.volume().Spec
		spec.MutableParameters = inTier(loopcsi.Slow)
		c.apply(statestore.UpdateVolume{Spec: spec})
		expectTier(loopcsi.Slow)
		c.tearDown()
	})
}

// A test that fails never gets as far as tearing its cluster down.
func TestAnAbandonedClusterLeavesNothing(t *testing.T) {
	onEachFileSystem(t, 1, func(t *testing.T, d driver) {
		var m *machine
		t.Run("abandoned", func(t *testing.T) {
			c := startCluster(t, d)
			c.startReplica(0, "n1")
			m = c.machines["n1"]
			must.SliceLen(t, 2, m.mounts())
			must.SliceLen(t, 1, loopDevicesIn(m.dir))
		})
		must.NotNil(t, m)
		must.SliceEmpty(t, loopDevicesIn(m.dir))
		mounts, err := mountsIn(m.dir)
		must.NoError(t, err)
		must.SliceEmpty(t, mounts)
		must.DirNotExists(t, m.dir)
	})
}
