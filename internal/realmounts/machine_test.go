//go:build linux

package realmounts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"github.com/shoenig/test/wait"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

const (
	plugin volume.PluginID = "tested"
	// patience bounds each wait, so that a test that is stuck says what for.
	patience = time.Minute
)

// machine is one node: a driver process, its client, and a directory that holds all that they make.
type machine struct {
	t       *testing.T
	id      volume.NodeID
	dir     string
	command string
	boots   int
	process *exec.Cmd
	client  atomic.Pointer[csiplugin.Client]
}

// startMachine runs a driver's shell command, and does not wait for it to answer.
func startMachine(t *testing.T, id volume.NodeID, command string) *machine {
	m := &machine{t: t, id: id, dir: newDir(t), command: command}
	must.NoError(t, os.Mkdir(m.dataDir(), 0o700))
	m.powerOn()
	t.Cleanup(func() {
		m.powerOff()
		if t.Failed() {
			output, _ := os.ReadFile(m.logPath())
			t.Logf("the driver of %s last printed:\n%s", id, output[max(0, len(output)-2000):])
		}
	})
	return m
}

func (m *machine) socket() string  { return filepath.Join(m.dir, "csi.sock") }
func (m *machine) dataDir() string { return filepath.Join(m.dir, "data") }
func (m *machine) logPath() string { return filepath.Join(m.dir, "log") }

func (m *machine) powerOn() {
	output, err := os.Create(m.logPath())
	must.NoError(m.t, err)
	defer func() { test.NoError(m.t, output.Close()) }()
	client, err := csiplugin.New(csiplugin.Config{
		Plugin: plugin, Cluster: filepath.Base(sandbox), Endpoint: m.socket(), MountDir: filepath.Join(m.dir, "csi"),
	})
	must.NoError(m.t, err)
	m.client.Store(client)

	process := exec.Command("sh", "-c", m.command)
	process.Env = append(os.Environ(), "CSI_NODE="+string(m.id), "CSI_SOCKET="+m.socket(), "CSI_DIR="+m.dataDir())
	process.Stdout = output
	process.Stderr = output
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must.NoError(m.t, process.Start())
	m.process = process
	m.boots++
}

// powerOff kills the driver, and takes away its socket, mounts and loop devices.
func (m *machine) powerOff() {
	if m.process == nil {
		return
	}
	test.NoError(m.t, syscall.Kill(-m.process.Process.Pid, syscall.SIGKILL))
	_ = m.process.Wait() // it reports the kill
	m.process = nil
	test.NoError(m.t, m.client.Load().Close())
	test.NoError(m.t, os.RemoveAll(m.socket()))
	test.NoError(m.t, dropMounts(m.dir))
	eventually(m.t, func() error { // Linux puts a detach off while anything has the device open
		if left := loopDevicesIn(m.dir); len(left) > 0 {
			return fmt.Errorf("%v is still attached", left)
		}
		return nil
	})
}

// eventually polls for something outside the store, which has no way to announce it.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	must.Wait(t, wait.InitialSuccess(wait.ErrorFunc(check), wait.Timeout(patience), wait.Gap(10*time.Millisecond)))
}

func (m *machine) awaitSocket() {
	eventually(m.t, func() error {
		conn, err := net.Dial("unix", m.socket())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// fingerprint waits for the driver to be healthy.
func (m *machine) fingerprint(ctx context.Context) fingerprint.Node {
	m.awaitSocket()
	node := fingerprint.Node{ID: m.id, BootID: strconv.Itoa(m.boots)}
	client := m.client.Load()
	eventually(m.t, func() error {
		return errors.Join(client.FingerprintNode(ctx, &node), client.FingerprintController(ctx, &node))
	})
	return node
}

// disks returns a path for each volume or snapshot in the driver's directory: its image, or else the file
// that a replica wrote in it.
func (m *machine) disks() []string {
	const smallestImage = 1 << 20
	var paths []string
	err := filepath.Walk(m.dataDir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && (info.Name() == replicaFile || info.Size() >= smallestImage) {
			paths = append(paths, path)
		}
		return err
	})
	must.NoError(m.t, err)
	return paths
}

func (m *machine) mounts() []string {
	mounts, err := mountsIn(m.dir)
	must.NoError(m.t, err)
	return mounts
}

func (m *machine) expectNothingLeft() {
	m.t.Helper()
	test.SliceEmpty(m.t, m.mounts(), test.Sprint("mounts on ", m.id))
	test.SliceEmpty(m.t, loopDevicesIn(m.dir), test.Sprint("loop devices on ", m.id))
	test.SliceEmpty(m.t, m.disks(), test.Sprint("disks on ", m.id))
}
