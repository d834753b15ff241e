package server

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/examples/cluster/internal/trust"
	"github.com/berth/berth/volume"
)

// Config describes a server and the node beside it.
type Config struct {
	node.Config
	// Peers lists every server, this one included. The first makes the token.
	Peers []Peer
	// Bind is where the peer port listens. It defaults to this server's address in Peers.
	Bind string
	// HTTP is the loopback address of the API without TLS.
	HTTP string
	// TokenFile is a copy of the first server's token, for this one's first start.
	TokenFile       string
	ElectionTimeout time.Duration
	// SnapshotEvery is the number of log entries between snapshots, and the number kept behind one.
	SnapshotEvery uint64
	// Verbose adds Raft's account of elections and snapshots to its errors.
	Verbose bool
	Log     *slog.Logger
}

// Peer is a server and its peer port.
type Peer struct {
	ID      volume.NodeID
	Address string
}

// ParsePeer reads ID=HOST:PORT.
func ParsePeer(text string) (Peer, error) {
	id, address, _ := strings.Cut(text, "=")
	if _, _, err := net.SplitHostPort(address); err != nil || id == "" {
		return Peer{}, fmt.Errorf("the peer %q is not ID=HOST:PORT", text)
	}
	return Peer{volume.NodeID(id), address}, nil
}

// peer returns a server's place in Peers, or -1.
func (c *Config) peer(id volume.NodeID) int {
	return slices.IndexFunc(c.Peers, func(p Peer) bool { return p.ID == id })
}

func (c *Config) validate() error {
	if c.peer(c.ID) < 0 {
		return fmt.Errorf("-id %q is not among -peers", c.ID)
	}
	for i, peer := range c.Peers {
		if slices.ContainsFunc(c.Peers[:i], func(p Peer) bool { return p.ID == peer.ID || p.Address == peer.Address }) {
			return fmt.Errorf("-peers repeats the ID or address of %s", peer.ID)
		}
	}
	if host, _, err := net.SplitHostPort(c.HTTP); err != nil || !trust.Loopback(host) {
		return fmt.Errorf("-http %q is not a loopback HOST:PORT: it has no TLS, so other machines must use the peer port", c.HTTP)
	}
	if c.SnapshotEvery == 0 {
		return errors.New("-snapshot-every must be at least 1")
	}
	return c.Validate()
}

// loadToken returns the data directory's token. A first start takes it from TokenFile, or makes it.
func (c *Config) loadToken() (trust.Token, error) {
	path := filepath.Join(c.DataDir, api.TokenFile)
	token, err := trust.ReadToken(path)
	first := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !first:
		return token, err
	case c.TokenFile != "":
		given, err := trust.ReadToken(c.TokenFile)
		if err != nil {
			return token, err
		}
		if !first && !token.Equal(given) {
			return token, fmt.Errorf("%s and %s hold different tokens", path, c.TokenFile)
		}
		token = given
	case first && c.peer(c.ID) > 0:
		return token, fmt.Errorf("%s makes the cluster's token: start it first, copy the file %q from its data directory, and give that as -token-file",
			c.Peers[0].ID, api.TokenFile)
	case first:
		token = trust.NewToken()
	}
	if first {
		return token, token.Save(path)
	}
	return token, nil
}
