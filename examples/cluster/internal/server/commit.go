package server

import (
	"context"
	"errors"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// commit is [statestore.Store.Commit], with errors that tell a client whether it may try again.
func (s *server) commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	s.revising.RLock()
	defer s.revising.RUnlock()
	return s.commitLocked(ctx, commands...)
}

// commitRevision commits a command that is made from what the store has, such as a spec with one more
// label. Nothing is committed in between, which that command would undo.
func (s *server) commitRevision(ctx context.Context, revise func() (statestore.Command, error)) (statestore.Result, error) {
	s.revising.Lock()
	defer s.revising.Unlock()
	err := s.awaitEarlierCommits(ctx)
	if err != nil {
		return statestore.Result{}, err
	}
	command, err := revise()
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commitLocked(ctx, command)
}

func (s *server) commitLocked(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	result, err := s.fsm.store.Commit(ctx, commands...)
	switch { // an error that is both was not written, so that case comes first
	case errors.Is(err, statestore.ErrNotWritten), wasSkipped(err):
		return result, s.notDone(err)
	case errors.Is(err, statestore.ErrInDoubt):
		return result, inDoubt(err)
	}
	return result, err
}

// writeOwn commits an entry of the orchestrator's own state, with errors like those of commit.
func (s *server) writeOwn(ctx context.Context, entry []byte) error {
	err := s.raftLog.write(ctx, entry)
	switch {
	case errors.Is(err, statestore.ErrNotWritten):
		return s.notDone(err)
	case err != nil:
		return inDoubt(err)
	}
	return nil
}

func (s *server) notDone(cause error) error {
	return api.Errorf(api.NotDone, "%s could not commit: %v", s.ID, cause)
}

func inDoubt(cause error) error {
	return api.Errorf(api.InDoubt, "the write may or may not take effect: %v", cause)
}

// wasSkipped reports whether a batch was decided on a state that another leader had already changed.
// It is then stale as a whole, with no command to blame, and its request can be run again.
func wasSkipped(err error) bool {
	var inCommand *statestore.CommandError
	return errors.Is(err, volume.Stale) && !errors.As(err, &inCommand)
}

// awaitEarlierCommits is confirmLeadership that also waits for the commits whose callers have given
// up on them. An empty batch queues behind those, and is not written.
func (s *server) awaitEarlierCommits(ctx context.Context) error {
	_, err := s.fsm.store.Commit(ctx)
	if err != nil {
		return api.Errorf(api.NotDone, "%s cannot tell what became of earlier writes: %v", s.ID, err)
	}
	return nil
}

// confirmLeadership returns nil if this server may answer from its store: see [raftLog.Barrier].
func (s *server) confirmLeadership(ctx context.Context) error {
	err := s.raftLog.Barrier(ctx)
	if err != nil {
		return api.Errorf(api.NotDone, "%s cannot confirm that it leads: %v", s.ID, err)
	}
	return nil
}
