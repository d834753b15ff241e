package csiplugin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// From a request to a mount, with one controller and one node.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "mounts")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	// A plugin in memory stands in here. For a real one, set Endpoint in place of Dial.
	plugin := strictcsi.New(untilDone{ctx}, strictcsi.Features{Attaches: true, Stages: true})
	controller, err := csiplugin.New(csiplugin.Config{Plugin: "ebs", Cluster: "prod", Dial: plugin.ServeController()})
	check(err)
	defer func() { check(controller.Close()) }()
	local, err := csiplugin.New(csiplugin.Config{Plugin: "ebs", Cluster: "prod", Dial: plugin.ServeNode("i-1", ""), MountDir: dir})
	check(err)
	defer func() { check(local.Close()) }()

	node := fingerprint.Node{ID: "n1"}
	check(controller.FingerprintController(ctx, &node))
	check(local.FingerprintNode(ctx, &node))

	store := statestore.New()
	perform := func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
		fmt.Println(step)
		if step.OnController() {
			return controller.Perform(ctx, step)
		}
		return local.Perform(ctx, step)
	}
	go func() {
		check(runner.Runner{Store: store, Commit: store.Commit, Performer: runner.PerformerFunc(perform)}.Run(ctx))
	}()

	alloc := claims.Alloc{ID: "web-1", Requests: []volume.Request{{
		Name: "data", Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter,
		Template: &volume.Template{Plugin: "ebs", MinBytes: 1 << 30},
	}}}
	_, err = store.Apply(statestore.PutNode{Node: node}, statestore.Place{Alloc: alloc, Node: "n1"}, statestore.Mount{Alloc: alloc.ID})
	check(err)
	view, err := store.WaitCanStart(ctx, alloc.ID)
	check(err)
	fmt.Println(view.ClaimsOfAlloc(alloc.ID)[0].Mount)

	_, err = controller.ListVolumes(ctx)
	fmt.Println(err)
	// Output:
	// create db
	// attach db on n1
	// stage db on n1
	// publish db on n1 for web-1
	// published
	// unsupported: plugin ebs: the plugin cannot list volumes
}

// This serves one node whose socket has both services. It needs a real plugin, so it is only compiled.
func ExampleNew() {
	ctx, store, node := context.Background(), statestore.New(), fingerprint.Node{ID: "n1"}
	client, err := csiplugin.New(csiplugin.Config{
		Plugin: "ebs", Driver: "ebs.csi.aws.com", Role: csiplugin.RoleBoth,
		Cluster: "prod", Endpoint: "/run/ebs/csi.sock", MountDir: "/var/lib/app/csi",
	})
	check(err)
	err = client.Fingerprint(ctx, &node)
	check(err)
	_, err = store.Commit(ctx, statestore.PutNode{Node: node})
	check(err)
	err = runner.Runner{Store: store, Commit: store.Commit, Performer: client}.Run(ctx)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// untilDone keeps the plugin running until a context ends.
type untilDone struct{ ctx context.Context }

func (untilDone) Errorf(format string, args ...any) { log.Fatalf(format, args...) }
func (u untilDone) Cleanup(stop func())             { context.AfterFunc(u.ctx, stop) }
