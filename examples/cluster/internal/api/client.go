package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/berth/berth/examples/cluster/internal/trust"
)

// Client calls one server.
type Client struct {
	address   string
	token     trust.Token
	transport *http.Transport // used directly, so that no redirect or proxy sees the token
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// NewClient takes https://HOST:PORT for a server's peer port, or http://HOST:PORT for its loopback one.
func NewClient(address string, token trust.Token) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Port() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("the address %q is not https://HOST:PORT or http://HOST:PORT", address)
	}
	if u.Scheme == "http" && !trust.Loopback(u.Hostname()) {
		return nil, fmt.Errorf("%s would get the token in the clear: use https:// and the server's peer port", address)
	}
	config, err := token.TLS()
	if err != nil {
		return nil, err
	}
	plain := &net.Dialer{Timeout: 5 * time.Second}
	secure := &tls.Dialer{NetDialer: plain, Config: config}
	return &Client{u.Scheme + "://" + u.Host, token, &http.Transport{
		DialContext:         notDoneOnError(plain.DialContext),
		DialTLSContext:      notDoneOnError(secure.DialContext),
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}}, nil
}

func notDoneOnError(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, Errorf(NotDone, "cannot reach the server at %s: %v", address, err)
		}
		return conn, nil
	}
}

// Call sends a request, and decodes the answer. The target is a path with its query.
func Call[Reply any](ctx context.Context, c *Client, method, target string, body []byte) (reply Reply, err error) {
	answer, err := c.open(ctx, method, target, body)
	if err != nil {
		return reply, err
	}
	defer func() { _ = answer.Close() }()
	err = json.NewDecoder(answer).Decode(&reply)
	if err != nil {
		return reply, c.unanswered(method, err)
	}
	return reply, nil
}

// Stream passes on each value of an answer that has no end, until that or the connection fails.
func Stream[Item any](ctx context.Context, c *Client, target string, each func(Item) error) error {
	answer, err := c.open(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	decoder := json.NewDecoder(answer)
	for {
		var item Item
		err = decoder.Decode(&item)
		if err != nil {
			return Errorf(NotDone, "the stream from %s has ended: %v", c.address, err)
		}
		err = each(item)
		if err != nil {
			return err
		}
	}
}

// open sends a request, and returns the body of an answer that is not an error.
func (c *Client) open(ctx context.Context, method, target string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.address+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	c.token.Sign(request)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.unanswered(method, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	failure := Errorf(response.StatusCode, "%s answered %s", c.address, response.Status)
	_ = json.NewDecoder(response.Body).Decode(failure) // any other body leaves that message
	return nil, failure
}

// Get is [Call] for a read.
func Get[Reply any](ctx context.Context, c *Client, target string) (Reply, error) {
	return Call[Reply](ctx, c, http.MethodGet, target, nil)
}

func (c *Client) unanswered(method string, err error) error {
	var notSent *Error
	switch {
	case errors.As(err, &notSent):
		return notSent
	case method == http.MethodGet:
		return Errorf(NotDone, "no answer from %s: %v", c.address, err)
	}
	return Errorf(InDoubt, "no answer from %s, so the request may or may not take effect: %v", c.address, err)
}

// Segment escapes an ID so that it is one segment of a path, even if it is "..".
func Segment[ID ~string](id ID) string {
	return strings.ReplaceAll(url.PathEscape(string(id)), ".", "%2E")
}
