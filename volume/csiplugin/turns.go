package csiplugin

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc"
)

// turns keeps a client to one call at a time for each volume, as the specification requires. The runner
// does that for steps, but it does not know of a measurement or a validation.
type turns struct {
	mu   sync.Mutex
	busy map[string]chan struct{} // by external ID; each is closed when its call ends
}

func newTurns() *turns { return &turns{busy: map[string]chan struct{}{}} }

// take waits until no other call concerns the volume.
func (t *turns) take(ctx context.Context, externalID string) (giveBack func(), err error) {
	for {
		holder := t.tryToTake(externalID)
		if holder == nil {
			return func() { t.giveBack(externalID) }, nil
		}
		select {
		case <-holder:
		case <-ctx.Done():
			return nil, fmt.Errorf("another call for the volume has not ended: %w", ctx.Err())
		}
	}
}

// tryToTake returns nil if it has taken the turn.
func (t *turns) tryToTake(externalID string) (holder <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if holder, taken := t.busy[externalID]; taken {
		return holder
	}
	t.busy[externalID] = make(chan struct{})
	return nil
}

func (t *turns) giveBack(externalID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.busy[externalID])
	delete(t.busy, externalID)
}

// intercept has each call that names a volume wait for its turn.
func (t *turns) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if named, ok := request.(interface{ GetVolumeId() string }); ok {
		giveBack, err := t.take(ctx, named.GetVolumeId())
		if err != nil {
			return err
		}
		defer giveBack()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
