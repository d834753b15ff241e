package server

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
)

const (
	// leaderWait is how long a request waits for an election.
	leaderWait = 10 * time.Second
	// requestTimeout bounds the whole of a request.
	requestTimeout = 30 * time.Second
	// forwarded is the parameter that marks a request which has made its one hop.
	forwarded = "forwarded"
)

// onLeader runs a handler on the leader, once that has confirmed that it leads. A follower forwards
// the request. It is repeated only while it is certain that nothing was written, so a handler may
// commit once.
func onLeader[Reply any](s *server, handle handler[Reply]) handler[Reply] {
	return func(r *request) (Reply, error) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r = &request{r.WithContext(ctx), r.body}
		hopped := r.URL.Query().Has(forwarded)
		for deadline := time.Now().Add(leaderWait); ; {
			reply, err := tryLeader(s, handle, r, hopped)
			if !api.HasStatus(err, api.NotDone) || hopped || time.Now().After(deadline) || !pause(ctx, 50*time.Millisecond) {
				return reply, err
			}
		}
	}
}

func tryLeader[Reply any](s *server, handle handler[Reply], r *request, hopped bool) (reply Reply, err error) {
	leader := s.leader()
	if leader == s.ID {
		if err := s.confirmLeadership(r.Context()); err != nil {
			return reply, err
		}
		return handle(r)
	}
	client, known := s.clients[leader]
	if !known || hopped {
		return reply, api.Errorf(api.NotDone, "there is no leader: most of the %d servers must be up, with the same token", len(s.Peers))
	}
	// A leader that hangs closes no connection, so stop waiting for one that has been replaced.
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go func() {
		for s.leader() == leader && pause(ctx, 100*time.Millisecond) {
		}
		cancel(errors.New("it no longer leads"))
	}()
	target := url.URL{Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: forwarded + "&" + r.URL.RawQuery}
	return api.Call[Reply](ctx, client, r.Method, target.RequestURI(), r.body)
}
