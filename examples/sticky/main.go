// Command sticky runs a database whose host volumes are made where its replicas first land, and
// which then stays with its data.
package main

import (
	"fmt"
	"log"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const gib = 1 << 30

type cluster struct{ store *statestore.Store }

func replica(index int, version string) claims.Alloc {
	return claims.Alloc{
		ID: volume.AllocID(fmt.Sprintf("db-%d-%s", index, version)), Job: "db", Group: "main", Index: index,
		Requests: []volume.Request{{
			Name: "data", Kind: volume.Host, Source: "pgdata", Sticky: true,
			Template: &volume.Template{Plugin: "mkdir", MinBytes: 10 * gib},
		}},
	}
}

func (c cluster) apply(batch ...statestore.Command) {
	result, err := c.store.Apply(batch...)
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range result.Startable {
		claim := c.store.View().ClaimsOfAlloc(id)[0]
		fmt.Printf("  %s starts on %s, in %s\n", id, claim.Node, claim.Path)
	}
}

func (c cluster) schedule(alloc claims.Alloc) {
	match := feasibility.NewPlan(c.store.View()).Match(alloc)
	nodes := slices.Sorted(match.Nodes())
	if len(nodes) == 0 {
		fmt.Printf("no node for %s: %v\n", alloc.ID, match.Explain())
		return
	}
	fmt.Printf("%s can run on %v\n", alloc.ID, nodes)
	c.apply(statestore.Place{Alloc: alloc, Node: nodes[0]})
	c.createVolumes()
}

// createVolumes stands in for the nodes. examples/localdisk does this for real, through the runner.
func (c cluster) createVolumes() {
	for step := range c.store.View().Steps() {
		fmt.Printf("  %s\n", step)
		spec := step.Volume.Spec
		node, path := c.store.View().Node(step.Node).Fingerprint, "/volumes/"+spec.ID
		node.HostVolumes = map[string]fingerprint.HostVolume{spec.Name: {ID: spec.ID, Path: path}}
		c.apply(statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{Path: path}}, statestore.PutNode{Node: node})
	}
}

func main() {
	c := cluster{statestore.New()}
	for _, id := range []volume.NodeID{"n1", "n2", "n3"} {
		plugins := map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "0.0.1", Bytes: 100 * gib}}
		c.apply(statestore.PutNode{Node: fingerprint.Node{ID: id, HostPlugins: plugins}})
	}

	fmt.Println("# Each replica gets a new volume where it lands.")
	c.schedule(replica(0, "v1"))
	c.schedule(replica(1, "v1"))

	fmt.Println("\n# Its successor goes back to the same data.")
	c.apply(statestore.Release{Alloc: "db-1-v1"})
	c.schedule(replica(1, "v2"))

	fmt.Println("\n# With its node lost, a replica is refused rather than given an empty volume.")
	c.apply(statestore.FenceNode{Node: "n1", Epoch: c.store.View().Node("n1").Epoch})
	c.schedule(replica(0, "v2"))

	fmt.Println("\n# Starting empty takes the operator's word.")
	c.apply(statestore.Unpin{Replica: replica(0, "v2").Replica()})
	c.schedule(replica(0, "v2"))
}
