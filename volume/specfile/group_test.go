package specfile_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

var shopRequests = []volume.Request{
	{
		Name: "data", Kind: volume.CSI, Source: "orders", Access: volume.SingleNodeWriter, PerAlloc: true,
		Template: &volume.Template{
			Plugin: "san", MinBytes: 3 << 30, MaxBytes: 5e9, SnapshotID: "nightly",
			Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}, {Access: volume.MultiNodeReaderOnly, Attachment: volume.BlockDevice}},
			Parameters:   map[string]string{"Copies": "2"},
			Topology:     volume.Topology{{"zone": "a"}, {"zone": "b"}}, Preferred: volume.Topology{{"zone": "b"}},
			Labels: map[string]string{"app": "shop"}, MutableParameters: map[string]string{"iops": "500"}, Reclaim: true,
			FSType: "xfs", MountFlags: volume.NewMountFlags("pass=hunter2"), Secrets: volume.NewSecrets(map[string]string{"key": "hunter2"}),
		},
	},
	{
		Name: "cache", Kind: volume.Host, Source: "cache", Sticky: true,
		Template: &volume.Template{
			Plugin: "mkdir", Pool: "edge",
			Constraints: []volume.Constraint{{Attribute: "${meta.disks}", Operator: volume.OpGreater, Value: "1"}},
		},
	},
	{Name: "tmp", Kind: volume.CSI, Access: volume.SingleNodeWriter, Scratch: true, Template: &volume.Template{Plugin: "san", FromSnapshot: "seed"}},
	{Name: "logs", Kind: volume.Host, Source: "logs", Attachment: volume.BlockDevice, ReadOnly: true},
}

func readGroup(text string) (specfile.Group, error) {
	return specfile.ReadGroup("f", strings.NewReader(text))
}

func TestGroupsAsPeopleSaveThem(t *testing.T) {
	for _, name := range []string{"shop.json", "shop.hcl"} {
		for form, saved := range savedForms(t, sample(t, name)) {
			t.Run(name+"/"+form, func(t *testing.T) {
				group, err := readGroup(saved)
				must.NoError(t, err)
				must.Eq(t, []string{"retail", "shop", "db"}, []string{group.Namespace, group.Job, group.Group})
				must.EqOp(t, 3, group.Replicas)
				must.SliceEqual(t, shopRequests, group.Requests)
			})
		}
	}
}

const hostRequest = `"Name": "v", "Kind": "host", "Source": "s"`

// groupWith returns a group whose one request begins on line 2, and has more on line 3.
func groupWith(request, more string) string {
	return "{\"Job\": \"j\", \"Requests\": [\n{" + request + ",\n" + more + "}]}"
}

func TestAGroupHasAKeyForEveryField(t *testing.T) {
	for fields, unknown := range map[reflect.Type]string{
		reflect.TypeFor[volume.Request]():  `"x": 1`,
		reflect.TypeFor[volume.Template](): `"Template": {"x": 1}`,
	} {
		_, err := readGroup(groupWith(hostRequest, unknown))
		must.Error(t, err)
		_, offered, _ := strings.Cut(err.Error(), ": use ")
		for _, field := range reflect.VisibleFields(fields) {
			test.SliceContains(t, strings.Split(offered, ", "), field.Name)
			// A key that is not known to be the format's would be withheld, as a possible secret.
			_, err := readGroup(`{"Secrets": {}, "Requests": {"Template": {"Parameters": {"` + field.Name + `": []}}}}`)
			test.ErrorContains(t, err, "Parameters."+field.Name+": must be")
		}
	}
}

