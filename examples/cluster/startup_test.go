//go:build unix

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/trust"
)

func TestTheDataDirectoryAndTokenAreTheOwnersAlone(t *testing.T) {
	dev := startDev(t)
	path, token := filepath.Join(dev.dir, api.TokenFile), dev.read(api.TokenFile)
	must.FileMode(t, dev.dir, os.ModeDir|0o700)
	must.FileMode(t, path, 0o600)
	fails(t, "dev", "another server")

	other, err := filepath.Abs("other")
	must.NoError(t, err)
	must.NoError(t, trust.NewToken().Save(other))
	fails(t, "volume status -token-file other", "same token")
	write(t, "short", "password")
	fails(t, "volume status -token-file short", "holds no token")

	dev.signal(syscall.SIGTERM)
	fails(t, "dev -token-file other", "different tokens")
	fails(t, "server -id a -peers a=127.0.0.1:0", `belongs to server "dev"`)
	must.NoError(t, os.Chmod(path, 0o640))
	fails(t, "dev", "chmod 600")
	must.NoError(t, os.Chmod(path, 0o600))
	must.NoError(t, os.Chmod(dev.dir, 0o750))
	fails(t, "dev", "chmod 700")
	must.NoError(t, os.Chmod(dev.dir, 0o700))

	dev.start()
	dev.waitForLog("msg=ready")
	must.EqOp(t, token, dev.read(api.TokenFile))
}

func TestBadStarts(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	fails(t, "volume status", "cluster dev")
	fails(t, "dev -http :0", "loopback")
	fails(t, "dev -snapshot-every 0", "at least 1")
	fails(t, "server", "-peers")
	fails(t, "server -id a -peers a", "ID=HOST:PORT")
	fails(t, "server -id a -peers a=127.0.0.1:0,a=127.0.0.1:0", "repeats")
	fails(t, "server -id b -peers a=127.0.0.1:0,b=localhost:0", "a makes the cluster's token")
}
