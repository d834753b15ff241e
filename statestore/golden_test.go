package statestore_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden files that are missing")

// golden returns a file of format version 1. Such a file never changes: users have stored its like.
func golden(t testing.TB, name string, ifMissing []byte) []byte {
	path := filepath.Join("testdata", "v1", name)
	if _, err := os.Stat(path); err != nil && *writeGolden {
		must.NoError(t, os.WriteFile(path, ifMissing, 0o644))
	}
	data, err := os.ReadFile(path)
	must.NoError(t, err)
	return data
}

// fill gives every field beneath a value its own contents, so that a field which the encoding drops
// or swaps is noticed.
func fill(v reflect.Value, next *int) {
	*next++
	text := string(rune('a'+*next%26)) + string(rune('a'+*next/26%26))
	switch v.Interface().(type) {
	case volume.Secrets:
		v.Set(reflect.ValueOf(volume.NewSecrets(map[string]string{"secret": text})))
		return
	case volume.MountFlags:
		v.Set(reflect.ValueOf(volume.NewMountFlags(text)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 2 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, next)
			fill(value, next)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(*next%2 == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(*next))
	default:
		v.SetUint(uint64(*next % 250))
	}
}

// filled returns two filled values of the type of blank, so that each boolean is true in one.
func filled[T any](blank T) (values []T) {
	for start := range 2 {
		v := reflect.New(reflect.TypeOf(blank)).Elem()
		fill(v, &start)
		values = append(values, v.Interface().(T))
	}
	return values
}

func everyCommand() (commands []statestore.Command) {
	for _, blank := range []statestore.Command{
		statestore.PutNode{}, statestore.SetNodeStatus{}, statestore.RemoveNode{}, statestore.FenceNode{}, statestore.UnfenceNode{},
		statestore.CreateVolume{}, statestore.RegisterVolume{}, statestore.UpdateVolume{}, statestore.SetTopology{},
		statestore.MoveVolume{}, statestore.DeleteVolume{}, statestore.DeregisterVolume{},
		statestore.Place{}, statestore.Import{}, statestore.Mount{}, statestore.Stop{}, statestore.Release{}, statestore.Forget{},
		statestore.Pin{}, statestore.Unpin{}, statestore.UnpinJob{}, statestore.CompleteStep{}, statestore.FailStep{}, statestore.RetryStep{},
	} {
		commands = append(append(commands, blank), filled(blank)...)
	}
	return commands
}

func TestVersion1Commands(t *testing.T) {
	encoded, err := statestore.EncodeCommands(everyCommand()...)
	must.NoError(t, err)
	stored := golden(t, "commands", encoded)
	must.Eq(t, stored, encoded)
	decoded, err := statestore.DecodeCommands(stored)
	must.NoError(t, err)
	must.True(t, reflect.DeepEqual(everyCommand(), decoded))
}

func TestVersion1Steps(t *testing.T) {
	for i, step := range filled(claims.Step{}) {
		stored := golden(t, "step-"+string(rune('a'+i)), statestore.EncodeStep(step))
		must.Eq(t, stored, statestore.EncodeStep(step))
		decoded, err := statestore.DecodeStep(stored)
		must.NoError(t, err)
		must.True(t, reflect.DeepEqual(step, decoded))
	}
}

// withEveryRow returns a store that has each kind of row, with claims in every phase.
func withEveryRow(t testing.TB) fixture.Store {
	node := fixture.Node("n1", "a")
	node.BootID, node.Attributes = "boot", map[string]string{"kernel": "linux"}
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: "i-1", AttachLimit: 9, Stages: true}
	node.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Creates: true, Attaches: true}
	s := fixture.NewStore(t, node, fixture.Node("n2", "b"))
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
	return s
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

func TestVersion1Snapshot(t *testing.T) {
	made, restored := withEveryRow(t), fixture.NewStore(t)
	stored := golden(t, "snapshot", made.Snapshot())
	must.NoError(t, restored.Restore(bytes.NewReader(stored)))
	must.EqOp(t, string(golden(t, "snapshot.json", describe(t, made.View()))), string(describe(t, restored.View())))
	must.EqOp(t, "value", restored.Volume("db").Spec.Secrets.Reveal()["key"])
	must.Eq(t, stored, restored.Snapshot())
}
