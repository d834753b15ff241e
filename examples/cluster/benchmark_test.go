//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

// BenchmarkCommits has clients register and deregister CSI volumes through the leader of three
// processes. Each request is one commit, which is answered once a majority has it on disk.
func BenchmarkCommits(b *testing.B) {
	flags := map[volume.NodeID][]string{}
	for _, id := range trioIDs {
		flags[id] = []string{"-snapshot-every", "8192", "-election-timeout", "1s"} // the defaults
	}
	c := startTrioWith(b, b.TempDir(), flags)
	var volumes atomic.Int64
	for _, count := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", count), func(b *testing.B) {
			leader := c.leader()
			clients := make([]*api.Client, count)
			for i := range clients {
				clients[i] = c.servers[leader].client()
				_, err := api.Get[api.Status](b.Context(), clients[i], "/v1/status") // so that no handshake is timed
				must.NoError(b, err)
			}
			before := c.status(leader).Index
			var begun atomic.Int64
			var running sync.WaitGroup
			b.ResetTimer()
			for _, client := range clients {
				running.Go(func() {
					w := churner{client: client, volumes: &volumes}
					for begun.Add(1) <= int64(b.N) && !b.Failed() {
						test.NoError(b, w.commit(b.Context()))
					}
				})
			}
			running.Wait()
			b.StopTimer()
			must.GreaterEq(b, uint64(b.N), c.status(leader).Index-before)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}

// churner registers a new volume and deregisters it, by turns.
type churner struct {
	client     *api.Client
	volumes    *atomic.Int64 // gives each volume an ID of its own
	registered string
}

func (c *churner) commit(ctx context.Context) (err error) {
	if c.registered != "" {
		_, err = api.Call[struct{}](ctx, c.client, http.MethodDelete, "/v1/volume/"+c.registered+"?deregister=true", nil)
		c.registered = ""
		return err
	}
	c.registered = fmt.Sprint("v", c.volumes.Add(1))
	spec := fmt.Appendf(nil, `type = "csi", plugin_id = "p", id = %q, external_id = %[1]q, %s`, c.registered, csiCapability)
	_, err = api.Call[struct{}](ctx, c.client, http.MethodPost, "/v1/volumes/register", spec)
	return err
}
