package main

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

// agent is the node's side. In a cluster the runner lives with the store, and both its steps and the
// node's reports cross your program's RPC.
type agent struct {
	store *statestore.Store
	dir   string
	id    volume.NodeID
	pool  string
	stop  func() error // set by start
}

// start restores whatever an earlier start recorded under the directory, and performs due steps.
func (a *agent) start(ctx context.Context) error {
	node, err := hostplugin.Open(ctx, hostplugin.Config{
		NodeID:     a.id,
		Pool:       a.pool,
		StateDir:   filepath.Join(a.dir, "state"),
		VolumesDir: filepath.Join(a.dir, "volumes"),
		Announce:   a.announce,
	})
	if err != nil {
		return err
	}
	if err := node.Announce(ctx); err != nil {
		return errors.Join(err, node.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- runner.Runner{Store: a.store, Commit: a.store.Commit, Performer: node}.Run(ctx) }()
	a.stop = sync.OnceValue(func() error {
		cancel()
		return errors.Join(<-done, node.Close())
	})
	return nil
}

func (a *agent) announce(ctx context.Context, report hostplugin.Report) error {
	_, err := a.store.Commit(ctx, statestore.PutNode{Node: fingerprint.Node{
		ID:          a.id,
		Pool:        a.pool,
		Attributes:  map[string]string{"kernel.name": runtime.GOOS, "cpu.arch": runtime.GOARCH},
		HostVolumes: report.HostVolumes,
		HostPlugins: report.HostPlugins,
	}})
	return err
}
