// Package server embeds berth in hashicorp/raft. Read log.go first, then fsm.go and leader.go.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/keylock"
	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/examples/cluster/internal/trust"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

type server struct {
	Config
	token    trust.Token
	fsm      fsm
	entries  *raftboltdb.BoltStore
	raft     *raft.Raft
	raftLog  raftLog
	router   *runner.Router                // one for every term, since it remembers the calls that may still be running
	clients  map[volume.NodeID]*api.Client // for each peer, this one included
	node     atomic.Pointer[node.Node]     // nil until it has restored its volumes
	groups   keylock.Locks[claims.Replica] // by a group's replica 0
	statuses keylock.Locks[volume.NodeID]  // held from reading a node's status until it is set
	surveys  keylock.Locks[volume.PluginID]
	revising sync.RWMutex // every commit shares it, but for a revision
}

// Run runs a server and its node until the context ends.
func Run(ctx context.Context, config Config) (err error) {
	config.DataDir, err = filepath.Abs(config.DataDir)
	if err != nil {
		return err
	}
	err = config.validate()
	if err != nil {
		return err
	}
	config.Peers = slices.Clone(config.Peers)
	s, err := newServer(config)
	if err != nil {
		return err
	}
	err = trust.MakeDir(s.DataDir)
	if err != nil {
		return err
	}
	s.entries, err = openLog(s.DataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.entries.Close()) }()
	s.token, err = s.loadToken()
	if err != nil {
		return err
	}
	err = s.checkMembers()
	if err != nil {
		return err
	}
	return s.listenAndServe(ctx)
}

// listenAndServe opens both ports, starts Raft, and serves until the context ends.
func (s *server) listenAndServe(ctx context.Context) error {
	plain, err := net.Listen("tcp", s.HTTP)
	if err != nil {
		return fmt.Errorf("-http: %w", err)
	}
	defer func() { _ = plain.Close() }()
	secure, err := net.Listen("tcp", cmp.Or(s.Bind, s.Peers[s.peer(s.ID)].Address))
	if err != nil {
		return fmt.Errorf("the peer port: %w", err)
	}
	defer func() { _ = secure.Close() }()
	err = s.introduce(secure.Addr())
	if err != nil {
		return err
	}
	port, err := newPeerPort(secure, s.token)
	if err != nil {
		return err
	}
	s.raft, err = s.startRaft(port.raft)
	if err != nil {
		return err
	}
	s.raftLog.connect(s.raft, newQuorum(s.ID, s.clients))
	go port.serve()
	return errors.Join(s.serve(ctx, plain, port.http), s.stopRaft())
}

// newServer returns a server with an empty store, which commits through Raft once that has started.
func newServer(config Config) (*server, error) {
	s := &server{Config: config}
	store, err := statestore.Open(statestore.Config{Log: &s.raftLog, Clock: time.Now}) // only the leader decides, so only its clock is read
	if err != nil {
		return nil, err
	}
	s.fsm.store = store
	s.router = &runner.Router{Store: store, Reach: s.reach}
	return s, nil
}

// introduce makes a client for each peer, and leaves this server's address for the command line.
func (s *server) introduce(bound net.Addr) (err error) {
	self := &s.Peers[s.peer(s.ID)]
	_, port, _ := net.SplitHostPort(self.Address)
	if port == "0" {
		self.Address = bound.String()
	}
	s.clients = map[volume.NodeID]*api.Client{}
	for _, peer := range s.Peers {
		s.clients[peer.ID], err = api.NewClient("https://"+peer.Address, s.token)
		if err != nil {
			return err
		}
	}
	return trust.WriteFile(filepath.Join(s.DataDir, api.AddressFile), "https://"+self.Address+"\n")
}

// serve runs the parts until the context ends or one of them fails.
func (s *server) serve(ctx context.Context, plain, secure net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	parts := []func() error{
		func() error { return s.serveHTTP(ctx, plain, s.publicRoutes()) },
		func() error { return s.serveHTTP(ctx, secure, s.peerRoutes()) },
		func() error {
			s.followLeadership(ctx)
			return nil
		},
		func() error { return s.runNode(ctx) },
	}
	s.Log.Info("listening", "id", s.ID, "http", "http://"+plain.Addr().String(), "peer", secure.Addr().String(), "data", s.DataDir)
	errs := make([]error, len(parts))
	var running sync.WaitGroup
	for i, part := range parts {
		running.Go(func() {
			defer stop()
			errs[i] = part()
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func (s *server) serveHTTP(ctx context.Context, listener net.Listener, routes http.Handler) error {
	web := &http.Server{
		Handler:        s.requireToken(routes),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	err := web.Serve(listener)
	if !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *server) runNode(ctx context.Context) error {
	for s.fsm.clusterID.Load() == 0 {
		if !pause(ctx, 20*time.Millisecond) {
			return nil
		}
	}
	n, err := node.Open(ctx, s.Config.Config, node.Cluster{
		ID:     s.clusterID(),
		Server: s.clients[s.ID],
		Stored: func() fingerprint.Node { return s.fsm.store.View().Node(s.ID).Fingerprint },
	}, s.Log)
	if err != nil && ctx.Err() != nil {
		return nil // told to stop while it was restoring
	} else if err != nil {
		return err
	}
	s.node.Store(n)
	n.Run(ctx)
	return n.Close()
}

// clusterID goes into the names of the cluster's CSI disks.
func (s *server) clusterID() string { return fmt.Sprintf("%016x", s.fsm.clusterID.Load()) }

// pause waits, and reports whether the context is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
