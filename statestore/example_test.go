package statestore_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func Example() {
	node := fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data"}}}
	alloc := claims.Alloc{ID: "web-1", Requests: []volume.Request{volume.HostRequest("data", "data", volume.SingleNodeSingleWriter)}}

	store := statestore.New()
	_, err := store.Apply(statestore.PutNode{Node: node}, statestore.Place{Alloc: alloc, Node: node.ID})
	if err == nil && store.View().MayStart(alloc) {
		fmt.Println("start it in", store.View().ClaimsOfAlloc(alloc.ID)[0].Path)
	}
	// Output: start it in /srv/data
}

// A successor is placed while its predecessor stops, and may start only once that has exited.
func ExampleStore_Apply() {
	store := statestore.New()
	node := fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data"}}}
	data := []volume.Request{volume.HostRequest("data", "data", volume.SingleNodeSingleWriter)}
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

// Commands travel through your own log, and a replayed entry is skipped.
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

// A watch: wait for the next view, and ask how it differs from the last.
func ExampleDiff() {
	store := statestore.New()
	if _, err := store.Apply(statestore.PutNode{Node: fingerprint.Node{ID: "n1"}}); err != nil {
		log.Fatal(err)
	}
	seen := store.View()
	_, err := store.Apply(
		statestore.SetNodeStatus{Node: "n1", Status: fingerprint.Draining},
		statestore.PutNode{Node: fingerprint.Node{ID: "n2"}},
	)
	if err != nil {
		log.Fatal(err)
	}

	next, err := store.WaitNext(context.Background(), seen)
	if err != nil {
		log.Fatal(err)
	}
	for _, difference := range statestore.Diff(seen, next) {
		before, existed := difference.Before.Node()
		after, exists := difference.After.Node()
		switch {
		case existed && exists:
			fmt.Println(after.ID, "was", before.Status, "and is", after.Status)
		case exists:
			fmt.Println(after.ID, "has joined")
		case existed:
			fmt.Println(before.ID, "has left")
		}
	}
	// Output:
	// n1 was ready and is draining
	// n2 has joined
}

// This program lists allocs by job, which the store has no query for.
func ExampleMemDBWith() {
	const byJob = "by-job"
	backend, err := statestore.MemDBWith(statestore.Index{Name: byJob, Values: func(row statestore.Row) []string {
		alloc, isAlloc := row.Alloc()
		if !isAlloc {
			return nil
		}
		return []string{alloc.Job}
	}})
	if err != nil {
		log.Fatal(err)
	}
	store := statestore.NewOn(backend)
	node := fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {Path: "/srv/data"}}}
	data := []volume.Request{{Name: "data", Kind: volume.Host, Source: "data"}}
	_, err = store.Apply(
		statestore.PutNode{Node: node},
		statestore.Place{Alloc: claims.Alloc{ID: "a1", Job: "web", Requests: data}, Node: "n1"},
		statestore.Place{Alloc: claims.Alloc{ID: "a2", Job: "backup", Requests: data}, Node: "n1"},
		statestore.Place{Alloc: claims.Alloc{ID: "a3", Job: "web", Requests: data}, Node: "n1"},
	)
	if err != nil {
		log.Fatal(err)
	}

	rows, err := store.View().Lookup(byJob, "web")
	if err != nil {
		log.Fatal(err)
	}
	for row := range rows {
		alloc, _ := row.Alloc()
		fmt.Println(alloc.ID, "on", alloc.Node)
	}
	// Output:
	// a1 on n1
	// a3 on n1
}
