package runner

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/statestore"
)

// rescanEvery bounds how long a restore can go unnoticed.
const rescanEvery = 30 * time.Second

// dispatcher is the state of one run.
type dispatcher struct {
	Runner
	attempts sync.WaitGroup

	mu    sync.Mutex
	jobs  map[jobID]*job
	gates gates
}

func newDispatcher(r Runner) *dispatcher {
	return &dispatcher{Runner: r, jobs: map[jobID]*job{}, gates: newGates(r)}
}

// follow makes a job of each step that becomes due, until the context ends.
func (d *dispatcher) follow(ctx context.Context) {
	for ctx.Err() == nil {
		period, cancel := context.WithTimeout(ctx, rescanEvery)
		view := d.Store.View()
		for serial := uint64(0); period.Err() == nil; {
			serial = d.addSteps(ctx, view, serial)
			next, err := d.Store.WaitChange(period, view.Index())
			if err != nil || next.Index() <= view.Index() {
				break
			}
			view = next
		}
		cancel()
	}
}

// addSteps makes jobs of the steps past a serial, and returns the last serial that it saw.
func (d *dispatcher) addSteps(ctx context.Context, view *statestore.View, serial uint64) uint64 {
	for step := range view.StepsAfter(serial) {
		if serial = step.Token.Serial; !step.Failure.Final {
			d.add(ctx, identify(step))
		}
	}
	return serial
}

func (d *dispatcher) add(ctx context.Context, id jobID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.jobs[id] == nil {
		j := &job{jobID: id}
		d.jobs[id] = j
		d.queue(ctx, j)
	}
}

// queue starts a job as soon as its gates allow. The caller holds the mutex.
func (d *dispatcher) queue(ctx context.Context, j *job) {
	if d.gates.advance(j) {
		d.start(ctx, j)
	}
}

// start attempts a job that holds its gates. The caller holds the mutex.
func (d *dispatcher) start(ctx context.Context, j *job) {
	if ctx.Err() == nil {
		d.attempts.Go(func() {
			defer d.finish(ctx, j) // even if the performer ends the goroutine
			d.attempt(ctx, j)
		})
	}
}

// finish hands on a job's gates, and drops it or sets its timer.
func (d *dispatcher) finish(ctx context.Context, j *job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	for _, next := range d.gates.release(j) {
		d.start(ctx, next)
	}
	// Read under the mutex, or a restore could bring the step back just as its job is dropped.
	if _, wanted := j.current(d.Store); !wanted {
		delete(d.jobs, j.jobID)
		return
	}
	j.timer = time.AfterFunc(j.backoff(d.MinBackoff, d.MaxBackoff), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.queue(ctx, j)
	})
}

// stop waits for the attempts in flight. The context has ended, so no other starts.
func (d *dispatcher) stop() {
	d.mu.Lock()
	for _, j := range d.jobs {
		if j.timer != nil {
			j.timer.Stop()
		}
	}
	d.mu.Unlock()
	d.attempts.Wait()
}
