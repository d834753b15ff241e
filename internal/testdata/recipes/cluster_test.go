package recipes

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// cluster is two nodes with the plugins that the recipes name, on storage in memory, under the real runner.
type cluster struct {
	t       *testing.T
	ctx     context.Context
	store   *statestore.Store
	storage *memplugin.Plugin
}

func newCluster(t *testing.T) cluster {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	store, err := statestore.Open(statestore.Config{Clock: time.Now})
	must.NoError(t, err)
	c := cluster{t: t, ctx: ctx, store: store, storage: memplugin.New(store.Commit)}
	for _, id := range []volume.NodeID{"n1", "n2"} {
		node := memplugin.Node(id, "a")
		node.HostPlugins = map[volume.PluginID]fingerprint.HostPlugin{"mkdir": node.HostPlugins[memplugin.Host]}
		node.CSINodes = map[volume.PluginID]fingerprint.CSINode{"ebs": node.CSINodes[memplugin.CSI]}
		node.CSIControllers = map[volume.PluginID]fingerprint.CSIController{"ebs": node.CSIControllers[memplugin.CSI]}
		must.NoError(t, c.storage.PutNode(ctx, node))
	}
	done := make(chan error)
	go func() {
		done <- runner.Runner{Store: store, Commit: store.Commit, Performer: c.storage, Logger: slog.New(slog.DiscardHandler)}.Run(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		must.NoError(t, <-done)
		must.NoError(t, c.storage.Misuse())
	})
	return c
}

func (c cluster) commit(batch ...statestore.Command) {
	_, err := c.store.Commit(c.ctx, batch...)
	must.NoError(c.t, err)
}

func (c cluster) match(alloc claims.Alloc) *feasibility.Match {
	return feasibility.NewPlan(c.store.View()).Match(alloc)
}

// start places an alloc on the first feasible node, and waits until it may start.
func (c cluster) start(alloc claims.Alloc) claims.Claim {
	nodes := slices.Sorted(c.match(alloc).Nodes())
	must.SliceNotEmpty(c.t, nodes, must.Sprint(c.match(alloc).Explain()))
	c.commit(statestore.Place{Alloc: alloc, Node: nodes[0]}, statestore.Mount{Alloc: alloc.ID})
	view, err := c.store.WaitMayStart(c.ctx, alloc)
	must.NoError(c.t, err)
	return view.ClaimsOfAlloc(alloc.ID)[0]
}

// startAndWrite starts a replica of the database, which writes "rows" to its volume.
func (c cluster) startAndWrite(index int, data volume.Request) claims.Claim {
	claim := c.start(Database(index, data))
	must.NoError(c.t, c.storage.Write(c.disk(claim).ID, "rows"))
	return claim
}

func (c cluster) disk(claim claims.Claim) memplugin.Disk {
	disk, found := c.storage.DiskAt(claim.Node, claim.Path)
	must.True(c.t, found)
	return disk
}

func (c cluster) volume(claim claims.Claim) statestore.VolumeInfo {
	info, found := c.store.View().Volume(claim.Volume.Key)
	must.True(c.t, found)
	return info
}

func (c cluster) waitUntil(done func(*statestore.View) bool) {
	for view := c.store.View(); !done(view); {
		var err error
		view, err = c.store.WaitNext(c.ctx, view)
		must.NoError(c.t, err)
	}
}

func (c cluster) settle() {
	c.waitUntil(func(view *statestore.View) bool { return view.Totals().StepsDue == 0 })
}