func TestAGroupsErrorsBlameWhatWasWritten(t *testing.T) {
	const csiRequest = `"Name": "v", "Kind": "csi", "Access": "single-node-writer"`
	long := `"PerAlloc": true, "Source": "` + strings.Repeat("s", check.MaxID) + `", "Template": {"Plugin": "p"}`
	for _, bad := range [][2]string{
		{"{}", "f:1: Job: is required\nf:1: Requests: is required"},
		{`{"Job": "j",` + "\n" + `"Replicas": 1.5}`, "f:2: Replicas: must be a whole number"},
		{`{"Job": "j", "Requests": {` + hostRequest + "},\n" + `"Replicas": -1}`, "f:2: Replicas: "},
		{`{"Job": "j"` + "\n" + `"Replicas": 1}`, "f:2: Job: is not valid JSON"},
		{groupWith(`"Name": "v"`, `"Source": "s"`), "f:2: Requests.Kind: is required"},
		{groupWith(`"Name": "v"`, `"Kind": "nfs"`), "f:3: Requests.Kind: "},
		{groupWith(`"Name": "v"`, `"Knd": "host"`), "f:3: Requests.Knd: is not a known key"},
		{groupWith(`"Name": "v"`, `"Source": "s", "Kind": "csi"`), "f:2: Requests.Access: is required for a CSI volume"},
		{groupWith(hostRequest, `"Access": "single-node-reader-only"`), "f:3: Requests.Access: is a reader-only mode"},
		{groupWith(hostRequest, `"Access": "multi-node-multi-writer", "Template": {"Plugin": "p"}`), "f:3: Requests.Access: is a multi-node mode"},
		{groupWith(hostRequest, `"Sticky": "yes"`), "f:3: Requests.Sticky: must be true or false"},
		{groupWith(hostRequest, `"Template": {}`), "f:3: Requests.Template.Plugin: is required"},
		{groupWith(hostRequest, `"Template": {"Plugin": "p", "MinBytes": "lots"}`), "f:3: Requests.Template.MinBytes: is not a size"},
		{groupWith(hostRequest, `"Template": {"Plugin": "p", "ID": "../v"}`), "f:3: Requests.Template.ID: must be letters"},
		{groupWith(csiRequest, `"Scratch": true, "Template": {"Plugin": "p", "ID": "\t"}`), "f:3: Requests.Template.ID: holds a control"},
		{groupWith(hostRequest, `"Template": {"Plugin": "p", "Reclaim": true}`), "f:3: Requests.Template.Reclaim: needs a sticky"},
		{groupWith(csiRequest, long), "f:3: Requests.Source: "},
		{groupWith(`"Name": "v", "Kind": "host"`, long), "f:3: Requests.Source: "},
		{groupWith(csiRequest, `"Template": {"MountFlags": "[redacted]"}`), "f:3: Requests.Template.MountFlags: was redacted"},
		{groupWith(csiRequest, `"Template": {"Secrets": "[redacted]"}`), "f:3: Requests.Template.Secrets: must be a block"},
		{groupWith(csiRequest, `"Template": {"MountFlags": {"hunter2": x}}`), "f:3: Requests.Template.MountFlags: is not valid JSON"},
		{groupWith(csiRequest, `"Template": {"Secrets": {}, "hunter2": 1}`), "f:3: Requests.Template: has a stray value"},
	} {
		_, err := readGroup(bad[0])
		must.ErrorIs(t, err, volume.Invalid, must.Sprint(bad[1]))
		test.StrHasPrefix(t, bad[1], err.Error())
		test.EqOp(t, strings.Count(bad[1], "\n"), strings.Count(err.Error(), "\n"), test.Sprint(err))
		test.StrNotContains(t, err.Error(), "hunter2")
	}
}

func TestALaterRefusalIsGivenItsLine(t *testing.T) {
	group, err := readGroup(groupWith(hostRequest, `"Sticky": true`))
	must.NoError(t, err)
	must.EqOp(t, 1, group.Replicas)
	must.EqError(t, group.Locate(volume.FieldErrors{{Path: "Requests[0].Sticky", Problem: "is not allowed here"}}.Err()),
		"f:3: Requests.Sticky: is not allowed here")
	for _, other := range []error{nil, volume.InUse, volume.FieldErrors{{Path: "Node", Problem: "is required"}}.Err()} {
		must.EqOp(t, other, group.Locate(other))
	}
}
