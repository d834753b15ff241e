package statestore_test

import (
	"bytes"
	"context"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden files of format 2 that are missing")

// golden returns a file under testdata. Such a file never changes: users have stored its like.
func golden(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must.NoError(t, err)
	return data
}

// goldenLines returns the values in a golden file that has one to a line, in hexadecimal.
func goldenLines(t testing.TB, name string) (values [][]byte) {
	for _, line := range strings.Fields(string(golden(t, name))) {
		value, err := hex.DecodeString(line)
		must.NoError(t, err)
		values = append(values, value)
	}
	return values
}

func marshal(t testing.TB, value encoding.BinaryMarshaler) []byte {
	data, err := value.MarshalBinary()
	must.NoError(t, err)
	return data
}

// addGoldenFiles tells a story to a new store, and adds its entries, rows and snapshot under names with a prefix.
func addGoldenFiles(t *testing.T, files map[string][]byte, prefix string, story func(fixture.Store)) *statestore.View {
	s := fixture.NewStore(t)
	s.Store = open(t, statestore.Config{Log: statestore.LogFunc(func(_ context.Context, appended []statestore.Entry) error {
		for _, entry := range appended {
			files[prefix+"entries"] = fmt.Appendf(files[prefix+"entries"], "%x\n", marshal(t, entry))
		}
		return nil
	})})
	story(s)
	for row := range s.View().Rows() {
		files[prefix+"rows"] = fmt.Appendf(files[prefix+"rows"], "%x\n", marshal(t, row))
	}
	files[prefix+"snapshot"] = s.Snapshot()
	return s.View()
}

func TestWriteMissingGoldenFiles(t *testing.T) {
	if !*writeGolden {
		t.Skip("needs -write-golden")
	}
	files := map[string][]byte{
		"literal-commands": encodeCommands(t, literalCommands()...), "life-commands": encodeCommands(t, lifeCommands()...),
	}
	addGoldenFiles(t, files, "", addEveryRow)
	files["life-snapshot.txt"] = describeLife(t, addGoldenFiles(t, files, "life-", addLifeRows))
	for _, steps := range []map[string]claims.Step{literalSteps(), lifeSteps()} {
		for name, step := range steps {
			files[name] = statestore.EncodeStep(step)
		}
	}
	for name, data := range files {
		path := filepath.Join("testdata", "v2", name)
		if _, err := os.Stat(path); err != nil {
			must.NoError(t, os.WriteFile(path, data, 0o644))
		}
	}
}

func TestFormat1CommandsDecodeWithTheirMarkerLast(t *testing.T) {
	want := literalCommands()
	for i, command := range want {
		switch c := command.(type) { // format 1 always did what these now have to ask for
		case statestore.UpdateVolume:
			c.ClearSecrets, c.ClearMountFlags, c.ClearContext = true, true, true
			want[i] = c
		case statestore.DeregisterVolume:
			c.Abandon = true
			want[i] = c
		case statestore.Place:
			writeOutTemplateID(c.Alloc)
		case statestore.Import:
			writeOutTemplateID(c.Alloc)
		}
	}
	identical(t, append(want, statestore.Format1{}), decodeCommands(t, golden(t, "v1/literal-commands")))

	const types, valuesOfEach = 24, 3
	decoded := decodeCommands(t, golden(t, "v1/commands"))
	must.Len(t, types*valuesOfEach+1, decoded)
	identical(t, decoded, decodeCommands(t, encodeCommands(t, decoded...)))
}

func TestFormat2Commands(t *testing.T) {
	stored := golden(t, "v2/literal-commands")
	identical(t, literalCommands(), decodeCommands(t, stored))
	must.Eq(t, stored, encodeCommands(t, literalCommands()...))
}

func TestStepsOfEitherFormat(t *testing.T) {
	for name, step := range literalSteps() {
		identical(t, step, decodeStep(t, golden(t, "v1/"+name)))
		identical(t, step, decodeStep(t, golden(t, "v2/"+name)))
		must.Eq(t, golden(t, "v2/"+name), statestore.EncodeStep(step))
	}
	for _, name := range []string{"v1/step-a", "v1/step-b"} {
		step := decodeStep(t, golden(t, name))
		identical(t, step, decodeStep(t, statestore.EncodeStep(step)))
	}
}

// addEveryRow gives an empty store each kind of row, with claims in every phase. The golden
// snapshots, rows and entries come from it.
func addEveryRow(s fixture.Store) {
	node := fixture.Node("n1", "a")
	node.BootID, node.Attributes = "boot", map[string]string{"kernel": "linux"}
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: "i-1", AttachLimit: 9, Stages: true}
	node.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Creates: true, Attaches: true}
	s.Do(statestore.PutNode{Node: node})
	s.Do(statestore.PutNode{Node: fixture.Node("n2", "b")})
	s.CreateHost(fixture.Host("data", "n1", 10))
	s.Report("n2", "data", false)
	sticky, secret := fixture.UseHost("data"), fixture.CSI("db", volume.SingleNodeWriter)
	sticky.Sticky, secret.Secrets = true, volume.NewSecrets(map[string]string{"key": "value"})
	s.Do(statestore.RegisterVolume{Spec: secret}, write("a", "n1"), statestore.Mount{Alloc: "a"})
	s.Complete("attach db on n1", claims.Outcome{PublishContext: map[string]string{"device": "/dev/xvdb"}})
	s.Complete("stage db on n1", claims.Outcome{Path: "/staging"})
	s.Complete("publish db on n1 for a", claims.Outcome{Path: "/target"})
	s.Do(statestore.Release{Alloc: "a"}, write("b", "n2"))
	s.Fail("unpublish db on n1 for a", "busy", false)
	s.Do(statestore.Place{Alloc: fixture.Alloc("c", sticky), Node: "n1"}, statestore.Place{Alloc: fixture.Alloc("d", sticky), Node: "n2"},
		statestore.Stop{Alloc: "d"}, statestore.FenceNode{Node: "n3"}, statestore.CreateVolume{Spec: fixture.Host("logs", "n2", 0)})
}

