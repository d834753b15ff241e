package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const (
	zones         = 3
	allocsPerNode = 5
	attachLimit   = 25
	sharedWriters = 1000
)

// shape is a kind of fleet, with what the main workloads ask of it.
type shape struct {
	// volumes returns the commands that add the volumes that belong to no node.
	volumes func() []statestore.Command
	// addNode makes the ith node, and returns the commands that put it and all that it holds in the store.
	addNode func(f *fleet, i int) []statestore.Command
	// replica returns the requests of the ith replica of a job, and the commands that register its volumes.
	replica func(i int) ([]volume.Request, []statestore.Command)

	fresh, shared claims.Alloc // fit the nodes of zone 0, and all nodes
	data, rare    claims.Alloc // fit every other node, and one
	cache         volume.Spec  // fits four nodes in a hundred
}

// plain is the fleet that has one plugin of each kind, and one request to an alloc.
var plain = shape{
	volumes: func() []statestore.Command {
		return []statestore.Command{register("fresh", volume.SingleNodeWriter, zone(0)), register("shared", volume.MultiNodeMultiWriter, nil)}
	},
	addNode: (*fleet).addPlainNode,
	replica: func(i int) ([]volume.Request, []statestore.Command) {
		request := perAlloc("db")
		return []volume.Request{request}, []statestore.Command{register(request.SourceFor(i), volume.SingleNodeWriter, zone(i))}
	},
	fresh:  wantsFresh,
	shared: alloc("new", csi("shared", volume.MultiNodeMultiWriter)),
	data:   alloc("new", host("data")),
	rare:   alloc("new", host("rare")),
	cache: volume.Spec{Kind: volume.Host, Name: "cache", Plugin: "mkdir", Pool: "default", Constraints: []volume.Constraint{
		{Attribute: "${attr.kernel.name}", Value: "linux"},
		{Attribute: "${meta.rack}", Operator: volume.OpRegexp, Value: "^r[1-4]9$"},
	}},
}

// fleet is a loaded store. Workloads that change it work on a clone, or undo their changes.
type fleet struct {
	shape      shape
	allocsMade uint64
	backend    statestore.Backend
	store      *statestore.Store
	nodes      []fingerprint.Node
	random     *rand.Rand
}

func newFleet(tb testing.TB, shape shape, size int, backend statestore.Backend) *fleet {
	f := &fleet{shape: shape, backend: backend, store: statestore.NewOn(backend), random: rand.New(rand.NewPCG(1, uint64(size)))}
	f.nodes = make([]fingerprint.Node, size)
	f.apply(tb, shape.volumes()...)
	for i := range f.nodes {
		f.apply(tb, shape.addNode(f, i)...)
	}
	return f
}

// newNode makes the ith node, with what it has in any shape of fleet.
func (f *fleet) newNode(i int) *fingerprint.Node {
	node := &f.nodes[i]
	*node = fingerprint.Node{
		ID: volume.NodeID(f.uuid()), Name: fmt.Sprint("node-", i), Datacenter: "dc1",
		Attributes:  map[string]string{"kernel.name": "linux", "unique.hostname": fmt.Sprint("node-", i)},
		Meta:        map[string]string{"rack": fmt.Sprint("r", i%100)},
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "0.0.1"}},
		HostVolumes: map[string]fingerprint.HostVolume{},
		CSINodes: map[volume.PluginID]fingerprint.CSINode{
			"ebs": {Healthy: true, ExternalNodeID: fmt.Sprint("i-", i), AttachLimit: attachLimit, Topology: zone(i)},
		},
	}
	for len(node.Attributes) < 20 {
		node.Attributes[fmt.Sprint("attribute.", len(node.Attributes))] = fmt.Sprint("value-", f.random.IntN(8))
	}
	return node
}

// addHostVolumes has the ith node report its host volumes, and returns the commands that create them.
func (f *fleet) addHostVolumes(i int) (creates []statestore.Command) {
	node := &f.nodes[i]
	for name, has := range []bool{true, i%10 != 9, i == len(f.nodes)/2} {
		if name, id := []string{"data", "cache", "rare"}[name], f.uuid(); has {
			node.HostVolumes[name] = fingerprint.HostVolume{ID: id, Path: "/var/lib/volumes/" + id}
			creates = append(creates, statestore.CreateVolume{Spec: volume.Spec{
				Kind: volume.Host, ID: id, Name: name, Node: node.ID, Plugin: "mkdir",
				Capabilities: []volume.Capability{{Access: volume.SingleNodeSingleWriter}},
			}})
		}
	}
	return creates
}

