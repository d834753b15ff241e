package runner_test

import (
	"context"
	"fmt"
	"log"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func Example() {
	store := statestore.New()
	spec := volume.CSISpec("db", "ebs", volume.SingleNodeWriter, volume.GiB)
	_, err := store.Apply(
		statestore.PutNode{Node: fingerprint.Node{
			ID:             "n1",
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": {Healthy: true, Creates: true}},
		}},
		statestore.CreateVolume{Spec: spec},
	)
	if err != nil {
		log.Fatal(err)
	}

	plugin := runner.PerformerFunc(func(_ context.Context, step claims.Step) (claims.Outcome, error) {
		fmt.Println(step)
		return claims.Outcome{ExternalID: "vol-1"}, nil
	})
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	steps := runner.Runner{Store: store, Commit: store.Commit, Performer: plugin}
	go func() { stopped <- steps.Run(ctx) }()

	ready, err := store.WaitReady(ctx, spec.Key())
	fmt.Println(ready.Status.State, ready.Status.ExternalID, err)
	stop()
	fmt.Println(<-stopped)
	// Output:
	// create db
	// ready vol-1 <nil>
	// <nil>
}
