package server

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/trust"
)

func TestOnlyTheTokenOpensThePeerPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	port, err := newPeerPort(listener, trust.NewToken())
	must.NoError(t, err)
	go port.serve()
	go func() { // stands in for Raft
		for conn, err := port.raft.Accept(); err == nil; conn, err = port.raft.Accept() {
			_, _ = io.WriteString(conn, "admitted")
			_ = conn.Close()
		}
	}()
	t.Cleanup(func() { _ = port.raft.Close() })
	answer := func(stream raftStream) string {
		conn, err := stream.Dial(raft.ServerAddress(listener.Addr().String()), time.Minute)
		if err != nil {
			return ""
		}
		data, _ := io.ReadAll(conn)
		_ = conn.Close()
		return string(data)
	}
	must.EqOp(t, "admitted", answer(port.raft))

	other, err := trust.NewToken().TLS(raftProtocol)
	must.NoError(t, err)
	unchecking, keyless, mismatched, checking := other.Clone(), other.Clone(), other.Clone(), other.Clone()
	unchecking.VerifyConnection, keyless.VerifyConnection, mismatched.VerifyConnection = nil, nil, nil
	keyless.Certificates = nil
	mismatched.Certificates = []tls.Certificate{{Certificate: port.config.Certificates[0].Certificate, PrivateKey: other.Certificates[0].PrivateKey}}
	checking.Certificates = port.config.Certificates
	for name, config := range map[string]*tls.Config{
		"another token": unchecking, "no certificate": keyless, "the certificate without its key": mismatched, "a client that expects another server": checking,
	} {
		must.EqOp(t, "", answer(raftStream{config: config}), must.Sprint(name))
	}
}
