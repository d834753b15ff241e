package volume_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/volume"
)

// everything sets each field of a spec, so it is valid for neither kind.
func everything(kind volume.Kind) volume.Spec {
	pairs := map[string]string{"k": "v"}
	return volume.Spec{
		Kind: kind, Namespace: "ns", ID: "id", Name: "name", Plugin: "p", MinBytes: 1, MaxBytes: 2, Parameters: pairs,
		Capabilities: []volume.Capability{{Access: volume.MultiNodeMultiWriter}},
		Node:         "n", Pool: "pool", Constraints: []volume.Constraint{{Attribute: "a"}}, Path: "/p", Bytes: 1,
		ExternalID: "e", Context: pairs, SnapshotID: "s", CloneID: "c", Topology: fixture.Zone("a"), Preferred: fixture.Zone("a"),
		FSType: "xfs", MountFlags: volume.NewMountFlags("ro"), Secrets: volume.NewSecrets(pairs),
		Labels: pairs, MutableParameters: pairs, FromSnapshot: "fs", FromVolume: "fv",
	}
}

func TestEqualSeesEveryField(t *testing.T) {
	whole := everything(volume.CSI)
	must.True(t, whole.Equal(whole.Clone()))
	for i := range reflect.TypeOf(whole).NumField() {
		other := whole
		reflect.ValueOf(&other).Elem().Field(i).SetZero()
		must.False(t, whole.Equal(other), must.Sprint(reflect.TypeOf(whole).Field(i).Name))
	}
}

func TestSpecValidation(t *testing.T) {
	host := func(id string) volume.Spec {
		return volume.Spec{Kind: volume.Host, ID: id, Name: "data", Plugin: "mkdir"}
	}
	csi := func(change func(*volume.Spec)) volume.Spec {
		spec := fixture.CSI("db[0]", volume.SingleNodeWriter)
		change(&spec)
		return spec
	}
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"host":                   {host("Data_1.x-y").ValidateFor(volume.Created), ""},
		"zero":                   {volume.Spec{}.Validate(), "Kind ID"},
		"dotted ID":              {host("..").Validate(), "ID"},
		"ID with a slash":        {host("a/b").Validate(), "ID"},
		"long host ID":           {host(strings.Repeat("a", 201)).Validate(), "ID"},
		"host to register":       {host("a").ValidateFor(volume.Registered), "Path"},
		"host with no plugin":    {volume.Spec{Kind: volume.Host, ID: "a", Name: "a"}.ValidateFor(volume.Created), "Plugin"},
		"host with CSI fields":   {everything(volume.Host).Validate(), "Capabilities[0].Access ExternalID Context SnapshotID CloneID FromSnapshot FromVolume Topology Preferred FSType MountFlags Secrets MutableParameters"},
		"CSI with host fields":   {everything(volume.CSI).Validate(), "CloneID Node Pool Constraints Path"},
		"bare CSI":               {volume.Spec{Kind: volume.CSI}.ValidateFor(volume.Registered), "ID Plugin Capabilities ExternalID"},
		"CSI to create":          {csi(func(s *volume.Spec) { s.Context = map[string]string{"k": "v"} }).ValidateFor(volume.Created), "ExternalID Context"},
		"registering a clone":    {csi(func(s *volume.Spec) { s.CloneID = "c" }).ValidateFor(volume.Registered), "CloneID"},
		"minimum alone":          {csi(func(s *volume.Spec) { s.MinBytes = 5 }).Validate(), ""},
		"maximum below minimum":  {csi(func(s *volume.Spec) { s.MinBytes, s.MaxBytes = 5, 4 }).Validate(), "MaxBytes"},
		"negative sizes":         {csi(func(s *volume.Spec) { s.MinBytes, s.MaxBytes = -1, -1 }).Validate(), "MinBytes MaxBytes"},
		"huge ID":                {csi(func(s *volume.Spec) { s.ID = strings.Repeat("a", 513) }).Validate(), "ID"},
		"control character":      {csi(func(s *volume.Spec) { s.ID, s.Namespace = "a\u0085", "a\x01" }).Validate(), "Namespace ID"},
		"not UTF-8":              {csi(func(s *volume.Spec) { s.ID, s.Name = "a\xff", "größe" }).Validate(), "ID"},
		"unknown modes":          {csi(func(s *volume.Spec) { s.Capabilities[0] = volume.Capability{Access: 99, Attachment: 9} }).Validate(), "Capabilities[0].Access Capabilities[0].Attachment"},
		"keys alike but in case": {csi(func(s *volume.Spec) { s.Topology = volume.Topology{{"Zone": "a", "zone": "b"}} }).Validate(), "Topology[0]"},
		"NUL in text": {csi(func(s *volume.Spec) {
			s.Parameters, s.MountFlags = map[string]string{"k": "\x00"}, volume.NewMountFlags("\x00")
		}).Validate(), "Parameters MountFlags[0]"},
		"long list": {csi(func(s *volume.Spec) { s.Topology = make(volume.Topology, 4097) }).Validate(), "Topology"},
	} {
		must.EqOp(t, c.want, strings.Join(fixture.BadFields(t, c.err), " "), must.Sprint(name))
	}
}

func TestTopologyReaches(t *testing.T) {
	node := volume.Segments{"Zone": "a", "rack": "1"}
	for _, c := range []struct {
		topology volume.Topology
		reaches  bool
	}{
		{nil, true},
		{volume.Topology{{"zone": "a"}}, true},
		{volume.Topology{{"zone": "A"}}, false},
		{volume.Topology{{"zone": "a", "rack": "2"}}, false},
		{volume.Topology{{"zone": "b"}, {"RACK": "1"}}, true},
		{volume.Topology{{"row": ""}}, false},
		{volume.Topology{{}}, true},
	} {
		must.EqOp(t, c.reaches, c.topology.Reaches(node), must.Sprint(c.topology))
	}
	must.EqOp(t, "Zone=a,rack=1 or anywhere", volume.Topology{node, {}}.String())
}
