//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

var trioIDs = []volume.NodeID{"n0", "n1", "n2"}

// trio is three servers on loopback.
type trio struct {
	t       testing.TB
	servers []*process
	clients []*api.Client
}

// freeAddress picks a port below those that the system hands out, so that no outgoing connection
// takes it while its server is down.
func freeAddress(t testing.TB, taken string) (address string) {
	waitFor(t, "a free port", func() bool {
		address = fmt.Sprintf("127.0.0.1:%d", 20000+rand.N(10000))
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil && !strings.Contains(taken, address)
	})
	return address
}

// startTrio keeps the data directories in root, where they may be already.
func startTrio(t *testing.T, root string) *trio {
	return startTrioWith(t, root, nil)
}

// startTrioWith gives each server further flags of its own.
func startTrioWith(t testing.TB, root string, flags map[volume.NodeID][]string) *trio {
	c := &trio{t: t}
	var peers []string
	for _, id := range trioIDs {
		peers = append(peers, string(id)+"="+freeAddress(t, fmt.Sprint(peers)))
	}
	for i, id := range trioIDs {
		dir := filepath.Join(root, string(id))
		args := []string{"server", "-id", string(id), "-peers", strings.Join(peers, ","), "-data-dir", dir,
			"-election-timeout", "500ms", "-snapshot-every", "200", "-verbose"}
		args = append(args, flags[id]...)
		if i > 0 {
			args = append(args, "-token-file", filepath.Join(c.servers[0].dir, api.TokenFile))
		}
		server := newProcess(t, dir, args...)
		server.start()
		server.waitForLog("msg=listening")
		c.servers = append(c.servers, server)
		c.clients = append(c.clients, server.client())
	}
	c.waitReady()
	return c
}

func (c *trio) waitReady() {
	for _, server := range c.servers {
		server.waitForLog("msg=ready")
	}
}

func (c *trio) restartAll(signal syscall.Signal) {
	c.stopAll(signal)
	for _, server := range c.servers {
		server.start()
	}
	c.waitReady()
}

func (c *trio) stopAll(signal syscall.Signal) {
	for _, server := range c.servers {
		server.signal(signal)
	}
}

// status is zero for a server that does not answer.
func (c *trio) status(i int) api.Status {
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
	defer cancel()
	status, _ := api.Get[api.Status](ctx, c.clients[i], "/v1/status")
	return status
}

// leader waits for a server that says that it leads.
func (c *trio) leader() (leader int) {
	waitFor(c.t, "a leader", func() bool {
		leader = slices.IndexFunc(trioIDs, func(id volume.NodeID) bool { return c.status(slices.Index(trioIDs, id)).Leader == id })
		return leader >= 0
	})
	return leader
}

// ask repeats a request, at servers picked at random, until one gives a definite answer. doubted
// says that an earlier attempt may have taken effect.
func ask[Reply any](ctx context.Context, c *trio, method, target, body string) (reply Reply, doubted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		reply, err = api.Call[Reply](ctx, c.clients[rand.N(len(c.clients))], method, target, []byte(body))
		inDoubt := api.HasStatus(err, api.InDoubt)
		if doubted = doubted || inDoubt; ctx.Err() != nil || !inDoubt && !api.HasStatus(err, api.NotDone) {
			return reply, doubted, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func mustAsk[Reply any](c *trio, method, target, body string) Reply {
	c.t.Helper()
	reply, _, err := ask[Reply](c.t.Context(), c, method, target, body)
	must.NoError(c.t, err)
	return reply
}
