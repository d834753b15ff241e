package strictcsi_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// tell runs a story on a cluster with no faults, in which the alloc "old" writes a shared volume on the
// machine that it is given.
func tell(t *testing.T, mode volume.AccessMode, story func(*cluster, *machine)) {
	synctest.Test(t, func(t *testing.T) {
		features := strictcsi.Features{Attaches: true, AttachesReadOnly: true, Stages: true}
		c := newCluster(t, layout{Features: features, Controllers: 1}, rand.New(rand.NewPCG(0, 0)))
		capabilities := []volume.Capability{{Access: mode}}
		c.apply(statestore.CreateVolume{Spec: volume.Spec{Kind: volume.CSI, Plugin: pluginID, ID: "db", Capabilities: capabilities}})
		c.settle()
		m := c.machines[1]
		c.mount("old", m, false)
		c.requireStarts("old")
		story(c, m)
	})
}

// mount places and mounts an alloc that uses the cluster's one volume.
func (c *cluster) mount(id volume.AllocID, m *machine, readOnly bool) {
	spec := c.volumes()[0].Spec
	request := volume.Request{Name: "data", Kind: volume.CSI, Source: spec.ID, Access: spec.Capabilities[0].Access, ReadOnly: readOnly}
	alloc := claims.Alloc{ID: id, Requests: []volume.Request{request}}
	c.apply(statestore.Place{Alloc: alloc, Node: m.node}, statestore.Mount{Alloc: id})
}

func (c *cluster) requireStarts(id volume.AllocID) {
	c.startWorkloads()
	c.settle()
	must.True(c.t, c.store.View().CanStart(id))
	c.startWorkloads()
}

func TestRenamedMachineIsNotAttachedInTwoWays(t *testing.T) {
	tell(t, volume.MultiNodeSingleWriter, func(c *cluster, m *machine) {
		c.rename(m)
		c.mount("reader", m, true)
		c.requireStarts("reader")
		c.mount("writer", c.machines[2], false)
		c.settle()
		c.release("reader")
		c.requireStarts("writer")
	})
}

func TestRenamedMachineKeepsTheDiskThatItUses(t *testing.T) {
	tell(t, volume.MultiNodeMultiWriter, func(c *cluster, m *machine) {
		c.rename(m)
		c.mount("new", m, false)
		c.pass(time.Minute)
		must.True(c.t, c.store.View().CanStart("new"))
		c.startWorkloads()
		c.fenceFormerNode()
		c.requireStarts("new")
	})
}

func TestMachineRebuiltDuringCleanupIsNotSaidToHaveCleanedUp(t *testing.T) {
	tell(t, volume.MultiNodeSingleWriter, func(c *cluster, m *machine) {
		c.plugin.Inject(func(call strictcsi.Call) strictcsi.Fault {
			if call.Method == "NodeUnstageVolume" {
				return strictcsi.Fault{Code: codes.Internal}
			}
			return strictcsi.Fault{}
		})
		c.release("old")
		c.pass(time.Minute)
		c.plugin.Inject(nil)
		c.rebuild(m)
		c.settle()
		must.SliceEmpty(c.t, c.allocs())
	})
}

// The runner drops a step at its final failure. If an earlier attempt's report could undo that, the
// step would seem to be under way while nobody performed it.
func TestLateFailureLeavesAFinalOneStanding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, layout{Controllers: 1}, rand.New(rand.NewPCG(0, 0)))
		spec := volume.Spec{Kind: volume.CSI, Plugin: pluginID, ID: "db", Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}}
		c.apply(statestore.CreateVolume{Spec: spec})
		c.settle()
		code := codes.Unavailable
		c.plugin.Inject(func(strictcsi.Call) strictcsi.Fault {
			defer func() { code = codes.Unauthenticated }()
			return strictcsi.Fault{Code: code}
		})
		must.True(t, c.tryDelete(c.volumes()[0], false))
		c.pass(time.Minute)
		c.try(c.reports[len(c.reports)-2])
		c.plugin.Inject(nil)
		c.settle()
		must.SliceEmpty(t, c.plugin.Remains())
	})
}

// With no detach to wait for, a fence drops the claim and its attachment together.
func TestFenceEndsAScratchVolumeThatNeedsNoDetach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, layout{Controllers: 1}, rand.New(rand.NewPCG(0, 0)))
		m := c.machines[1]
		request := templateRequest()
		request.Scratch = true
		alloc := claims.Alloc{ID: "batch", Requests: []volume.Request{request}}
		c.apply(statestore.Place{Alloc: alloc, Node: m.node}, statestore.Mount{Alloc: alloc.ID})
		c.notePlacement(alloc)
		c.requireStarts(alloc.ID)
		c.fence(m, true)
		c.settle()
		must.SliceEmpty(t, c.plugin.Remains())
	})
}
