// Package rounds lets concurrent callers share a piece of work whose result must be fresh.
package rounds

import (
	"context"
	"sync"
)

// Rounds runs one function, one round at a time. It differs from singleflight in that a caller never
// joins the round that is under way, whose result may be older than the call. It waits for the next.
type Rounds[T any] struct {
	work func() (T, error)

	mu      sync.Mutex
	running bool
	next    *round[T] // nil while nobody waits for it
}

type round[T any] struct {
	done   chan struct{} // closed once the other fields are set
	result T
	err    error
}

// New returns rounds of work, which must bound its own time: no caller can cancel a round.
func New[T any](work func() (T, error)) *Rounds[T] {
	return &Rounds[T]{work: work}
}

// Join returns the result of a round that began after the call, unless the context ends first.
func (r *Rounds[T]) Join(ctx context.Context) (T, error) {
	joined := r.joinNext()
	select {
	case <-joined.done:
		return joined.result, joined.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

func (r *Rounds[T]) joinNext() *round[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round[T]{done: make(chan struct{})}
	}
	if !r.running {
		r.running = true
		go r.run()
	}
	return r.next
}

// run returns once nobody waits for a round.
func (r *Rounds[T]) run() {
	for {
		current := r.takeNext()
		if current == nil {
			return
		}
		current.result, current.err = r.work()
		close(current.done)
	}
}

func (r *Rounds[T]) takeNext() *round[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.next
	r.next = nil
	r.running = taken != nil
	return taken
}
