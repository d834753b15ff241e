package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const (
	// maxOutput bounds each of a plugin's two streams.
	maxOutput = 1 << 20
	// grace is how long a plugin's children may keep its output open after it exits, and how long
	// a killed plugin is waited for.
	grace = time.Second
)

// output is what a process wrote.
type output struct{ stdout, stderr []byte }

// runProcess runs a command, and leaves nothing of its process group running. If the process ended
// by itself but did not succeed, the error is an *exec.ExitError and comes with the output. started, if set,
// gets the ID of the process and its group.
func runProcess(ctx context.Context, cmd *exec.Cmd, timeout time.Duration, started func(pid int)) (output, error) {
	if err := ctx.Err(); err != nil {
		return output{}, err
	}
	ctx, stop := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("cut off after %s: %w", timeout, context.DeadlineExceeded))
	defer stop()
	ctx, cutOff := context.WithCancelCause(ctx)
	defer cutOff(nil)

	stdout := &cappedBuffer{overflow: cutOff}
	stderr := &cappedBuffer{overflow: cutOff}
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = grace
	kill, err := startGroup(cmd)
	if err != nil {
		return output{}, err
	}
	if started != nil {
		started(cmd.Process.Pid)
	}
	var exit error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		exit = cmd.Wait()
	}()
	select {
	case <-exited:
		kill()
	case <-ctx.Done():
		kill()
		select {
		case <-exited:
		case <-time.After(grace): // stuck in the kernel, as on a dead mount
		}
	}
	if ctx.Err() != nil {
		return output{}, context.Cause(ctx)
	}
	if errors.Is(exit, exec.ErrWaitDelay) {
		exit = nil // the plugin succeeded, and only a child lingered
	}
	return output{stdout.data, stderr.data}, exit
}

// cappedBuffer keeps up to maxOutput bytes, and reports an attempt at more.
type cappedBuffer struct {
	data     []byte
	overflow context.CancelCauseFunc
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutput {
		err := final("cut off after more than %d bytes of output", maxOutput)
		b.overflow(err)
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
