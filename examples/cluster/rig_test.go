//go:build unix

package main

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/cli"
	"github.com/berth/berth/examples/cluster/internal/trust"
)

const asBinary = "BERTH_TEST_AS_BINARY"

// TestMain lets the test binary stand in for the real one, so that -race covers the servers too.
func TestMain(m *testing.M) {
	if os.Getenv(asBinary) == "" {
		for _, name := range []string{"BERTH_DATA_DIR", "BERTH_ADDRESS", "BERTH_TOKEN_FILE"} {
			_ = os.Unsetenv(name)
		}
		os.Exit(m.Run())
	}
	go func() { // however the test ends, its end of this pipe is closed
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(3)
	}()
	main()
}

// patience is how long any one condition may take. It only matters to a test that is failing.
const patience = 90 * time.Second

func waitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// process is a server that can be started many times.
type process struct {
	t    testing.TB
	dir  string // its data directory
	args []string
	log  string // of its latest start
	cmd  *exec.Cmd
	done chan struct{}
}

func newProcess(t testing.TB, dir string, args ...string) *process {
	p := &process{t: t, dir: dir, args: append(args, "-http", "127.0.0.1:0"), log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		if output := p.output(); t.Failed() {
			t.Logf("%s:\n%s", p.dir, output[max(0, len(output)-6000):])
		}
	})
	return p
}

func (p *process) start() {
	self, err := os.Executable()
	must.NoError(p.t, err)
	log, err := os.Create(p.log)
	must.NoError(p.t, err)
	cmd, done := exec.Command(self, p.args...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asBinary+"=1", "GORACE=halt_on_error=1"), log, log
	_, err = cmd.StdinPipe()
	must.NoError(p.t, cmp.Or(err, cmd.Start(), log.Close()))
	p.cmd, p.done = cmd, done
	go func() { _ = cmd.Wait(); close(done) }()
}

// signal ends the process, and fails the test if it had died by itself or did not stop cleanly.
func (p *process) signal(signal syscall.Signal) {
	if p.cmd == nil {
		return
	}
	cmd := p.cmd
	p.cmd = nil
	_ = cmd.Process.Signal(signal)
	watchdog := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	<-p.done
	watchdog.Stop()
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if killed := signal == syscall.SIGKILL; killed && status.Signal() != signal || !killed && !cmd.ProcessState.Success() {
		p.t.Errorf("%s ended with %v", p.dir, cmd.ProcessState)
	}
}

func (p *process) output() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

func (p *process) waitForLog(text string) {
	p.t.Helper()
	waitFor(p.t, p.dir+" to log "+text, func() bool {
		select {
		case <-p.done:
			p.t.Fatalf("%s exited", p.dir)
		default:
		}
		return strings.Contains(p.output(), text)
	})
}

func (p *process) read(name string) string {
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	must.NoError(p.t, err)
	return strings.TrimSpace(string(data))
}

func (p *process) client() *api.Client {
	token, err := trust.ReadToken(filepath.Join(p.dir, api.TokenFile))
	must.NoError(p.t, err)
	client, err := api.NewClient(p.read(api.AddressFile), token)
	must.NoError(p.t, err)
	return client
}

// startDev starts dev in a new home and working directory, where commands find it with no flags.
func startDev(t *testing.T, args ...string) *process {
	home := t.TempDir()
	t.Setenv("HOME", home)
	dev := newProcess(t, filepath.Join(home, ".berth-cluster"), append([]string{"dev"}, args...)...)
	t.Chdir(t.TempDir())
	dev.start()
	dev.waitForLog("msg=ready")
	return dev
}

// run runs a command line, split at spaces, and returns all that it printed.
func run(t *testing.T, wantStatus int, line string, more ...string) string {
	t.Helper()
	var out strings.Builder
	status := cli.Main(t.Context(), append(strings.Fields(line), more...), &out, &out)
	must.EqOp(t, wantStatus, status, must.Sprint(line, "\n", out.String()))
	return out.String()
}

// succeeds and fails run a command line, and look for each text in what it printed.
func succeeds(t *testing.T, line string, texts ...string) string {
	t.Helper()
	return contains(t, run(t, 0, line), texts...)
}

func fails(t *testing.T, line string, texts ...string) string {
	t.Helper()
	return contains(t, run(t, 1, line), texts...)
}

func contains(t *testing.T, output string, texts ...string) string {
	t.Helper()
	for _, text := range texts {
		must.StrContains(t, output, text)
	}
	return output
}

func write(t *testing.T, name string, lines ...string) {
	must.NoError(t, os.WriteFile(name, []byte(strings.Join(lines, "\n")), 0o700))
}

// hostSpec returns the specification of a mkdir volume that can be claimed exclusively.
func hostSpec(id string, more ...string) string {
	return `type = "host"
		plugin_id = "mkdir"
		capability { access_mode = "single-node-single-writer", attachment_mode = "file-system" }
		id = "` + id + `"
		name = "` + id + "\"\n" + strings.Join(more, "\n")
}

// writerOf returns a group of one that needs such a volume to itself.
func writerOf(job, source string) string {
	return `{"Job": "` + job + `", "Requests": [{"Name": "v", "Kind": "host", "Source": "` + source + `", "Access": "single-node-single-writer"}]}`
}
