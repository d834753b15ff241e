package server

import (
	"context"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

const (
	pingEvery = 500 * time.Millisecond
	downAfter = 10 * time.Second
)

// health is what the leader has heard of a node.
type health uint8

const (
	unsure    health = iota // it has not just answered, but has not been silent for long
	answering               // it has just answered
	silent                  // it has not answered for downAfter
)

// watchNode marks a node down while it does not answer, so that nothing new is sent there. That ends
// no claim, for a silent node may still be writing. Only a fence does, and only an operator fences.
func (s *server) watchNode(ctx context.Context, id volume.NodeID) {
	heard := time.Now()
	for pause(ctx, pingEvery) {
		seen := unsure
		if s.ping(ctx, id) == nil {
			heard = time.Now()
			seen = answering
		} else if time.Since(heard) > downAfter {
			seen = silent
		}
		if ctx.Err() == nil {
			_ = s.settleStatus(ctx, id, seen) // after an error the status still differs, and the next round tries again
		}
	}
}

func (s *server) ping(ctx context.Context, id volume.NodeID) error {
	ctx, cancel := context.WithTimeout(ctx, downAfter/2)
	defer cancel()
	_, err := api.Get[struct{}](ctx, s.clients[id], "/node/ping")
	return err
}
