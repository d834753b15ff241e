// Package keylock makes callers with equal keys take turns.
package keylock

import (
	"context"
	"sync"
)

// Locks holds a lock for each key in use. The zero value is ready.
type Locks[K comparable] struct {
	held sync.Map // K to a channel that is closed on unlocking
}

// Lock waits for the key's turn, or for the context to end.
func (l *Locks[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return func() { l.held.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
