package fingerprint_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/volume"
)

func TestEveryBadFieldOfANodeIsNamed(t *testing.T) {
	node := fingerprint.Node{
		Pool: "a\n", Meta: map[string]string{"": "x"},
		HostVolumes: map[string]fingerprint.HostVolume{"": {}, "data": {Path: "\x00"}},
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"lvm": {Bytes: -1}},
		CSINodes:    map[volume.PluginID]fingerprint.CSINode{"b": {AttachLimit: -1}, "a": {Topology: volume.Segments{"k": "1", "K": "2"}}},
	}
	must.Eq(t, []string{
		"ID", "Pool", "Meta", "HostVolumes", `HostVolumes["data"].Path`, `HostPlugins["lvm"].Bytes`, `CSINodes["a"].Topology`, `CSINodes["b"].AttachLimit`,
	}, fixture.BadFields(t, node.Validate()))
}

func TestReportsOfADownNodeCountButAreNotHealthy(t *testing.T) {
	node := fixture.Node("n1", "a")
	node.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Creates: true, Attaches: true, ExpandsOnline: true}
	var totals fingerprint.Totals
	totals.Count(&node, fingerprint.Draining, "ebs", 1)
	totals.Count(&node, fingerprint.Down, "ebs", 1)
	totals.Count(&node, fingerprint.Ready, "other", 1)
	must.EqOp(t, fingerprint.Totals{Nodes: 2, HealthyNodes: 1, Controllers: 2, HealthyControllers: 1, Creating: 2, Attaching: 2, ExpandingOnline: 2, NodesWithController: 2}, totals)
}

func TestStatusAsText(t *testing.T) {
	data, err := json.Marshal([]fingerprint.Status{fingerprint.Ready, fingerprint.Draining, fingerprint.Down})
	must.NoError(t, err)
	must.EqOp(t, `["ready","draining","down"]`, string(data))
}

func TestEqualSeesEveryField(t *testing.T) {
	report := fingerprint.CSINode{
		Healthy: true, ExternalNodeID: "i", AttachLimit: 1, Topology: volume.Segments{"k": "v"},
		Stages: true, Expands: true, SingleNodeMultiWriter: true, HasController: true,
	}
	whole := fixture.Node("n1", "a")
	whole.Name, whole.Pool, whole.Datacenter, whole.Class, whole.BootID, whole.Attributes = "n", "p", "d", "c", "b", whole.Meta
	whole.HostVolumes["data"], whole.CSIControllers["ebs"], whole.CSINodes["ebs"] = fingerprint.HostVolume{}, fingerprint.CSIController{}, report
	for i := range reflect.TypeOf(whole).NumField() {
		other := whole.Normalized()
		must.True(t, whole.Equal(&other))
		reflect.ValueOf(&other).Elem().Field(i).SetZero()
		must.False(t, whole.Equal(&other), must.Sprint(reflect.TypeOf(whole).Field(i).Name))
	}
	for i := range reflect.TypeOf(report).NumField() {
		other, changed := whole.Normalized(), report
		reflect.ValueOf(&changed).Elem().Field(i).SetZero()
		other.CSINodes["ebs"] = changed
		must.False(t, whole.Equal(&other), must.Sprint(reflect.TypeOf(report).Field(i).Name))
	}
}
