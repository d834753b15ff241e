//go:build unix

package boltstore

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var (
	kills     = flag.Int("kills", 10, "how many times to kill the process that commits")
	childPath = flag.String("child-path", "", "set by a test that runs itself as a child process: the store's file")
	smallDisk = flag.String("small-disk", "", "a `directory` on a file system of 1 MiB, which a test may fill")
)

// childCommand returns a process that runs the same test again, with childPath set.
func childCommand(t *testing.T, path string) *exec.Cmd {
	return exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m", "-child-path="+path)
}

func mustRunChild(t *testing.T, path string) {
	output, err := childCommand(t, path).CombinedOutput()
	must.NoError(t, err, must.Sprint(string(output)))
}

func TestASecondProcessIsRefused(t *testing.T) {
	if *childPath != "" {
		_, err := Open(*childPath)
		must.ErrorIs(t, err, ErrLocked)
		return
	}
	path := newPath(t)
	store := mustOpen(t, path)
	// A second Open here must not drop the lock either, as closing a file drops a POSIX record lock.
	_, err := Open(path)
	must.ErrorIs(t, err, ErrLocked)
	mustRunChild(t, path)
	claimData(t, store)
}

// Each writer numbers its batches. A batch writes its number to two nodes, and registers a volume
// that is named for it.
const writers = 16

func counterNode(writer int, half string) volume.NodeID {
	return volume.NodeID(fmt.Sprint("writer-", writer, half))
}

func batchVolume(writer, number int) string { return fmt.Sprint("volume-", writer, "-", number) }

func numberedBatch(writer, number int) []statestore.Command {
	batch := []statestore.Command{}
	for _, half := range []string{"a", "b"} {
		node := fixture.Node(counterNode(writer, half), "a")
		node.Meta["batch"] = strconv.Itoa(number)
		batch = append(batch, statestore.PutNode{Node: node})
	}
	spec := fixture.CSI(batchVolume(writer, number), volume.SingleNodeWriter)
	return append(batch, statestore.RegisterVolume{Spec: spec})
}

// lastBatch returns the number that one of a writer's nodes holds, or 0.
func lastBatch(view *statestore.View, writer int, half string) int {
	number, _ := strconv.Atoi(view.Node(counterNode(writer, half)).Fingerprint.Meta["batch"])
	return number
}

// commitUntilKilled prints the writer and number of each batch once it is acknowledged.
func commitUntilKilled(t *testing.T) {
	fmt.Println("starting")
	store := mustOpen(t, *childPath)
	failures := make(chan error)
	for writer := range writers {
		go func() {
			for number := lastBatch(store.View(), writer, "a") + 1; ; number++ {
				_, err := store.Apply(numberedBatch(writer, number)...)
				if err != nil {
					failures <- err
					return
				}
				fmt.Println(writer, number)
			}
		}()
	}
	t.Fatal(<-failures)
}

// killAtRandom runs a child, kills it, and notes each writer's last acknowledged batch.
func killAtRandom(t *testing.T, path string, random *rand.Rand, acknowledged *[writers]int) {
	child := childCommand(t, path)
	child.Stderr = os.Stderr
	output, err := child.StdoutPipe()
	must.NoError(t, err)
	must.NoError(t, child.Start())
	fatalLine := random.IntN(150)
	if random.IntN(8) == 0 {
		fatalLine = 0 // while it makes or opens the file
	}
	lines := bufio.NewScanner(output)
	for line := 0; lines.Scan(); line++ {
		if line == fatalLine {
			// Lines come just after an append. Let the child get some way into the next.
			for range random.IntN(5000) {
				os.Getppid()
			}
			must.NoError(t, child.Process.Kill())
		}
		if line == 0 {
			continue
		}
		var writer, number int
		_, err := fmt.Sscan(lines.Text(), &writer, &number)
		must.NoError(t, err, must.Sprint("the child said: ", lines.Text()))
		acknowledged[writer] = number
	}
	must.EqError(t, child.Wait(), "signal: killed")
}

