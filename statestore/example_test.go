package statestore_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// A successor is placed while its predecessor stops, and may start only once that has exited.
func ExampleStore_Apply() {
	store := statestore.New()
	node := fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data"}}}
	data := []volume.Request{{Name: "data", Kind: volume.Host, Source: "data", Access: volume.SingleNodeSingleWriter}}
	place := func(id volume.AllocID) statestore.Command {
		return statestore.Place{Alloc: claims.Alloc{ID: id, Requests: data}, Node: "n1"}
	}
	for _, batch := range [][]statestore.Command{
		{statestore.PutNode{Node: node}, place("v1")},
		{place("v2")},
		{statestore.Stop{Alloc: "v1"}, place("v2")},
		{statestore.Release{Alloc: "v1"}},
	} {
		result, err := store.Apply(batch...)
		fmt.Println(result.Startable, err)
	}
	// Output:
	// [v1] <nil>
	// [] command 0: in-use: request data, volume data, node n1, held by v1
	// [] <nil>
	// [v2] <nil>
}

// Commands travel through the host's log, and a replayed entry is skipped.
func ExampleStore_ApplyAt() {
	entry, err := statestore.EncodeCommands(statestore.PutNode{Node: fingerprint.Node{ID: "n1"}})
	if err != nil {
		log.Fatal(err)
	}
	store := statestore.New()
	for range 2 {
		commands, err := statestore.DecodeCommands(entry)
		if err != nil {
			log.Fatal(err)
		}
		result, err := store.ApplyAt(7, commands...)
		fmt.Println(result.Index, result.Skipped, err)
	}
	// Output:
	// 7 false <nil>
	// 7 true <nil>
}

func ExampleView_Save() {
	store, replica := statestore.New(), statestore.New()
	if _, err := store.Apply(statestore.PutNode{Node: fingerprint.Node{ID: "n1"}}); err != nil {
		log.Fatal(err)
	}
	var snapshot bytes.Buffer
	if err := store.View().Save(&snapshot); err != nil {
		log.Fatal(err)
	}
	fmt.Println(replica.Restore(bytes.NewReader(snapshot.Bytes()[:20])))
	fmt.Println(replica.Restore(&snapshot), replica.View().Node("n1").Status)
	// Output:
	// invalid: the snapshot is truncated
	// <nil> ready
}
