package strictcsi_test

import (
	"context"
	"os"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// machine is one of the cluster's three places for a computer. Renaming it changes its node ID, and
// rebuilding it the plugin's ID.
type machine struct {
	node     volume.NodeID
	formerly []volume.NodeID
	pluginID string
	zone     string
	dir      string
	controls bool
	agent    agent
	off      bool
}

// agent is the host's process on a machine. Its controller is nil unless the machine runs one.
type agent struct{ node, controller *csiplugin.Client }

// Perform takes a step that has come over the host's own RPC.
func (a agent) Perform(ctx context.Context, sent claims.Step) (claims.Outcome, error) {
	step, err := statestore.DecodeStep(statestore.EncodeStep(sent))
	if err != nil {
		return claims.Outcome{}, err
	}
	if step.OnController() {
		return a.controller.Perform(ctx, step)
	}
	return a.node.Perform(ctx, step)
}

// install puts a new computer in a machine's place.
func (c *cluster) install(m *machine) {
	m.pluginID = c.newName("i-")
	m.agent.node = c.connect(c.plugin.ServeNode(m.pluginID, m.zone), m.dir)
	if m.controls {
		m.agent.controller = c.connect(c.plugin.ServeControllerOn(m.pluginID), "")
	}
}

func (c *cluster) connect(dial strictcsi.Dialer, dir string) *csiplugin.Client {
	client, err := csiplugin.New(csiplugin.Config{Plugin: pluginID, Cluster: "chaos", Dial: dial, MountDir: dir, Timeout: callTimeout})
	must.NoError(c.t, err)
	c.t.Cleanup(func() { must.NoError(c.t, client.Close()) })
	return client
}

// running returns the machine that serves under a node ID now, or nil.
func (c *cluster) running(node volume.NodeID) *machine {
	for _, m := range c.machines {
		if m.node == node && !m.off {
			return m
		}
	}
	return nil
}

func (c *cluster) boot(m *machine) {
	c.reportPlugin(m, c.bootWithoutPlugin(m))
}

// bootWithoutPlugin reports a machine's new boot ID before it takes any step, as a host must.
func (c *cluster) bootWithoutPlugin(m *machine) fingerprint.Node {
	node := fingerprint.Node{ID: m.node, BootID: c.newName("boot")}
	c.apply(
		statestore.PutNode{Node: node},
		statestore.UnfenceNode{Node: m.node},
		statestore.SetNodeStatus{Node: m.node, Status: fingerprint.Ready},
	)
	synctest.Wait()
	return node
}

func (c *cluster) reportPlugin(m *machine, node fingerprint.Node) {
	c.plugin.PowerOn(m.pluginID)
	m.off = false
	must.NoError(c.t, m.agent.node.FingerprintNode(c.t.Context(), &node))
	if m.controls {
		must.NoError(c.t, m.agent.controller.FingerprintController(c.t.Context(), &node))
	}
	c.locked(func() { c.agents[m.node] = m.agent })
	c.apply(statestore.PutNode{Node: node})
	synctest.Wait()
}

func (c *cluster) disconnect(m *machine) {
	m.off = true
	c.locked(func() { delete(c.agents, m.node) })
}

// wipe removes a machine's directories. A fence skips the steps that would, and leaves that to the host.
func (c *cluster) wipe(m *machine) {
	must.NoError(c.t, os.RemoveAll(m.dir))
}

func (c *cluster) powerOff(m *machine) {
	c.disconnect(m)
	c.plugin.PowerOff(m.pluginID)
}

func (c *cluster) markDown(node volume.NodeID) {
	c.apply(statestore.SetNodeStatus{Node: node, Status: fingerprint.Down})
}

// fence turns a machine off, or else only cuts it off from its storage.
func (c *cluster) fence(m *machine, off bool) {
	c.disconnect(m)
	if off {
		c.plugin.Fence(m.pluginID)
	} else {
		c.plugin.CutOff(m.pluginID)
	}
	c.wipe(m)
	c.fenceNode(m.node, off)
}

func (c *cluster) fenceNode(node volume.NodeID, off bool) {
	c.apply(statestore.FenceNode{Node: node, Epoch: c.store.View().Node(node).Epoch, Off: off})
}

// rebuild replaces a machine with one that has its node ID. The store hears of it only from its report.
func (c *cluster) rebuild(m *machine) {
	c.disconnect(m)
	old := m.pluginID
	c.install(m)
	c.plugin.Replace(old, m.pluginID)
	c.wipe(m)
	c.boot(m)
}

// rename restarts a machine under a new node ID. The old one keeps its claims until it is fenced.
func (c *cluster) rename(m *machine) {
	c.disconnect(m)
	c.plugin.Rename(m.pluginID)
	c.wipe(m)
	c.markDown(m.node)
	c.formerNodes = append(c.formerNodes, m.node)
	m.formerly = append(m.formerly, m.node)
	m.node = volume.NodeID(c.newName("n"))
	c.boot(m)
}

// fenceFormerNode fences and removes the oldest ID that a machine has given up, if there is one.
func (c *cluster) fenceFormerNode() bool {
	if len(c.formerNodes) == 0 {
		return false
	}
	node := c.formerNodes[0]
	c.formerNodes = c.formerNodes[1:]
	c.fenceNode(node, true)
	c.apply(statestore.RemoveNode{Node: node})
	return true
}
