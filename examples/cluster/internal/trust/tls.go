package trust

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

// ErrStranger says that the other end of a connection has another token.
var ErrStranger = errors.New("the other end does not have the same token")

// TLS returns a configuration for either end of a connection on which both prove that they have the
// token. Each derives the same key from it, and accepts no other.
func (t Token) TLS(protocols ...string) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, []byte(t.text()), nil, "berth cluster TLS key 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		NextProtos:   protocols,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// The key is pinned, in place of a chain and a name. The handshake proves possession of it.
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrStranger
			}
			return nil
		},
	}, nil
}

// Loopback reports whether what is sent to a host stays on this machine, and so needs no TLS.
func Loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
