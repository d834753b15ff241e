//go:build linux

package realmounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// replicaFile is what each replica writes in its volume.
const replicaFile = "written-by-replica"

// replica is one member of a job, which has a volume of its own.
type replica struct {
	*cluster
	index int
	node  volume.NodeID
	alloc volume.AllocID // the latest
	// template holds what its volume needs beyond the driver's defaults.
	template volume.Template
}

// startReplica starts a replica on a node, and has it write to its volume.
func (c *cluster) startReplica(index int, node volume.NodeID) *replica {
	r := &replica{cluster: c, index: index, node: node}
	r.place()
	c.settle()
	r.write(r.ownBytes())
	return r
}

// startReplicas starts one on each node.
func (c *cluster) startReplicas() []*replica {
	var replicas []*replica
	for index, node := range nodeIDs {
		replicas = append(replicas, c.startReplica(index, node))
	}
	return replicas
}

func (r *replica) nextAlloc() claims.Alloc {
	r.allocs++
	template := r.template
	template.Plugin = plugin
	template.MinBytes = max(template.MinBytes, r.driver.diskBytes)
	template.Parameters = r.driver.parameters
	request := volume.Request{
		Name: "data", Kind: volume.CSI, Source: "data", PerAlloc: true, Access: volume.SingleNodeWriter,
		Template: &template,
	}
	return claims.Alloc{ID: volume.AllocID(fmt.Sprint("db-", r.allocs)), Job: "db", Index: r.index, Requests: []volume.Request{request}}
}

// planSuccession returns a plan in which the replica's alloc, if it has one, has been told to stop.
func (r *replica) planSuccession() *feasibility.Plan {
	plan := feasibility.NewPlan(r.store.View()).Mounting()
	if r.alloc != "" {
		must.NoError(r.t, plan.Stop(r.alloc))
	}
	return plan
}

// feasibleNodes returns where the replica's next alloc could run, in order of ID.
func (r *replica) feasibleNodes() []volume.NodeID {
	return slices.Sorted(r.planSuccession().Match(r.nextAlloc()).Nodes())
}

// place commits a new alloc on the replica's node.
func (r *replica) place() {
	alloc := r.nextAlloc()
	plan := r.planSuccession()
	must.NoError(r.t, plan.Place(alloc, r.node))
	r.apply(plan.Commands()...)
	r.alloc = alloc.ID
}

// roll places a successor, and then has the old alloc exit.
func (r *replica) roll() {
	old := r.alloc
	r.place()
	must.False(r.t, r.store.View().CanStart(r.alloc), must.Sprint("the successor can start beside ", old))
	r.apply(statestore.Release{Alloc: old})
}

func (r *replica) claim() claims.Claim {
	held := r.store.View().ClaimsOfAlloc(r.alloc)
	must.SliceLen(r.t, 1, held)
	return held[0]
}

func (r *replica) volume() statestore.VolumeInfo {
	info, found := r.store.View().Volume(r.claim().Volume.Key)
	must.True(r.t, found)
	return info
}

// path returns where the alloc finds its volume, which must be a mount on its own machine.
func (r *replica) path() string {
	view := r.store.View()
	must.True(r.t, view.CanStart(r.alloc), must.Sprint(r.alloc, " waits for ", view.WaitsFor(r.alloc)))
	path := r.claim().Path
	must.SliceContains(r.t, r.machines[r.node].mounts(), path)
	return path
}

func (r *replica) ownBytes() string { return fmt.Sprint("replica ", r.index, " of ", r.storePath) }

func (r *replica) write(content string) {
	must.NoError(r.t, os.WriteFile(filepath.Join(r.path(), replicaFile), []byte(content), 0o600))
}

func (r *replica) read() string {
	content, err := os.ReadFile(filepath.Join(r.path(), replicaFile))
	must.NoError(r.t, err)
	return string(content)
}

func (r *replica) expectOwnBytes() {
	r.t.Helper()
	must.Eq(r.t, r.ownBytes(), r.read())
}

// fileSystemBytes returns the size that df shows.
func (r *replica) fileSystemBytes() int64 {
	var info syscall.Statfs_t
	must.NoError(r.t, syscall.Statfs(r.path(), &info))
	return int64(info.Blocks * uint64(info.Frsize))
}
