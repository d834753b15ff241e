package boltstore_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
	"github.com/berth/berth/volume"
)

// Each run finds what the earlier ones committed.
func Example() {
	dir, err := os.MkdirTemp("", "boltstore")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(dir, "volumes.db")
	addNode := func(id volume.NodeID) error {
		store, err := boltstore.Open(path)
		if err != nil {
			return err
		}
		fmt.Println("has n1:", store.View().Node("n1").Known)
		_, err = store.Apply(statestore.PutNode{Node: fingerprint.Node{ID: id}})
		return errors.Join(err, store.Close())
	}
	fmt.Println(errors.Join(addNode("n1"), addNode("n2"), os.RemoveAll(dir)))
	// Output:
	// has n1: false
	// has n1: true
	// <nil>
}
