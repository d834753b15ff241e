//go:build unix

package main

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
)

func TestFilesThatWereWrittenForNomad(t *testing.T) {
	plugin := serveCSI(t)
	plugin.offer("LIST_VOLUMES")
	startDev(t, "-csi", "store="+plugin.socket)
	const head = `type = "csi", plugin_id = "store", ` + csiCapability

	t.Run("a host volume needs no plugin, at first or again", func(t *testing.T) {
		write(t, "v.hcl", `Type = "host", ID = "notes", Name = "notes"`)
		succeeds(t, "volume create v.hcl", "create accepted", "is ready")
		succeeds(t, "volume create v.hcl", "update accepted")
		succeeds(t, "volume status notes", "mkdir")
	})
	t.Run("what is ignored is named, at first and again", func(t *testing.T) {
		write(t, "v.hcl", head, `id = "a"`, `external_id = "a"`, `context { server = "nfs" }`, `access_mode = "single-node-writer"`)
		for range 2 {
			succeeds(t, "volume create v.hcl", "v.hcl:3: external_id: is ignored", "v.hcl:4: context: is ignored", "v.hcl:5: access_mode: is ignored", "disk-7")
		}
		fails(t, "volume register v.hcl", "ExternalID never changes")
		succeeds(t, "volume delete a")
	})
	t.Run("an update of a registered volume ignores nothing", func(t *testing.T) {
		write(t, "v.hcl", head, `id = "b"`)
		fails(t, "volume register v.hcl", "v.hcl:1: external_id: is required")
		write(t, "v.hcl", head, `id = "b", external_id = "disk-7"`)
		succeeds(t, "volume register v.hcl")
		write(t, "v.hcl", head, `id = "b", external_id = "disk-7", context { server = "nfs" }`)
		must.StrNotContains(t, succeeds(t, "volume create v.hcl"), "ignored")
		must.Eq(t, "nfs", decoded[api.Volume](t, "volume status b -json").Spec.Context["server"])
		succeeds(t, "volume deregister b")
	})
	t.Run("a plugin that will not confirm is quoted", func(t *testing.T) {
		write(t, "v.hcl", head, `id = "vague", external_id = "vague"`)
		succeeds(t, "volume register v.hcl", "could confirm", "ask again on Monday")
		succeeds(t, "volume deregister vague")
	})
	t.Run("a name finds no disk, and says so", func(t *testing.T) {
		write(t, "v.hcl", head, `id = "c", name = "ledger"`)
		create := func(listed string) string {
			plugin.replies.Store("ListVolumes", `{"entries": [`+listed+`]}`)
			defer succeeds(t, "volume delete c")
			return succeeds(t, "volume create v.hcl")
		}
		must.StrNotContains(t, create(``), "only a label")
		contains(t, create(`{"volume": {"volumeId": "x"}}`), "only a label", `"reconcile" lists`)
		contains(t, create(`{"volume": {"volumeId": "x"}}, {"volume": {"volumeId": "pool/ledger"}}`), `the disk "pool/ledger"`)
		contains(t, create(`{"volume": {"volumeId": "y", "volumeContext": {"name": "ledger"}}}`), `the disk "y"`)
	})
	t.Run("a group is read as leniently", func(t *testing.T) {
		write(t, "g.json", "\uFEFF// a comment", `{"job": "j", "requests": [`,
			`{"name": "v", "kind": "Host", "source": "made", "template": {"plugin": "mkdir", "minBytes": "1 GiB"}},]}`)
		id := decoded[[]api.Claim](t, "run g.json -json")[0].Volume.Key.ID
		succeeds(t, "volume status "+id, "1.0 GiB")
		write(t, "g.json", `{"Job": "j", "Requests": {"Name": "v", "Kind": "host", "Source": "s"},`, `"Replicas": 1001}`)
		fails(t, "run g.json", "g.json:2: Replicas: is over 1000")
	})
}