func (f *fleet) addPlainNode(i int) []statestore.Command {
	node := f.newNode(i)
	creates := f.addHostVolumes(i)
	batch := append([]statestore.Command{statestore.PutNode{Node: *node}}, creates...)
	place := func(request volume.Request) {
		batch = append(batch, statestore.Place{Alloc: alloc(f.uuid(), request), Node: node.ID})
	}
	for j := range allocsPerNode {
		id := fmt.Sprintf("disk-%d-%d", i, j)
		batch = append(batch, register(id, volume.SingleNodeWriter, zone(i)))
		place(csi(id, volume.SingleNodeWriter))
	}
	if i%2 == 1 {
		place(host("data"))
	}
	if i < sharedWriters {
		place(csi("shared", volume.MultiNodeMultiWriter))
	}
	return batch
}

// apply commits a batch, then reports done every step that it made due.
func (f *fleet) apply(tb testing.TB, batch ...statestore.Command) {
	for len(batch) > 0 {
		commit(tb, f.store, batch...)
		batch = nil
		for step := range f.store.View().Steps() {
			batch = append(batch, statestore.CompleteStep{Token: step.Token})
		}
	}
}

func (f *fleet) uuid() string {
	a, b := f.random.Uint64(), f.random.Uint64()
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1))
}

// anew returns an alloc under an ID that none has had.
func (f *fleet) anew(a claims.Alloc) claims.Alloc {
	f.allocsMade++
	a.ID = volume.AllocID(strconv.AppendUint([]byte("00000000-0000-0000-0000-"), 1<<44+f.allocsMade, 16))
	return a
}

// shuffledIDs returns the nodes' IDs as a host would have them: its own copies, in no useful order.
func (f *fleet) shuffledIDs() []volume.NodeID {
	var all strings.Builder
	for _, node := range f.nodes {
		all.WriteString(string(node.ID) + " ")
	}
	ids, copies := make([]volume.NodeID, len(f.nodes)), strings.Fields(all.String())
	for i, at := range f.random.Perm(len(ids)) {
		ids[i] = volume.NodeID(copies[at])
	}
	return ids
}

// count returns how many nodes have a position that passes.
func (f *fleet) count(passes func(i int) bool) (n int) {
	for i := range f.nodes {
		if passes(i) {
			n++
		}
	}
	return n
}

func inZoneZero(i int) bool { return i%zones == 0 }

func zone(i int) volume.Segments { return volume.Segments{"zone": fmt.Sprint("zone-", i%zones)} }

func register(id string, mode volume.AccessMode, where volume.Segments) statestore.RegisterVolume {
	spec := volume.Spec{Kind: volume.CSI, ID: id, Plugin: "ebs", ExternalID: "vol-" + id, Capabilities: []volume.Capability{{Access: mode}}}
	if where != nil {
		spec.Topology = volume.Topology{where}
	}
	return statestore.RegisterVolume{Spec: spec}
}

func csi(id string, mode volume.AccessMode) volume.Request {
	return volume.Request{Name: id, Kind: volume.CSI, Source: id, Access: mode}
}

func perAlloc(source string) volume.Request {
	request := csi(source, volume.SingleNodeWriter)
	request.PerAlloc = true
	return request
}

func host(name string) volume.Request {
	return volume.Request{Name: name, Kind: volume.Host, Source: name, Access: volume.SingleNodeSingleWriter}
}

func alloc(id string, requests ...volume.Request) claims.Alloc {
	return claims.Alloc{ID: volume.AllocID(id), Job: "job", Group: "group", Requests: requests}
}

// commit and expect cost nothing when all is well, so they can stand inside a timed loop.
func commit(tb testing.TB, store *statestore.Store, batch ...statestore.Command) statestore.Result {
	result, err := store.Apply(batch...)
	if err != nil {
		must.NoError(tb, err)
	}
	return result
}

func expect[T comparable](tb testing.TB, want, got T) {
	if got != want {
		must.EqOp(tb, want, got)
	}
}
