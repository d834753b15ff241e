//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func waitForMounts(t *testing.T) {
	t.Helper()
	waitFor(t, "the mounts", func() bool {
		all := decoded[[]api.Claim](t, "alloc status -json")
		return len(all) > 0 && !slices.ContainsFunc(all, func(c api.Claim) bool { return len(c.WaitsFor) > 0 })
	})
}

func waitForNoClaims(t *testing.T) {
	t.Helper()
	waitFor(t, "the claims to end", func() bool { return len(decoded[[]api.Claim](t, "alloc status -json")) == 0 })
}

// serveLocalCSI is one node's instance of a plugin whose disks live on their node.
func serveLocalCSI(t *testing.T, node volume.NodeID, disk string) *csiPlugin {
	plugin := serveCSI(t)
	place := fmt.Sprintf(`{"segments": {"host": %q}}`, node)
	plugin.replies.Store("GetPluginCapabilities",
		`{"capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}, {"service": {"type": "VOLUME_ACCESSIBILITY_CONSTRAINTS"}}]}`)
	plugin.replies.Store("NodeGetInfo", fmt.Sprintf(`{"nodeId": %q, "accessibleTopology": %s}`, node, place))
	plugin.replies.Store("CreateVolume", fmt.Sprintf(`{"volume": {"volumeId": %q, "accessibleTopology": [%s]}}`, disk, place))
	return plugin
}

func TestCallsGoToAControllerThatCanServeThem(t *testing.T) {
	disks := map[volume.NodeID]string{"n0": "disk-5", "n1": "disk-6", "n2": "disk-7"}
	local := map[volume.NodeID]*csiPlugin{}
	shared := map[volume.NodeID]*csiPlugin{}
	flags := map[volume.NodeID][]string{}
	for _, id := range trioIDs {
		local[id] = serveLocalCSI(t, id, disks[id])
		shared[id] = serveCSI(t)
		flags[id] = []string{"-csi", "local=" + local[id].socket, "-csi", "shared=" + shared[id].socket}
	}
	c := startTrioWith(t, t.TempDir(), flags)
	t.Setenv("BERTH_DATA_DIR", c.servers[1].dir)
	t.Chdir(t.TempDir())
	localThatGot := func(call string) []volume.NodeID {
		return slices.DeleteFunc(slices.Clone(trioIDs), func(id volume.NodeID) bool { return !local[id].got(call) })
	}

	t.Run("a registration is confirmed at the volume's home", func(t *testing.T) {
		write(t, "v.hcl", `type = "csi", plugin_id = "local", id = "found", external_id = "disk-7"`, csiCapability,
			`topology_request { required { topology { segments { host = "n2" } } } }`)
		must.StrNotContains(t, succeeds(t, "volume register v.hcl"), "could confirm")
		must.Eq(t, []volume.NodeID{"n2"}, localThatGot("ValidateVolumeCapabilities"))
		succeeds(t, "volume deregister found")
	})
	t.Run("a template's disks are made and deleted on their own nodes", func(t *testing.T) {
		write(t, "g.json", `{"Job": "db", "Replicas": 2, "Requests": [{"Name": "v", "Kind": "csi", "Source": "db", "PerAlloc": true,
			"Access": "single-node-writer", "Template": {"Plugin": "local", "Topology": [{"host": "n1"}, {"host": "n2"}]}}]}`)
		succeeds(t, "run g.json")
		waitForMounts(t)
		succeeds(t, "alloc release -job db")
		waitForNoClaims(t)
		succeeds(t, "volume delete db[0]")
		succeeds(t, "volume delete db[1]")
		for _, call := range []string{"CreateVolume", "NodePublishVolume", "DeleteVolume"} {
			must.Eq(t, []volume.NodeID{"n1", "n2"}, localThatGot(call), must.Sprint(call))
		}
		for _, id := range trioIDs[1:] {
			must.StrContains(t, local[id].lastRequest(t, "DeleteVolume"), disks[id])
		}
	})
	t.Run("a shared controller fails over, and a home does not", func(t *testing.T) {
		c.servers[0].signal(syscall.SIGKILL)
		waitFor(t, "a leader that lives", func() bool { return slices.Contains(trioIDs[1:], c.status(1).Leader) })
		write(t, "v.hcl", `type = "csi", plugin_id = "shared", id = "anywhere"`, csiCapability)
		succeeds(t, "volume create v.hcl", "disk-7")
		must.True(t, shared["n1"].got("CreateVolume"))

		write(t, "v.hcl", `type = "csi", plugin_id = "local", id = "stranded"`, csiCapability,
			`topology_request { required { topology { segments { host = "n0" } } } }`)
		succeeds(t, "volume create -detach v.hcl")
		waitFor(t, "the reason", func() bool { return strings.Contains(succeeds(t, "volume status stranded"), "waiting for the node n0") })
	})
}

func TestRemountAndFence(t *testing.T) {
	plugin := serveCSI(t)
	plugin.offer("PUBLISH_UNPUBLISH_VOLUME")
	startDev(t, "-csi", "store="+plugin.socket)
	write(t, "v.hcl", `type = "csi", plugin_id = "store", id = "db"`, csiCapability)
	write(t, "g.json", csiWriterOf("db", "db"))
	succeeds(t, "volume create v.hcl")
	succeeds(t, "run g.json")
	waitForMounts(t)

	fails(t, "node remount dev stor", "does not report that CSI plugin")
	fails(t, "node remount nobody store", "node-unknown")
	plugin.requests.Clear()
	succeeds(t, "node remount dev store")
	waitForMounts(t)
	must.True(t, plugin.got("NodePublishVolume"))
	must.False(t, plugin.got("ControllerPublishVolume"))

	for fence, outOfService := range map[string]bool{"node fence dev": false, "node fence -off dev": true} {
		succeeds(t, fence)
		succeeds(t, "node unfence dev") // its controller is the only one
		waitForNoClaims(t)
		detach := plugin.lastRequest(t, "ControllerUnpublishVolume")
		must.Eq(t, outOfService, strings.Contains(detach, "NODE_OUT_OF_SERVICE"), must.Sprint(fence, detach))
		succeeds(t, "run g.json")
		waitForMounts(t)
	}
}
