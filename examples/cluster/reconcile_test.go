//go:build unix

package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume/csiplugin"
)

func TestReconcileShowsDifferencesAndChangesNothing(t *testing.T) {
	plugin := serveCSI(t)
	dev := startDev(t, "-csi", "store="+plugin.socket)
	fails(t, "reconcile store", "unsupported")
	fails(t, "reconcile stor", "stor")

	plugin.offer("LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES", "PUBLISH_UNPUBLISH_VOLUME")
	create := func(id, disk string) {
		plugin.replies.Store("CreateVolume", fmt.Sprintf(`{"volume": {"volumeId": %q}}`, disk))
		write(t, "v.hcl", `type = "csi", plugin_id = "store"`, `id = "`+id+`"`, csiCapability)
		succeeds(t, "volume create v.hcl")
	}
	succeeds(t, "reconcile store", "No differences")
	create("db", "disk-7")
	create("lost", "disk-8")
	create("dropped", "disk-9")
	succeeds(t, "volume deregister dropped")
	var dropped csi.CreateVolumeRequest
	must.NoError(t, protojson.Unmarshal([]byte(plugin.lastRequest(t, "CreateVolume")), &dropped))
	waitFor(t, "a report that the plugin attaches", func() bool {
		return decoded[[]api.Node](t, "node status -json")[0].Fingerprint.CSIControllers["store"].Attaches
	})
	write(t, "g.json", csiWriterOf("db", "db"))
	succeeds(t, "run g.json")
	waitForMounts(t)
	plugin.replies.Store("ListVolumes", fmt.Sprintf(`{"entries": [
		{"volume": {"volumeId": "disk-7"}, "status": {"publishedNodeIds": ["i-2"]}},
		{"volume": {"volumeId": %q}}, {"volume": {"volumeId": "foreign"}}]}`, dropped.GetName()))

	before, err := api.Get[api.Status](t.Context(), dev.client(), "/v1/status")
	must.NoError(t, err)
	shows(t, "reconcile store",
		"leaked +"+regexp.QuoteMeta(dropped.GetName()),
		"unattributed +foreign",
		"gone +disk-8 +lost",
		"unknown-attachment +disk-7 +db .* i-2",
		"lost-attachment +disk-7 +db +dev .* i-1",
	)
	must.Len(t, 1, decoded[csiplugin.Differences](t, "reconcile store -json").Leaked)
	after, err := api.Get[api.Status](t.Context(), dev.client(), "/v1/status")
	must.NoError(t, err)
	must.Eq(t, before.Index, after.Index)
}
