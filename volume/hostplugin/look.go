package hostplugin

import (
	"context"
	"fmt"
	"time"
)

// lookup is a call of examine, which on a dead network mount may never return.
type lookup struct {
	deadline time.Time
	done     chan struct{}
	found    sighting // set once done is closed
}

// look examines a path as it is now, for at most OperationTimeout. Callers share an outstanding lookup's
// deadline, so a dead mount costs one thread and one wait. On an error only the path's text is known.
func (n *Node) look(ctx context.Context, path string) (sighting, error) {
	l, joined := n.startLookup(path)
	err := n.awaitLookup(ctx, path, l)
	if err == nil && joined {
		l, _ = n.startLookup(path) // the first may have begun before the caller changed the path
		err = n.awaitLookup(ctx, path, l)
	}
	if err != nil {
		return sighting{spellings: []string{path}, missing: err}, err
	}
	return l.found, nil
}

func (n *Node) startLookup(path string) (l *lookup, joined bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if outstanding := n.lookups[path]; outstanding != nil {
		return outstanding, true
	}
	l = &lookup{deadline: time.Now().Add(n.config.OperationTimeout), done: make(chan struct{})}
	n.lookups[path] = l
	go func() {
		l.found = n.examine(path)
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.lookups, path)
		close(l.done)
	}()
	return l, false
}

func (n *Node) awaitLookup(ctx context.Context, path string, l *lookup) error {
	select {
	case <-l.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(l.deadline)):
		return fmt.Errorf("the path %q has not answered in %v: bring back its mount, and refresh the node", path, n.config.OperationTimeout)
	}
}
