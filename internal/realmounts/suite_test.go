//go:build linux

package realmounts

import (
	"context"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// driver says how to start a CSI driver, and what the suite may expect of it.
type driver struct {
	// command is for sh. It serves both services at $CSI_SOCKET, as the node $CSI_NODE, with its data in $CSI_DIR.
	command    string
	parameters map[string]string
	// diskBytes is the size at which volumes are made. They grow to twice that.
	diskBytes int64
	// disksPerNode is how many such volumes fill a node, or 0 if the driver has no limit.
	disksPerNode int
	// nodeLocal says that a volume lies in the $CSI_DIR of one node.
	nodeLocal bool
	// sized says that a volume is a file system of its own, whose size statfs shows.
	sized bool
	// complete says that the driver has every feature, so no scenario may skip for lack of one.
	complete bool
}

// leastRoom is how many disks a node needs room for: a volume, its snapshot, and a restore of twice the size.
const leastRoom = 4

// runSuite runs each scenario on a new cluster, which must be empty once its volumes are deleted.
func runSuite(t *testing.T, d driver) {
	scenarios := []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"OwnDisks", ownDisks},
		{"RollingUpdate", rollingUpdate},
		{"Growth", growth},
		{"Reboot", reboot},
		{"ProgramRestart", programRestart},
		{"FullNode", fullNode},
		{"Capacity", capacity},
		{"Usage", usage},
		{"Restore", restore},
		{"Clone", clone},
	}
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			c := startCluster(t, d)
			scenario.run(t, c)
			t.Log("the scenario held; tearing down")
			c.tearDown()
		})
	}
}

// lacks ends a scenario that needs a feature which the driver does not have.
func (c *cluster) lacks(feature string) {
	c.t.Helper()
	must.False(c.t, c.driver.complete, must.Sprint("the driver must have ", feature))
	c.tearDown()
	c.t.Skip("the driver lacks", feature)
}

// needs takes the error of a call that a driver may not support.
func (c *cluster) needs(feature string, err error) {
	c.t.Helper()
	if volume.ReasonOf(err) == volume.Unsupported {
		c.lacks(feature)
	}
	must.NoError(c.t, err)
}

func ownDisks(t *testing.T, c *cluster) {
	for _, r := range c.startReplicas() {
		r.expectOwnBytes()
		if !c.driver.nodeLocal {
			continue
		}
		must.SliceLen(t, 1, c.machines[r.node].disks())
		must.Eq(t, []volume.NodeID{r.node}, r.feasibleNodes())
	}
}

// handover is all that a successor on the same node costs: nothing is unstaged or detached.
var handover = []claims.StepKind{claims.Unpublish, claims.Publish}

func kindsOf(calls []call) []claims.StepKind {
	var kinds []claims.StepKind
	for _, made := range calls {
		kinds = append(kinds, made.kind)
	}
	return slices.Compact(kinds) // a driver may need a second attempt
}

func rollingUpdate(t *testing.T, c *cluster) {
	for _, r := range c.startReplicas() {
		oldPath := r.path()
		c.takeCalls()
		r.roll()
		c.settle()
		must.Eq(t, handover, kindsOf(c.takeCalls()))
		must.SliceNotContains(t, c.machines[r.node].mounts(), oldPath)
		r.expectOwnBytes()
	}
}

func growth(t *testing.T, c *cluster) {
	totals := c.store.View().Plugin(plugin)
	if !totals.Expands() {
		c.lacks("growth")
	}
	online := totals.ExpandingOnline > 0
	t.Log("online:", online)
	for _, r := range c.startReplicas() {
		before := r.fileSystemBytes()
		spec := r.volume().Spec
		spec.MinBytes = 2 * c.driver.diskBytes
		c.takeCalls()
		c.apply(statestore.UpdateVolume{Spec: spec})
		c.settle()
		if !online {
			must.SliceEmpty(t, c.takeCalls(), must.Sprint("an offline growth must wait for the holder"))
			r.roll()
			c.settle()
		}
		must.GreaterEq(t, spec.MinBytes, r.volume().Status.Bytes)
		if c.driver.sized {
			// A file system keeps some of the new bytes for itself.
			must.Greater(t, before+c.driver.diskBytes*3/4, r.fileSystemBytes())
		}
		r.expectOwnBytes()
	}
}

func reboot(t *testing.T, c *cluster) {
	replicas := c.startReplicas()
	for _, r := range replicas {
		m := c.machines[r.node]
		m.powerOff()
		must.SliceEmpty(t, m.mounts())
		m.powerOn()
		c.report(r.node)
		c.settle()
		for _, each := range replicas {
			each.expectOwnBytes()
		}
	}
}

// programRestart stops the program in the middle of one replica's update. It must finish that, and leave the others alone.
func programRestart(t *testing.T, c *cluster) {
	replicas := c.startReplicas()
	c.stopRunner()
	c.takeCalls()
	replicas[0].roll()
	c.stopHost()
	c.startHost()
	c.settle()
	must.Eq(t, handover, kindsOf(c.takeCalls()))
	for _, r := range replicas {
		r.expectOwnBytes()
	}
}

func fullNode(t *testing.T, c *cluster) {
	if c.driver.disksPerNode == 0 {
		c.lacks("a limit on its bytes")
	}
	full := nodeIDs[0]
	var replicas []*replica
	for index := range c.driver.disksPerNode {
		replicas = append(replicas, c.startReplica(index, full))
	}

	refused := &replica{cluster: c, index: len(replicas), node: full}
	c.takeCalls()
	refused.place()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := c.store.WaitCanStart(ctx, refused.alloc)
	must.Eq(t, volume.VolumeNotReady, volume.ReasonOf(err), must.Sprint(err))
	calls := c.takeCalls()
	must.SliceLen(t, 1, calls)
	must.True(t, calls[0].failure.NoRoom, must.Sprint(calls[0].failure.Message))

	// The host hears of the failure, gives the alloc up, and tries another node.
	c.apply(statestore.Release{Alloc: refused.alloc})
	c.settle()
	refused.alloc = ""
	others := slices.DeleteFunc(refused.feasibleNodes(), func(node volume.NodeID) bool { return node == full })
	must.Eq(t, nodeIDs[1:], others, must.Sprint("the volume that was never made ties its replica down"))
	elsewhere := others[0]
	replicas = append(replicas, c.startReplica(refused.index, elsewhere))
	for _, r := range replicas {
		r.expectOwnBytes()
	}
	if c.driver.nodeLocal {
		must.SliceLen(t, c.driver.disksPerNode, c.machines[full].disks())
		must.SliceLen(t, 1, c.machines[elsewhere].disks())
	}
}
