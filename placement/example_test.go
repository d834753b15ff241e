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

func ExamplePlacer_Submit() {
	store := statestore.New()
	for id, bytes := range map[volume.NodeID]int64{"small": 10 << 30, "large": 100 << 30} {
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
	receipts, err := placer.Submit(context.Background(), placement.Submission{
		Action: placement.Create,
		Spec:   volume.Spec{Kind: volume.Host, ID: "data-1", Name: "data", Plugin: "mkdir", MinBytes: 1 << 30},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipts[0].Node, receipts[0].Warnings)
	// Output: large [advisory: it has no maximum size]
}
