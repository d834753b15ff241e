package hostplugin_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "hostplugin")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	store := statestore.New()
	node, err := hostplugin.Open(ctx, hostplugin.Config{
		NodeID: "n1", StateDir: filepath.Join(dir, "state"), VolumesDir: filepath.Join(dir, "volumes"),
		Announce: func(ctx context.Context, report hostplugin.Report) error {
			self := fingerprint.Node{ID: "n1", HostVolumes: report.HostVolumes, HostPlugins: report.HostPlugins}
			_, err := store.Commit(ctx, statestore.PutNode{Node: self})
			return err
		},
	})
	check(err)
	defer func() { check(node.Close()) }()
	check(node.Announce(ctx))
	go func() { check(runner.Runner{Store: store, Commit: store.Commit, Performer: node}.Run(ctx)) }()

	spec := volume.HostSpec("v1", "data", hostplugin.Mkdir, volume.GiB)
	spec.Node = "n1"
	_, err = store.Apply(statestore.CreateVolume{Spec: spec})
	check(err)
	ready, err := store.WaitReady(ctx, spec.Key())
	check(err)
	fmt.Println(ready.Status.State, filepath.Base(node.Report().HostVolumes["data"].Path))
	// Output: ready v1
}
