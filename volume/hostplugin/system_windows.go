package hostplugin

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

const (
	errSharingViolation = syscall.Errno(32)
	processSetQuota     = 0x0100
)

var (
	kernel32     = syscall.NewLazyDLL("kernel32.dll")
	createJob    = kernel32.NewProc("CreateJobObjectW")
	assignToJob  = kernel32.NewProc("AssignProcessToJobObject")
	terminateJob = kernel32.NewProc("TerminateJobObject")
)

// lockFile takes a lock that ends with the process, or returns ErrLocked.
func lockFile(path string) (unlock func() error, err error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	const shareNothing = 0
	file, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, shareNothing, nil, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, errSharingViolation) {
		err = ErrLocked
	}
	if err != nil {
		return nil, err
	}
	return func() error { return syscall.CloseHandle(file) }, nil
}

// syncDir does nothing: Windows cannot sync a directory that os.Open opened.
func syncDir(string) error { return nil }

// startGroup starts a command in a job of its own. Call kill once, to end all its processes.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	job, _, err := createJob.Call(0, 0)
	if job == 0 {
		return nil, fmt.Errorf("creating a job object: %w", err)
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, syscall.CloseHandle(syscall.Handle(job)))
	}
	// This fails if the process has exited already, which is no fault of the plugin's.
	if process, err := syscall.OpenProcess(processSetQuota|syscall.PROCESS_TERMINATE, false, uint32(cmd.Process.Pid)); err == nil {
		_, _, _ = assignToJob.Call(job, uintptr(process))
		_ = syscall.CloseHandle(process)
	}
	return func() {
		_, _, _ = terminateJob.Call(job, 1)
		_ = cmd.Process.Kill()
		_ = syscall.CloseHandle(syscall.Handle(job))
	}, nil
}
