//go:build unix

package main

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestEachSocketGetsOnlyItsOwnService(t *testing.T) {
	node := serveCSI(t)
	controller := serveCSI(t)
	controller.offer("PUBLISH_UNPUBLISH_VOLUME")
	startDev(t, "-csi-node", "store="+node.socket, "-csi-controller", "store="+controller.socket)
	write(t, "v.hcl", `type = "csi", plugin_id = "store", id = "db"`, csiCapability)
	write(t, "g.json", csiWriterOf("db", "db"))
	succeeds(t, "volume create v.hcl")
	succeeds(t, "run g.json")
	waitForMounts(t)
	succeeds(t, "alloc release -job db")
	waitForNoClaims(t)
	succeeds(t, "volume delete db")

	for _, call := range []string{"ControllerGetCapabilities", "CreateVolume", "ControllerPublishVolume", "ControllerUnpublishVolume", "DeleteVolume"} {
		must.True(t, controller.got(call), must.Sprint(call))
		must.False(t, node.got(call), must.Sprint(call))
	}
	for _, call := range []string{"NodeGetCapabilities", "NodeGetInfo", "NodePublishVolume", "NodeUnpublishVolume"} {
		must.True(t, node.got(call), must.Sprint(call))
		must.False(t, controller.got(call), must.Sprint(call))
	}
}

func TestAPluginThatAdvertisesAControllerCanRunWithNone(t *testing.T) {
	for _, flag := range []string{"-csi", "-csi-node"} {
		t.Run(flag, func(t *testing.T) {
			plugin := serveCSI(t)
			startDev(t, flag, "alone="+plugin.socket, "-csi-no-controller", "alone", "-csi-node", "waits="+plugin.socket)
			for _, id := range []string{"alone", "waits"} {
				write(t, "v.hcl", `type = "csi", external_id = "disk-7"`, `id = "`+id+`"`, `plugin_id = "`+id+`"`, csiCapability)
				succeeds(t, "volume register v.hcl", "no controller of the plugin could confirm")
				write(t, id+".json", csiWriterOf(id, id))
			}
			fails(t, "run waits.json", "no usable controller of waits")
			succeeds(t, "run alone.json")
			waitForMounts(t)
			must.False(t, plugin.got("ControllerGetCapabilities"))
		})
	}
}

func TestRolesThatContradictEachOtherAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const dev = "dev -data-dir data -http 127.0.0.1:0 "
	fails(t, dev+"-csi p=a -csi-controller p=b", `"p"`, "does not go with -csi-node or -csi-controller")
	fails(t, dev+"-csi-controller p=a -csi-no-controller p", "does not go with -csi-controller")
	fails(t, dev+"-csi-node p=a -csi-no-controller q", `"q"`, "has no socket")
}
