//go:build unix

package main

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
)

func TestCordons(t *testing.T) {
	startDev(t)
	events := watch(t, "")
	write(t, "v.hcl", hostSpec("v"))
	fails(t, "plugin cordon mkdri", "not-found")
	fails(t, "plugin cordon mkdir -node nobody", "node-unknown")
	succeeds(t, "plugin cordon mkdir")
	succeeds(t, "plugin cordon mkdir -node dev")
	shows(t, "plugin cordons", `mkdir +\(all\)$`, `mkdir +dev$`)
	events.await("added cordon of mkdir on dev")
	fails(t, "volume create v.hcl", "no-node")

	succeeds(t, "plugin uncordon mkdir")
	fails(t, "plugin uncordon mkdir", "no such cordon")
	fails(t, "volume create v.hcl", "no-node")
	succeeds(t, "plugin uncordon mkdir -node dev")
	succeeds(t, "volume create v.hcl")
}

func TestQuotasAndMetrics(t *testing.T) {
	dev := startDev(t)
	events := watch(t, "")
	write(t, "a.hcl", hostSpec("a", `capacity_min = "2GiB"`))
	write(t, "b.hcl", hostSpec("b", `capacity_min = "2GiB"`))
	fails(t, "quota set", "is required")
	fails(t, "quota set -bytes 1,5GiB", "comma")
	fails(t, "quota set -volumes -1", "whole number")
	fails(t, "quota set -volumes 1 -namespace *", "one namespace")
	succeeds(t, "quota set -bytes 3GiB")
	succeeds(t, "quota set -volumes 5")
	events.await("quota of default")
	succeeds(t, "volume create a.hcl")
	fails(t, "volume create b.hcl", "quota")
	succeeds(t, `volume create b.hcl -namespace a"b`)
	shows(t, "quota status -namespace *", `default +1 +5 +0 +2.0 GiB +3.0 GiB$`, `a"b +1 +- +0 +2.0 GiB +-$`)
	must.Len(t, 1, decoded[[]api.Quota](t, "quota status -json"))

	write(t, "g.json", writerOf("db", "a"))
	succeeds(t, "run g.json")
	succeeds(t, "quota set -volumes 0")
	status, _ := dev.curl("", "GET", "/metrics", "")
	must.EqOp(t, http.StatusUnauthorized, status)
	_, page := dev.curl(dev.read(api.TokenFile), "GET", "/metrics", "")
	must.SliceContainsSubset(t, strings.Split(page, "\n"), []string{
		`berth_leader 1`,
		`berth_volumes{state="ready"} 2`,
		`berth_volumes{state="failed"} 0`,
		`berth_claims{phase="granted"} 1`,
		`berth_steps_due 0`,
		`berth_namespace_bytes{namespace="a\"b",plugin="mkdir"} 2147483648`,
		`berth_quota_bytes{namespace="default"} 3221225472`,
	})
	must.StrNotContains(t, page, "berth_quota_volumes{")
}

func TestPoolsAreReportedAndChecked(t *testing.T) {
	plugin := serveStorage(t, "GET_CAPACITY")
	plugin.replies.Store("GetCapacity", `{"availableCapacity": 3072}`)
	dev := startDev(t, "-csi", "store="+plugin.socket)
	create := func(id string) string {
		write(t, "v.hcl", `type = "csi", plugin_id = "store", capacity_min = "2KiB", parameters { tier = "fast" }`, `id = "`+id+`"`, csiCapability)
		return "volume create v.hcl"
	}
	pools := func() []statestore.PoolInfo { return decoded[[]statestore.PoolInfo](t, "plugin pools -json") }
	waitFor(t, "a report that nobody asked for", func() bool { return len(pools()) == 1 })
	fails(t, "plugin refresh stor", "unsupported")

	succeeds(t, create("a")) // the first with these parameters, so it has no pool yet
	succeeds(t, "plugin refresh store")
	contains(t, plugin.lastRequest(t, "GetCapacity"), "fast")
	succeeds(t, create("b"))
	shows(t, "plugin pools", `store +- +tier=fast +3.0 KiB +2.0 KiB`)
	fails(t, create("c"), "capacity")
	_, page := dev.curl(dev.read(api.TokenFile), "GET", "/metrics", "")
	contains(t, page, `berth_pool_reserved_bytes{plugin="store",place="",parameters="{\"tier\":\"fast\"}"} 2048`)

	plugin.replies.Store("GetCapacity", `{"availableCapacity": 0}`)
	succeeds(t, "plugin refresh store")
	shows(t, "plugin pools", `store +- +tier=fast +0 B +0 B`)
	dev.signal(syscall.SIGTERM)
	dev.args = append(dev.args, "-csi-no-capacity", "store")
	dev.start()
	dev.waitForLog("msg=ready")
	waitFor(t, "the pools to go", func() bool { return len(pools()) == 0 })
	succeeds(t, create("c"))
}
