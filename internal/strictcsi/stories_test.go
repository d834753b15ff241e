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
func tell(t *testing.T, story func(*cluster, *machine)) {
	synctest.Test(t, func(t *testing.T) {
		features := strictcsi.Features{Attaches: true, AttachesReadOnly: true, Stages: true}
		c := newCluster(t, layout{Features: features, Controllers: 1}, rand.New(rand.NewPCG(0, 0)))
		capabilities := []volume.Capability{{Access: volume.MultiNodeSingleWriter}}
		c.apply(statestore.CreateVolume{Spec: volume.Spec{Kind: volume.CSI, Plugin: pluginID, ID: "db", Capabilities: capabilities}})
		c.settle()
		m := c.machines[1]
		c.apply(statestore.Place{Alloc: user("old", false), Node: m.node}, statestore.Mount{Alloc: "old"})
		c.requireStarts("old")
		story(c, m)
	})
}

func user(id volume.AllocID, readOnly bool) claims.Alloc {
	request := volume.Request{Name: "data", Kind: volume.CSI, Source: "db", Access: volume.MultiNodeSingleWriter, ReadOnly: readOnly}
	return claims.Alloc{ID: id, Requests: []volume.Request{request}}
}

func (c *cluster) requireStarts(id volume.AllocID) {
	c.startWorkloads()
	c.settle()
	must.True(c.t, c.store.View().CanStart(id))
	c.startWorkloads()
}

func TestRenamedMachineIsNotAttachedInTwoWays(t *testing.T) {
	tell(t, func(c *cluster, m *machine) {
		c.rename(m)
		c.apply(statestore.Place{Alloc: user("reader", true), Node: m.node}, statestore.Mount{Alloc: "reader"})
		c.requireStarts("reader")
		c.apply(statestore.Place{Alloc: user("writer", false), Node: c.machines[2].node}, statestore.Mount{Alloc: "writer"})
		c.requireStarts("writer")
	})
}

func TestRenamedMachineIsNotDetachedUnderTheHostsMount(t *testing.T) {
	tell(t, func(c *cluster, m *machine) {
		c.rename(m)
		c.apply(statestore.Place{Alloc: user("reader", true), Node: m.node})
		c.requireStarts("reader")
	})
}

func TestMachineRebuiltDuringCleanupIsNotSaidToHaveCleanedUp(t *testing.T) {
	tell(t, func(c *cluster, m *machine) {
		c.powerOff(m)
		c.release("old")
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
		c.apply(statestore.DeleteVolume{Volume: spec.Key()})
		c.pass(time.Minute)
		c.try(c.reports[len(c.reports)-2])
		c.plugin.Inject(nil)
		c.settle()
		must.SliceEmpty(t, c.plugin.Remains())
	})
}
