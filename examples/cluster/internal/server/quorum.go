package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/rounds"
	"github.com/berth/berth/volume"
)

// askTimeout bounds one question to one server.
const askTimeout = 5 * time.Second

// errDeposed says that an election has begun since this server's.
var errDeposed = errors.New("another server is in a later term")

// quorum asks the other servers for their terms. Each has one question in flight at most, which
// concurrent callers share, so one that hangs holds up nobody and ties up one connection.
type quorum struct {
	others []*rounds.Rounds[uint64]
}

func newQuorum(self volume.NodeID, clients map[volume.NodeID]*api.Client) quorum {
	var q quorum
	for id, client := range clients {
		if id != self {
			q.others = append(q.others, rounds.New(func() (uint64, error) { return askTerm(id, client) }))
		}
	}
	return q
}

func askTerm(id volume.NodeID, client *api.Client) (uint64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	status, err := api.Get[api.Status](ctx, client, "/v1/status")
	if err != nil {
		return 0, err
	}
	if status.ID != id { // or one server could be counted twice
		return 0, fmt.Errorf("%q answers at the address of %q", status.ID, id)
	}
	return status.Term, nil
}

// confirm returns nil if a majority is still in the term. The caller is one of it, and must have
// read the term from its own Raft since its request began.
//
// A server stores a term before it votes in it, and any two majorities share a server. So no later
// leader had been elected when the request began. That takes no clock, but it does take questions
// that were sent after the request began. Raft's VerifyLeader would not do: it counts answers to
// heartbeats that were sent before the call, which a leader that was paused may read much later.
func (q quorum) confirm(ctx context.Context, term uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan error, len(q.others))
	for _, other := range q.others {
		go func() { answers <- requireTerm(ctx, other, term) }()
	}

	servers := len(q.others) + 1
	majority := servers/2 + 1
	agreed, failed := 1, 0
	for agreed < majority {
		err := <-answers
		if err == nil {
			agreed++
			continue
		}
		failed++
		if errors.Is(err, errDeposed) || servers-failed < majority {
			return err
		}
	}
	return nil
}

func requireTerm(ctx context.Context, other *rounds.Rounds[uint64], term uint64) error {
	theirs, err := other.Join(ctx)
	switch {
	case err != nil:
		return err
	case theirs > term:
		return errDeposed
	case theirs < term: // a release that does not give its term is among these
		return errors.New("another server has yet to hear of this term")
	}
	return nil
}
