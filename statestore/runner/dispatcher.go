package runner

import (
	"context"
	"sync"
	"time"
)

// dispatcher is the state of one run.
type dispatcher struct {
	Runner
	attempts sync.WaitGroup

	mu      sync.Mutex
	gates   gates
	resting map[*job]*time.Timer
}

func newDispatcher(r Runner) *dispatcher {
	return &dispatcher{Runner: r, gates: newGates(r), resting: map[*job]*time.Timer{}}
}

// follow makes one job of each step that is or becomes due, until the context ends.
func (d *dispatcher) follow(ctx context.Context) {
	var serial uint64
	view := d.Store.View()
	inherited := true // the view's steps may have been attempted without this run's knowledge
	for ctx.Err() == nil {
		for step := range view.StepsAfter(serial) {
			serial = step.Token.Serial
			if !step.Failure.Final {
				d.queue(ctx, &job{jobID: identify(view, step), called: inherited})
			}
		}
		next, err := d.Store.WaitNext(ctx, view)
		if err != nil {
			return
		}
		inherited = next.Restores() != view.Restores()
		if inherited {
			serial = 0
		}
		view = next
	}
}

// queue starts a job as soon as its gates allow.
func (d *dispatcher) queue(ctx context.Context, j *job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.resting, j)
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

// finish hands on a job's gates and, if the store still wants its step, sets a time to try again.
func (d *dispatcher) finish(ctx context.Context, j *job) {
	view := d.Store.View()
	step, wanted := j.stepIn(view)
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	for _, next := range d.gates.release(j) {
		d.start(ctx, next)
	}
	if wanted {
		j.home = homeOf(view, step)
		d.resting[j] = time.AfterFunc(j.backoff(d.MinBackoff, d.MaxBackoff), func() { d.queue(ctx, j) })
	}
}

// stop waits for the attempts in flight. The context has ended, so no other starts.
func (d *dispatcher) stop() {
	d.mu.Lock()
	for _, timer := range d.resting {
		timer.Stop()
	}
	d.mu.Unlock()
	d.attempts.Wait()
}
