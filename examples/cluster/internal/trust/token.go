// Package trust holds the cluster's one credential, its token, and the TLS identity made from it.
package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
)

// Token gives full control of a cluster. Printing one shows only an address.
type Token struct{ text func() string }

// A shorter token could be guessed from the public key that is derived from it.
var wellFormed = regexp.MustCompile(`^[!-~]{26,256}$`)

// NewToken returns a token of 130 random bits.
func NewToken() Token { return tokenOf(rand.Text()) }

func tokenOf(text string) Token { return Token{func() string { return text }} }

// ReadToken reads a token's file, which must be its owner's alone.
func ReadToken(path string) (Token, error) {
	file, err := os.Open(path)
	if err != nil {
		return Token{}, err
	}
	info, statErr := file.Stat()
	data, readErr := io.ReadAll(io.LimitReader(file, 1024))
	if err := errors.Join(statErr, readErr, file.Close()); err != nil {
		return Token{}, err
	}
	if shared(info) {
		return Token{}, fmt.Errorf("%s is open to other users: chmod 600 it", path)
	}
	text := strings.TrimSpace(string(data))
	if !wellFormed.MatchString(text) {
		return Token{}, fmt.Errorf("%s holds no token: one has 26 to 256 printable ASCII characters", path)
	}
	return tokenOf(text), nil
}

// Save writes the token to a file that only its owner can read.
func (t Token) Save(path string) error { return WriteFile(path, t.text()+"\n") }

// Equal compares two tokens in constant time.
func (t Token) Equal(other Token) bool {
	a, b := sha256.Sum256([]byte(t.text())), sha256.Sum256([]byte(other.text()))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// Sign adds the token to a request.
func (t Token) Sign(r *http.Request) { r.Header.Set("Authorization", "Bearer "+t.text()) }

// Signed reports whether a request bears the token.
func (t Token) Signed(r *http.Request) bool {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && t.Equal(tokenOf(text))
}
