//go:build unix

package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

const (
	// lockDescriptor is where a plugin inherits its lock: above those that scripts use by number.
	lockDescriptor = 47
	firstExtraFile = 3
	strayPoll      = 20 * time.Millisecond
)

// callLock is a locked file that a plugin's processes inherit, so it stays locked if they outlive the program.
// It names their process group, which tells them from a daemon that they left on purpose.
type callLock struct{ file *os.File }

// lockCall makes a new lock, so a daemon that holds an earlier one is in nobody's way.
func lockCall(path string, cmd *exec.Cmd) (*callLock, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	lock := &callLock{file}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.release()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	cmd.ExtraFiles = make([]*os.File, lockDescriptor-firstExtraFile+1)
	cmd.ExtraFiles[lockDescriptor-firstExtraFile] = file
	return lock, nil
}

// started notes the process group. Without it the next program waits for every holder, which is safe too.
func (l *callLock) started(group int) { _, _ = l.file.WriteString(strconv.Itoa(group)) }

// release removes the file, unless a process is still there, stuck in the kernel or out of the program's reach.
func (l *callLock) release() {
	_ = l.file.Close()
	_, _ = clearCallLock(l.file.Name()) // the next call tries again, and reports
}

// awaitStrayCall returns once no earlier call that took the lock is running.
func awaitStrayCall(ctx context.Context, path string, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for {
		running, err := clearCallLock(path)
		if err != nil || !running {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("an earlier call of its plugin is still running: wait, or end the process group that %q names", path)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(strayPoll):
		}
	}
}

// clearCallLock removes a lock's file, unless its call is running.
func clearCallLock(path string) (running bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }() // it was only read
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		var group int
		_, unnamed := fmt.Fscan(file, &group)
		if unnamed != nil || groupRuns(group) {
			return true, nil
		}
	} else if err != nil {
		return false, fmt.Errorf("locking %s: %w", path, err)
	}
	return false, os.Remove(path)
}
