package server

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/berth/berth/volume"
)

// openLog opens the log's file, which also locks the data directory.
func openLog(dir string) (*raftboltdb.BoltStore, error) {
	entries, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "raft.db"),
		BoltOptions: &bbolt.Options{Timeout: time.Second},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using %s", dir)
	}
	return entries, err
}

// checkMembers refuses a data directory that another server wrote, or one of another set of
// servers. Raft would go by the members in its log, and cast one server's votes as another's.
func (s *server) checkMembers() error {
	var ids []volume.NodeID
	for _, peer := range s.Peers {
		ids = append(ids, peer.ID)
	}
	slices.Sort(ids)
	key, now := []byte("members"), fmt.Sprintf("%q of %q", s.ID, ids)
	before, err := s.entries.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return s.entries.Set(key, []byte(now))
	}
	if err == nil && string(before) != now {
		return fmt.Errorf("%s belongs to server %s, not %s", s.DataDir, before, now)
	}
	return err
}

// startRaft restores the newest snapshot and joins the other servers.
func (s *server) startRaft(stream raft.StreamLayer) (*raft.Raft, error) {
	logger := hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Error})
	if s.Verbose {
		logger.SetLevel(hclog.Info)
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(s.ID), logger
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = s.ElectionTimeout, s.ElectionTimeout, s.ElectionTimeout
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = s.SnapshotEvery, s.SnapshotEvery, time.Second

	snapshots, err := raft.NewFileSnapshotStoreWithLogger(s.DataDir, 2, logger)
	if err != nil {
		return nil, err
	}
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream, ServerAddressProvider: s, MaxPool: 3, Timeout: 5 * time.Second, Logger: logger,
	})
	// Every server writes the same first entry, so they can start in any order.
	var members raft.Configuration
	for _, peer := range s.Peers {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(peer.ID), Address: raft.ServerAddress(peer.Address)})
	}
	var r *raft.Raft
	err = raft.BootstrapCluster(config, s.entries, s.entries, snapshots, transport, members)
	if err == nil || errors.Is(err, raft.ErrCantBootstrap) {
		r, err = raft.NewRaft(config, &s.fsm, s.entries, s.entries, snapshots, transport)
	}
	if err != nil {
		return nil, errors.Join(err, transport.Close())
	}
	return r, nil
}

// ServerAddr has Raft dial the addresses in Peers rather than those in its log, so a server can move.
func (s *server) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	if i := s.peer(volume.NodeID(id)); i >= 0 {
		return raft.ServerAddress(s.Peers[i].Address), nil
	}
	return "", fmt.Errorf("%s is not among -peers", id)
}

// stopRaft leaves a snapshot, so that the next start has no log to replay.
func (s *server) stopRaft() error {
	if err := s.raft.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		s.Log.Warn("no parting snapshot", "error", err)
	}
	return s.raft.Shutdown().Error()
}

// leader returns the leader as this server last heard, or "".
func (s *server) leader() volume.NodeID {
	_, id := s.raft.LeaderWithID()
	return volume.NodeID(id)
}
