package storetest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Task is an alloc that a job wants or once wanted. Whenever a wanted task ends or is evicted, the job
// gets a successor with a new ID.
type Task struct {
	claims.Alloc
	// Size is 1, 2 or 3, and Priority is 0, 1 or 2. They are the same for all of a job's tasks, and are for
	// the scheduler's own resources and evictions. The kit gives them no meaning.
	Size, Priority int
	State          TaskState
	// Node is where the task was started, and empty if it never was.
	Node volume.NodeID
}

// TaskState says what a [Task] is doing, and so what it needs of the scheduler.
type TaskState uint8

// The states.
const (
	Wanted   TaskState = iota + 1 // has not started: place it, and start it once it may
	Running                       // needs nothing
	Unwanted                      // still runs: stop it
	Stopping                      // has been told to stop, and still runs
	Ended                         // has exited, or is no longer to start: release it
)

var taskStateNames = enum.Names[TaskState]{"", "wanted", "running", "unwanted", "stopping", "ended"}

// String returns the name in lower case.
func (s TaskState) String() string { return taskStateNames.String(s) }

// World is all of an orchestrator but the scheduler under test. The nodes and volumes are in the
// scheduler's store. Use a world only while the kit is calling the scheduler, from any goroutine.
// [World.Commit], [World.Start] and [World.Stop] are only for calls of Schedule.
type World struct {
	mu    sync.Mutex
	world *world
	// scheduling says that a call of Schedule is in progress.
	scheduling bool
	// untimely names a method that was called when it was not.
	untimely string
	// ignored counts the calls that have come since the scheduler failed or crashed.
	ignored int
}

// Dir returns a directory that is empty when a story begins, outlasts restarts, and is then removed.
func (o *World) Dir() string { return o.world.dir }

// MemoryStore opens a store in memory, with whatever the scheduler's store held before the last restart.
// It is for a scheduler that is given its store, and is much quicker than one in [World.Dir].
func (o *World) MemoryStore() *statestore.Store {
	o.mu.Lock()
	defer o.mu.Unlock()
	store, err := statestore.Open(statestore.Config{Rows: withoutErrors(o.world.seen.Rows())})
	if err != nil {
		panic(fmt.Errorf("storetest: reopening the rows of a view: %w", err))
	}
	return store
}

func withoutErrors(rows iter.Seq[statestore.Row]) iter.Seq2[statestore.Row, error] {
	return func(yield func(statestore.Row, error) bool) {
		for row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// Tasks returns every task of the story so far, oldest first. An ended one stays in the list.
func (o *World) Tasks() []Task {
	o.mu.Lock()
	defer o.mu.Unlock()
	tasks := make([]Task, len(o.world.tasks))
	for i, t := range o.world.tasks {
		tasks[i] = t.public()
	}
	return tasks
}

// Retired returns a command for each time that a job has been purged or scaled down for good, oldest
// first. The scheduler is to commit each at least once, or the volumes that were to be reclaimed will leak.
func (o *World) Retired() []statestore.Retire {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.world.retired)
}

// IsOff reports whether a node's machine is off, so that it may be fenced. A node that is only down
// may still be running its tasks. A scheduler need not fence: an operator does, now and then.
func (o *World) IsOff(node volume.NodeID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.world.off[node]
}

// Commit is a [statestore.CommitFunc] on the scheduler's store, with the hazards of a real one. A rival
// may commit just before it, the write may fail, or the scheduler may crash before it hears the result.
// A scheduler may also commit to its store directly, and then meets none of those.
func (o *World) Commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	var result statestore.Result
	err := errors.New("the commit was ignored, since the scheduler has failed or crashed")
	o.act("Commit", func(w *world) { result, err = w.commit(ctx, commands) })
	return result, err
}

// Start runs a task on a node. Starting a task again where it runs does nothing.
func (o *World) Start(id volume.AllocID, node volume.NodeID) {
	o.act("Start", func(w *world) { w.start(id, node) })
}

// Stop tells a task to stop. If it runs, it goes on running for a while. If it has not started, it never
// will. Stopping it again does nothing. The store is not told: commit a [statestore.Stop] for that.
func (o *World) Stop(id volume.AllocID) {
	o.act("Stop", func(w *world) { w.stop(id) })
}

// maxIgnored is more calls than a scheduler makes that is not in an endless loop.
const maxIgnored = 10_000

// act does what the scheduler asks, unless that has failed or crashed. A mistake ends the context of the
// call. It does not unwind the scheduler, which may be on a goroutine of its own.
func (o *World) act(method string, do func(*world)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch w := o.world; {
	case !o.scheduling:
		o.untimely = method
	case w.mistake != "" || w.call.crashed:
		o.ignored++
		if o.ignored > maxIgnored {
			panic("storetest: the scheduler goes on for ever after an error")
		}
	default:
		untilMistake(func() { do(w) })
		if w.mistake != "" || w.call.crashed {
			w.call.cancel()
		}
	}
}

// setScheduling begins or ends a call of Schedule, and returns any method that was called out of time.
func (o *World) setScheduling(scheduling bool) (untimely string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scheduling = scheduling
	return o.untimely
}
