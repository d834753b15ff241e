package server

import (
	"context"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const (
	pingEvery = 500 * time.Millisecond
	downAfter = 10 * time.Second
)

// watchNode marks a node down while it does not answer, so that nothing new is sent there. That ends
// no claim, for a silent node may still be writing. Only a fence does, and only an operator fences.
func (s *server) watchNode(ctx context.Context, id volume.NodeID) {
	for heard := time.Now(); pause(ctx, pingEvery); {
		known := s.fsm.store.View().Node(id)
		status := known.Status
		if s.ping(ctx, id) == nil {
			heard, status = time.Now(), fingerprint.Ready
		} else if time.Since(heard) > downAfter {
			status = fingerprint.Down
		}
		if !known.Known || status == known.Status || ctx.Err() != nil {
			continue
		}
		// After an error the status still differs, and the next round tries again.
		if _, err := s.commit(ctx, statestore.SetNodeStatus{Node: id, Status: status}); err == nil {
			s.Log.Info("node status", "node", id, "status", status)
		}
	}
}

func (s *server) ping(ctx context.Context, id volume.NodeID) error {
	ctx, cancel := context.WithTimeout(ctx, downAfter/2)
	defer cancel()
	_, err := api.Get[struct{}](ctx, s.clients[id], "/node/ping")
	return err
}
