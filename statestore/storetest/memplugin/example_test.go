package memplugin_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// The runner makes and mounts a volume, although the replies to its first two creates are lost.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store := statestore.New()
	plugin := memplugin.New(store.Commit)
	err := plugin.PutNode(ctx, memplugin.Node("n1", "a"))
	check(err)
	plugin.Inject(memplugin.Fault{Step: claims.Create, Effect: memplugin.LoseReply, Times: 2})

	steps := runner.Runner{Store: store, Commit: store.Commit, Performer: plugin, MinBackoff: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	go func() { check(steps.Run(ctx)) }()

	alloc := claims.Alloc{ID: "web-1", Requests: []volume.Request{{
		Name: "data", Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter, Template: &volume.Template{Plugin: memplugin.CSI},
	}}}
	_, err = store.Apply(statestore.Place{Alloc: alloc, Node: "n1"}, statestore.Mount{Alloc: alloc.ID})
	check(err)
	view, err := store.WaitCanStart(ctx, alloc.ID)
	check(err)

	disk, mounted := plugin.DiskAt("n1", view.ClaimsOfAlloc(alloc.ID)[0].Path)
	fmt.Println(mounted, disk.Volume, disk.Attached, len(plugin.Disks()), plugin.Misuse())
	// Output: true db [n1] 1 <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
