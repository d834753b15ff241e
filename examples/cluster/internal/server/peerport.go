package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/berth/berth/examples/cluster/internal/trust"
)

// raftProtocol is the name by which a TLS client asks for Raft rather than HTTP.
const raftProtocol = "berth-raft"

// peerPort carries Raft and HTTP on one port. Neither sees a connection until its other end has
// proved that it has the token.
type peerPort struct {
	listener net.Listener
	config   *tls.Config
	raft     raftStream
	http     *lane
}

func newPeerPort(listener net.Listener, token trust.Token) (*peerPort, error) {
	config, err := token.TLS(raftProtocol)
	if err != nil {
		return nil, err
	}
	return &peerPort{listener, config, raftStream{newLane(listener), config}, newLane(listener)}, nil
}

// serve returns once the listener is closed.
func (p *peerPort) serve() {
	for {
		conn, err := p.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, say
			time.Sleep(100 * time.Millisecond)
		default:
			go p.admit(tls.Server(conn, p.config))
		}
	}
}

func (p *peerPort) admit(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		to := p.http
		if conn.ConnectionState().NegotiatedProtocol == raftProtocol {
			to = p.raft.lane
		}
		select {
		case to.conns <- conn:
			return
		case <-to.closed:
		case <-ctx.Done():
		}
	}
	_ = conn.Close()
}

// lane is a [net.Listener] for one protocol's share of the connections.
type lane struct {
	address net.Addr
	conns   chan net.Conn
	closed  <-chan struct{}
	close   func()
}

func newLane(of net.Listener) *lane {
	ctx, cancel := context.WithCancel(context.Background())
	return &lane{of.Addr(), make(chan net.Conn), ctx.Done(), cancel}
}

func (l *lane) Addr() net.Addr { return l.address }

func (l *lane) Close() error { l.close(); return nil }

func (l *lane) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// raftStream is a [raft.StreamLayer].
type raftStream struct {
	*lane
	config *tls.Config
}

func (s raftStream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: s.config}
	return dialer.Dial("tcp", string(address))
}
