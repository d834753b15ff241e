package server

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
)

// enqueueTimeout bounds the wait for Raft to take an entry. It does not bound the commit.
const enqueueTimeout = 5 * time.Second

// commit is the leader's [statestore.CommitFunc].
func (s *server) commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	batch, err := statestore.EncodeCommands(commands...)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.apply(ctx, append([]byte{volumesEntry}, batch...))
}

// apply returns once a majority has the entry and this server has applied it.
func (s *server) apply(ctx context.Context, entry []byte) (statestore.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return statestore.Result{}, api.Errorf(api.NotDone, "nothing was written: %v", err)
	}
	future := s.raft.Apply(entry, enqueueTimeout)
	switch err := await(ctx, future); {
	case err == nil:
		answer := future.Response().(applied)
		return answer.result, answer.err
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout):
		return statestore.Result{}, api.Errorf(api.NotDone, "nothing was written: %v", err)
	default: // ErrLeadershipLost among them: the entry is in a log, and the next leader may commit it
		return statestore.Result{}, api.Errorf(api.InDoubt, "the write may or may not take effect: %v", err)
	}
}

// catchUp returns once this server's store has every write that any leader acknowledged before the call.
//
// A barrier costs a log entry, and proves both that this server leads and that it has applied all
// that came before. VerifyLeader would not do: it says nothing of what has been applied, and it
// counts answers to heartbeats that were sent before the call.
func (s *server) catchUp(ctx context.Context) error {
	if err := await(ctx, s.raft.Barrier(enqueueTimeout)); err != nil {
		return api.Errorf(api.NotDone, "%s cannot confirm that it leads: %v", s.ID, err)
	}
	return nil
}

// await gives a future a context. Raft never answers some futures once it has been shut down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// pause waits, and reports whether the context is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
