package placement_test

import (
	"context"
	"fmt"
	"log"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func Example() {
	ctx, store := context.Background(), statestore.New()
	for id, bytes := range map[volume.NodeID]int64{"small": 10 * volume.GiB, "large": 100 * volume.GiB} {
		plugins := map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "0.0.1", Bytes: bytes}}
		if _, err := store.Apply(statestore.PutNode{Node: fingerprint.Node{ID: id, HostPlugins: plugins}}); err != nil {
			log.Fatal(err)
		}
	}
	placer := placement.Placer{Store: store, Commit: store.Commit}
	placer.Policy = func(_ context.Context, review placement.Review) ([]placement.Finding, error) {
		if review.Spec.MaxBytes == 0 {
			return []placement.Finding{{Level: placement.Advisory, Message: "it has no maximum size"}}, nil
		}
		return nil, nil
	}
	spec := volume.HostSpec("data-1", "data", "mkdir", volume.GiB)
	receipts, err := placer.Submit(ctx, placement.Submission{Action: placement.Create, Spec: spec})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipts[0].Node, receipts[0].Warnings)
	// Output: large [advisory: it has no maximum size]
}