// describe spells out what a view holds, as a host would read it.
func describe(t testing.TB, view *statestore.View) []byte {
	described := map[string]any{
		"index": view.Index(), "nodes": slices.Collect(view.Nodes()), "allocs": slices.Collect(view.Allocs()),
		"volumes": slices.Collect(view.Volumes(statestore.Filter{AllNamespaces: true})),
		"pins":    slices.Collect(view.Pins()), "steps": slices.Collect(view.Steps()),
	}
	for alloc := range view.Allocs() {
		described["claims of "+string(alloc.ID)] = view.ClaimsOfAlloc(alloc.ID)
	}
	text, err := json.MarshalIndent(described, "", " ")
	must.NoError(t, err)
	return text
}

// restoreGolden returns a store that has restored a golden snapshot.
func restoreGolden(t testing.TB, name string) fixture.Store {
	s := fixture.NewStore(t)
	must.NoError(t, s.Restore(bytes.NewReader(golden(t, name))))
	return s
}

// One story was told to a store in each format, so the two answer alike.
func TestSnapshotsOfEitherFormat(t *testing.T) {
	for _, name := range []string{"v1/snapshot", "v2/snapshot"} {
		restored := restoreGolden(t, name)
		must.EqOp(t, string(golden(t, "v1/snapshot.json")), string(describe(t, restored.View())))
		must.EqOp(t, "value", restored.Volume("db").Spec.Secrets.Reveal()["key"])
	}
	must.Eq(t, golden(t, "v2/snapshot"), restoreGolden(t, "v2/snapshot").Snapshot())
}

// stories are how the paths of each story's golden files begin.
var stories = []string{"v2/", "v2/life-"}

func TestFormat2Rows(t *testing.T) {
	for _, story := range stories {
		var rows []statestore.Row
		for _, stored := range goldenLines(t, story+"rows") {
			row, err := statestore.DecodeRow(stored)
			must.NoError(t, err)
			must.Eq(t, stored, marshal(t, row))
			rows = append(rows, row)
		}
		opened := fixture.NewStore(t)
		opened.Store = open(t, statestore.Config{Rows: yieldRows(rows)})
		must.Eq(t, golden(t, story+"snapshot"), opened.Snapshot())
	}
}

func TestFormat2Entries(t *testing.T) {
	for _, story := range stories {
		follower := fixture.NewStore(t)
		for _, stored := range goldenLines(t, story+"entries") {
			entry, err := statestore.DecodeEntry(stored)
			must.NoError(t, err)
			must.Eq(t, stored, marshal(t, entry))
			before := follower.View()
			result, err := follower.Follower().Apply(entry)
			must.NoError(t, err)
			must.False(t, result.Skipped)
			must.NoError(t, transition.Audit((*state.State)(follower.View())))
			must.Eq(t, encodedRows(t, follower.View()), rowsAfter(t, before, statestore.Diff(before, follower.View())))
		}
		must.Eq(t, golden(t, story+"snapshot"), follower.Snapshot())
	}
}

func encodedRows(t *testing.T, view *statestore.View) map[string][]byte {
	rows := map[string][]byte{}
	for row := range view.Rows() {
		rows[row.Key()] = marshal(t, row)
	}
	return rows
}

// rowsAfter returns a view's rows, encoded, with some differences applied.
func rowsAfter(t *testing.T, view *statestore.View, differences []statestore.Difference) map[string][]byte {
	rows := encodedRows(t, view)
	for _, d := range differences {
		delete(rows, d.Key)
		if !d.Change().Delete {
			rows[d.Key] = marshal(t, d.After)
		}
	}
	return rows
}

// writeOutTemplateID gives the literal alloc's one host template with no ID that which it had in format 1.
func writeOutTemplateID(alloc claims.Alloc) {
	for _, request := range alloc.Requests {
		if request.Name == "r3" {
			request.Template.ID = string(alloc.ID) + "-r3"
		}
	}
}
