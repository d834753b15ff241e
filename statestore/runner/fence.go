package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// fenceCheckInterval is the least time between two looks at the node of a call in flight. Without it,
// every commit would wake every call.
const fenceCheckInterval = 100 * time.Millisecond

// fencedError is why a call was cancelled.
type fencedError struct{ node volume.NodeID }

func (e *fencedError) Error() string { return fmt.Sprintf("the node %s was fenced", e.node) }

// untilFenced returns a context that ends, with a [*fencedError] as its cause, once the node has a fence
// that it did not have in the view from which the call was chosen.
func untilFenced(ctx context.Context, store *statestore.Store, chosen *statestore.View, node volume.NodeID) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	watcher := time.AfterFunc(fenceCheckInterval, func() { cancel(awaitFence(ctx, store, chosen, node)) })
	return ctx, func() {
		watcher.Stop()
		cancel(nil)
	}
}

// awaitFence returns a [*fencedError], or else the context's error.
func awaitFence(ctx context.Context, store *statestore.Store, seen *statestore.View, node volume.NodeID) error {
	before := seen.Node(node)
	for {
		var err error
		seen, err = store.WaitNext(ctx, seen)
		if err != nil {
			return err
		}
		now := seen.Node(node)
		if now.Fenced && (!before.Fenced || now.Epoch != before.Epoch) {
			return &fencedError{node}
		}
		select {
		case <-time.After(fenceCheckInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
