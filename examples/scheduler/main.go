// Command scheduler is a small scheduler that packs allocs by CPU and leaves volumes to berth.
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

// task is an alloc with the one resource that this scheduler counts itself.
type task struct {
	claims.Alloc
	cpu int
}

type scheduler struct {
	store   *statestore.Store
	freeCPU map[volume.NodeID]int
	running map[volume.AllocID]func() // gives the alloc's CPU back
}

// schedule places a task on the fullest node that can take it, and in the same commit stops the
// allocs that it replaces.
func (s *scheduler) schedule(t task, replaces ...volume.AllocID) error {
	plan := feasibility.NewPlan(s.store.View())
	for _, old := range replaces {
		if err := plan.Stop(old); err != nil {
			return err
		}
	}
	match := plan.Match(t.Alloc)
	var best volume.NodeID
	for _, node := range slices.Sorted(match.Nodes()) {
		if s.freeCPU[node] >= t.cpu && (best == "" || s.freeCPU[node] < s.freeCPU[best]) {
			best = node
		}
	}
	if best == "" {
		return fmt.Errorf("no node for %s: %w", t.ID, match.Explain())
	}
	if err := plan.Place(t.Alloc, best); err != nil {
		return err
	}
	// Every rule is checked again here. A scheduler that has rivals plans again if this is refused.
	result, err := s.store.Apply(plan.Commands()...)
	if err != nil {
		return err
	}
	s.freeCPU[best] -= t.cpu
	s.running[t.ID] = func() { s.freeCPU[best] += t.cpu }
	fmt.Printf("placed %s on %s\n", t.ID, best)
	for _, wait := range s.store.View().WaitsFor(t.ID) {
		fmt.Printf("  %s\n", wait)
	}
	start(result)
	return nil
}

// exited is called once an alloc's processes are gone. Only then can its successor start.
func (s *scheduler) exited(id volume.AllocID) error {
	result, err := s.store.Apply(statestore.Release{Alloc: id})
	if err != nil {
		return err
	}
	s.running[id]()
	delete(s.running, id)
	fmt.Printf("%s exited\n", id)
	start(result)
	return nil
}

func start(result statestore.Result) {
	for _, id := range result.Startable {
		fmt.Printf("  %s starts\n", id)
	}
}

// newScheduler makes six nodes in three zones, a database disk in each zone, and a shared volume.
func newScheduler() (*scheduler, error) {
	s := &scheduler{statestore.New(), map[volume.NodeID]int{}, map[volume.AllocID]func(){}}
	batch := []statestore.Command{register("assets", volume.MultiNodeMultiWriter, nil)}
	for i, name := range []string{"a", "b", "c"} {
		zone := volume.Segments{"zone": name}
		batch = append(batch, register(fmt.Sprintf("db[%d]", i), volume.SingleNodeWriter, volume.Topology{zone}))
		for _, id := range []volume.NodeID{volume.NodeID(name + "1"), volume.NodeID(name + "2")} {
			s.freeCPU[id] = 8
			plugins := map[volume.PluginID]fingerprint.CSINode{"disks": {Healthy: true, Topology: zone}}
			batch = append(batch, statestore.PutNode{Node: fingerprint.Node{ID: id, CSINodes: plugins}})
		}
	}
	_, err := s.store.Apply(batch...)
	return s, err
}

func register(id string, mode volume.AccessMode, where volume.Topology) statestore.Command {
	return statestore.RegisterVolume{Spec: volume.Spec{
		Kind: volume.CSI, ID: id, Plugin: "disks", ExternalID: "disk-" + id,
		Capabilities: []volume.Capability{{Access: mode}}, Topology: where,
	}}
}

func replica(job, version string, index, cpu int, request volume.Request) task {
	id := volume.AllocID(fmt.Sprintf("%s-%d-%s", job, index, version))
	return task{claims.Alloc{ID: id, Job: job, Index: index, Requests: []volume.Request{request}}, cpu}
}

func main() {
	s, err := newScheduler()
	check(err)

	fmt.Println("# Each replica of the database follows its own disk.")
	data := volume.Request{Name: "data", Kind: volume.CSI, Source: "db", PerAlloc: true, Access: volume.SingleNodeWriter}
	for i := range 3 {
		check(s.schedule(replica("db", "v1", i, 4, data)))
	}

	fmt.Println("\n# The web servers share one volume.")
	assets := volume.Request{Name: "assets", Kind: volume.CSI, Source: "assets", Access: volume.MultiNodeMultiWriter}
	for i := range 2 {
		check(s.schedule(replica("web", "v1", i, 3, assets)))
	}

	fmt.Println("\n# A backup job cannot have a disk that the database writes.")
	fmt.Println(s.schedule(replica("backup", "v1", 0, 1, data)))

	fmt.Println("\n# A rolling update hands each disk over, with no overlap and no gap for a third alloc.")
	for i := range 3 {
		old := replica("db", "v1", i, 4, data).ID
		check(s.schedule(replica("db", "v2", i, 4, data), old))
		check(s.exited(old))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
