package hostplugin

import (
	"context"
	"os/exec"
	"time"
)

// callLock has nothing to do on Windows, where a plugin's job ends with the program.
type callLock struct{}

func lockCall(string, *exec.Cmd) (*callLock, error) { return &callLock{}, nil }

func (*callLock) started(int) {}

func (*callLock) release() {}

func awaitStrayCall(context.Context, string, time.Duration) error { return nil }