func TestAKillLosesNoAcknowledgedCommit(t *testing.T) {
	if *childPath != "" {
		commitUntilKilled(t)
	}
	path := newPath(t)
	random := rand.New(rand.NewPCG(3, 4))
	var acknowledged [writers]int
	var commits, unacknowledged int
	for range *kills {
		killAtRandom(t, path, random, &acknowledged)
		store, err := Open(path)
		must.NoError(t, err)
		must.NoError(t, store.Close())
		view := store.View()
		must.NoError(t, (*state.State)(view).Audit())
		commits = 0
		for writer := range writers {
			last := lastBatch(view, writer, "a")
			must.Between(t, acknowledged[writer], last, acknowledged[writer]+1)
			must.Eq(t, last, lastBatch(view, writer, "b"))
			for number := 1; number <= last+1; number++ {
				_, found := view.Volume(fixture.Key(batchVolume(writer, number)))
				must.Eq(t, number <= last, found)
			}
			commits += last
			unacknowledged += last - acknowledged[writer]
			acknowledged[writer] = last
		}
		must.Eq(t, uint64(commits), view.Index())
	}
	t.Logf("%d kills, %d commits, of which %d were written but not yet acknowledged", *kills, commits, unacknowledged)
	must.Positive(t, commits)
}

// checkFullDisk commits until there is no room, and again after makeRoom.
func checkFullDisk(t *testing.T, store *statestore.Store, path string, cause error, makeRoom func()) {
	var err error
	var before *statestore.View
	for i := 0; err == nil; i++ {
		must.Less(t, 10_000, i, must.Sprint("the disk does not fill"))
		before = store.View()
		_, err = store.Apply(putNode(fmt.Sprint("n", i), 10_000))
	}
	for range 3 {
		must.ErrorIs(t, err, statestore.ErrNotWritten)
		must.False(t, errors.Is(err, statestore.ErrInDoubt))
		must.ErrorContains(t, err, cause.Error())
		must.Eq(t, before.Version(), store.View().Version())
		var large []statestore.Command
		for i := range 20 {
			large = append(large, putNode(fmt.Sprint("large", i), 60_000))
		}
		_, err = store.Apply(large...)
	}
	full := readFile(t, path)

	makeRoom()
	mustApply(t, store, putNode("later", 60_000))
	must.NoError(t, store.Close())
	mustHold(t, path, store.View())

	// A crash while the disk was full would have left this.
	crashed := newPath(t)
	must.NoError(t, os.WriteFile(crashed, full, ownerOnly))
	mustHold(t, crashed, before)
}

// The limit on the size of files is the whole process's, so this test runs in a child.
func TestAFileThatCannotGrowIsACleanError(t *testing.T) {
	if *childPath == "" {
		mustRunChild(t, newPath(t))
		return
	}
	var original syscall.Rlimit
	must.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	lift := func() { must.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original)) }
	defer lift()

	must.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 5000, Max: original.Max}))
	_, err := Open(*childPath)
	must.ErrorContains(t, err, syscall.EFBIG.Error())
	lift()
	store := mustOpen(t, *childPath)
	mustBeAlone(t, *childPath)

	must.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300_000, Max: original.Max}))
	checkFullDisk(t, store, *childPath, syscall.EFBIG, lift)
}

func TestAFullDiskIsACleanError(t *testing.T) {
	if *smallDisk == "" {
		t.Skip("give -small-disk a directory on a small file system")
	}
	directory, err := os.MkdirTemp(*smallDisk, "") //nolint:usetesting // t.TempDir is on another file system
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, os.RemoveAll(directory)) })
	ballast := filepath.Join(directory, "ballast")
	must.NoError(t, os.WriteFile(ballast, make([]byte, 500_000), ownerOnly))
	path := filepath.Join(directory, "volumes.db")
	checkFullDisk(t, mustOpen(t, path), path, syscall.ENOSPC, func() { must.NoError(t, os.Remove(ballast)) })
}
