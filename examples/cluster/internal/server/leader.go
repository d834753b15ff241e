package server

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/berth/berth/statestore/runner"
)

// followLeadership runs lead for as long as this server leads. Raft drops signals that are not taken
// in time, so true twice means two terms, and each signal ends what the one before it began.
func (s *server) followLeadership(ctx context.Context) {
	for leading := false; ctx.Err() == nil; {
		term, endTerm := context.WithCancel(ctx)
		var work sync.WaitGroup
		if leading {
			work.Go(func() { s.lead(term) })
		}
		select {
		case leading = <-s.raft.LeaderCh():
		case <-ctx.Done():
		}
		endTerm()
		work.Wait()
	}
}

// lead does the leader's work until the context ends.
func (s *server) lead(ctx context.Context) {
	for s.takeOffice(ctx) != nil {
		if !pause(ctx, 100*time.Millisecond) {
			return
		}
	}
	s.Log.Info("leading", "index", s.fsm.store.View().Index())
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, peer := range s.Peers {
		watchers.Go(func() { s.watchNode(ctx, peer.ID) })
	}
	watchers.Go(func() { s.watchPools(ctx) })
	steps := runner.Runner{
		Store:      s.fsm.store,
		Commit:     s.commit,
		Performer:  s.router,
		MinBackoff: 250 * time.Millisecond,
		MaxBackoff: 10 * time.Second,
		Logger:     s.Log,
	}
	err := steps.Run(ctx)
	if err != nil {
		s.Log.Error("steps are not being run", "error", err)
	}
}

// takeOffice catches up first: a new leader has every committed entry, but may not have applied
// them, and old state lists old steps.
func (s *server) takeOffice(ctx context.Context) error {
	err := s.confirmLeadership(ctx)
	if err != nil || s.fsm.clusterID.Load() != 0 {
		return err
	}
	return s.raftLog.write(ctx, encodeClusterID(rand.Uint64()|1))
}
