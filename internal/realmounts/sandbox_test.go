//go:build linux

// Package realmounts runs the store, the runner, the router and the CSI client against driver processes
// that make real mounts. Its tests need root, and skip without it unless BERTH_REQUIRE_MOUNTS is set.
package realmounts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/loopcsi"
)

const (
	requireVariable = "BERTH_REQUIRE_MOUNTS"
	sandboxVariable = "BERTH_MOUNTS_SANDBOX"
)

var (
	// sandbox is the directory of this run. Every mount, and every loop device's file, lies inside it.
	sandbox = os.Getenv(sandboxVariable)
	// errNoSandbox says why there is none.
	errNoSandbox error
)

// TestMain runs the tests in a child with its own mount and PID namespaces. However that ends, even by
// a panic or a time-out, Linux takes its mounts and drivers with it, and the parent clears the rest.
func TestMain(m *testing.M) {
	if sandbox == "" {
		errNoSandbox = checkPrivileges()
	}
	if sandbox != "" || errNoSandbox != nil {
		os.Exit(m.Run())
	}
	err := runInSandbox()
	if err != nil {
		log.Fatal(err)
	}
}

func inNamespaces(ctx context.Context, command ...string) *exec.Cmd {
	options := []string{"--mount", "--pid", "--kill-child", "--mount-proc", "--"}
	return exec.CommandContext(ctx, "unshare", append(options, command...)...)
}

func checkPrivileges() error {
	output, err := inNamespaces(context.Background(), "true").CombinedOutput()
	if err != nil {
		return fmt.Errorf("real mounts need root: %w: %s", err, output)
	}
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("real mounts need loop devices: %w", err)
	}
	return control.Close()
}

func runInSandbox() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer stop()
	parent, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return err
	}
	sandbox, err = os.MkdirTemp(parent, "mounts")
	if err != nil {
		return err
	}
	child := inNamespaces(ctx, os.Args...)
	child.Env = append(os.Environ(), sandboxVariable+"="+sandbox)
	child.Stdout = os.Stdout
	child.Stderr = os.Stderr
	err = child.Run()
	return errors.Join(err, removeWithMounts(sandbox))
}

// need skips the test for what the machine lacks, or fails it if the tests are required.
func need(t *testing.T, lack error) {
	t.Helper()
	if lack == nil {
		return
	}
	if os.Getenv(requireVariable) != "" {
		t.Fatalf("%s is set, but %v", requireVariable, lack)
	}
	t.Skip(lack)
}

func needTools(t *testing.T, tools ...string) {
	t.Helper()
	need(t, errNoSandbox)
	for _, tool := range tools {
		_, err := exec.LookPath(tool)
		need(t, err)
	}
}

// newDir returns a directory that goes when the test ends, with whatever is mounted in it. Its path is
// short enough to hold a socket.
func newDir(t *testing.T) string {
	needTools(t, "findmnt", "losetup")
	dir, err := os.MkdirTemp(sandbox, "") //nolint:usetesting // t.TempDir lies outside the sandbox
	must.NoError(t, err)
	t.Cleanup(func() { test.NoError(t, removeWithMounts(dir)) })
	return dir
}

// mountsIn returns the mount points inside a directory, oldest first.
func mountsIn(dir string) ([]string, error) {
	output, err := exec.Command("findmnt", "--json", "--list", "--output=TARGET").Output()
	if err != nil {
		return nil, fmt.Errorf("findmnt: %w", err)
	}
	var table struct{ Filesystems []struct{ Target string } }
	err = json.Unmarshal(output, &table)
	var inside []string
	for _, mount := range table.Filesystems {
		if strings.HasPrefix(mount.Target, dir+"/") {
			inside = append(inside, mount.Target)
		}
	}
	return inside, err
}

// loopDevicesIn returns the loop devices whose files lie inside a directory of the sandbox. Once the
// child's namespace has gone, Linux shows only the end of a file's path, so this goes by the sandbox's random name.
func loopDevicesIn(dir string) []string {
	ending := "/" + filepath.Base(sandbox) + strings.TrimPrefix(dir, sandbox) + "/"
	var devices []string
	for device, file := range loopcsi.LoopDevices() {
		if strings.Contains(file, ending) {
			devices = append(devices, device)
		}
	}
	return devices
}

// dropMounts does to a directory's mounts and loop devices what a reboot would.
func dropMounts(dir string) error {
	mounts, err := mountsIn(dir)
	for _, mount := range slices.Backward(mounts) {
		err = errors.Join(err, os.NewSyscallError("umount "+mount, syscall.Unmount(mount, 0)))
	}
	for _, device := range loopDevicesIn(dir) {
		err = errors.Join(err, detachIfIn(dir, device))
	}
	return err
}

// detachIfIn detaches a loop device whose file lies inside a directory. Loop devices belong to the whole
// machine, so it checks while it has the device open, when no other process can be given that number.
func detachIfIn(dir, device string) error {
	file, err := os.Open(device)
	if errors.Is(err, unix.ENXIO) {
		return nil // it is being detached
	}
	if err != nil {
		return err
	}
	if slices.Contains(loopDevicesIn(dir), device) {
		err = os.NewSyscallError("detach "+device, unix.IoctlSetInt(int(file.Fd()), unix.LOOP_CLR_FD, 0))
	}
	return errors.Join(err, file.Close())
}

// removeWithMounts deletes nothing if a mount stays, since that may show files from elsewhere.
func removeWithMounts(dir string) error {
	err := dropMounts(dir)
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
