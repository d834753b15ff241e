package fingerprint_test

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
)

func Example() {
	store := statestore.New()
	node := fingerprint.Node{
		ID:          "n1",
		Meta:        map[string]string{"rack": "r7"},
		HostVolumes: map[string]fingerprint.HostVolume{"certs": {Path: "/etc/ssl", ReadOnly: true}},
	}
	_, err := store.Apply(statestore.PutNode{Node: node})
	fmt.Println(store.View().Node("n1").Status, err)
	// Output: ready <nil>
}
