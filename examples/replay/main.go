// Command replay runs scenario files, each against a new store, through the public API alone.
// docs/scenarios.md describes the format.
//
//	go run ./examples/replay FILE...
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/berth/berth/statestore"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: replay FILE...")
		os.Exit(2)
	}
	if !replayAll(os.Stdout, os.Args[1:]) {
		os.Exit(1)
	}
}

// replayAll prints each file's first mismatch and then the totals, and reports whether all passed.
func replayAll(out io.Writer, paths []string) bool {
	failed := 0
	for _, path := range paths {
		if err := replay(path, newWorld(statestore.MemDB()), nil); err != nil {
			_, _ = fmt.Fprintln(out, err)
			failed++
		}
	}
	_, _ = fmt.Fprintf(out, "%d passed, %d failed\n", len(paths)-failed, failed)
	return failed == 0
}
