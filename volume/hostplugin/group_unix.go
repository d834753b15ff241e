//go:build unix

package hostplugin

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// groupRuns reports whether a process group has a member that can still act.
func groupRuns(group int) bool {
	if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
		return false
	}
	return runtime.GOOS != "linux" || !onlyZombies(group)
}

// onlyZombies reports whether Linux shows members of a group, and all have exited. In a container there may
// be nobody to collect them.
func onlyZombies(group int) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is well formed
	found := false
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has gone
		}
		// After the command's name come the state, the parent and the group.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 3 || fields[2] != strconv.Itoa(group) {
			continue
		}
		if fields[0] != "Z" {
			return false
		}
		found = true
	}
	return found
}
