package specfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
	"github.com/berth/berth/volume/specfile"
)

func read(t *testing.T, text string) specfile.File {
	t.Helper()
	file, err := specfile.Read("f", strings.NewReader(text))
	must.NoError(t, err)
	return file
}

func readFor(t *testing.T, origin volume.Origin, text string) specfile.File {
	t.Helper()
	file, err := read(t, text).For(origin)
	must.NoError(t, err)
	return file
}

// warnedOf returns the line and key of each warning.
func warnedOf(file specfile.File) (places []string) {
	for _, warning := range file.Warnings {
		places = append(places, fmt.Sprint(warning.Line, " ", warning.Key))
	}
	return places
}

func TestCreatingIgnoresWhatIsForRegistering(t *testing.T) {
	const text = csi + "context { share = \"/a\" }\nattachment_mode = \"block-device\"\nexternal_id = \"lun-4\""
	file := read(t, text)
	created, err := file.For(volume.Created)
	must.NoError(t, err)
	must.Equal(t, parse(t, csi), created.Spec)
	must.Eq(t, []string{"3 context", "4 attachment_mode", "5 external_id"}, warnedOf(created))
	must.StrContains(t, created.Warnings[2].String(), "register the file instead")

	registered, err := file.For(volume.Registered)
	must.NoError(t, err)
	must.Eq(t, "lun-4", registered.Spec.ExternalID)
	must.Eq(t, map[string]string{"share": "/a"}, registered.Spec.Context)
	must.Eq(t, []string{"4 attachment_mode"}, warnedOf(registered))
}

func TestOnlyACreatedHostVolumeDefaultsToMkdir(t *testing.T) {
	must.Eq(t, hostplugin.Mkdir, readFor(t, volume.Created, host).Spec.Plugin)
	must.Eq(t, "lvm", readFor(t, volume.Created, host+`plugin_id = "lvm"`).Spec.Plugin)
	must.Eq(t, "", readFor(t, volume.Registered, host+`host_path = "/srv/v"`).Spec.Plugin)
}

func TestAFileThatDoesNotSuitItsUseGivesTheLine(t *testing.T) {
	_, err := read(t, host+`host_path = "/srv/v"`).For(volume.Created)
	must.EqError(t, err, "f:3: host_path: is only for registering a volume that exists")
	_, err = read(t, csi+`clone_id = "a"`).For(volume.Registered)
	must.EqError(t, err, "f:1: external_id: is required\nf:3: clone_id: is only for creating a volume")
}

func TestKeysMatchInAnyCaseButThoseOfAMapAreKept(t *testing.T) {
	spec := parse(t, `TYPE = "host", Name = "v", Capability { Access_Mode = "single-node-single-writer" }
		Constraint { Attribute = "${meta.Tier}", RegExp = "a" }
		Parameters { Mode = 1, mode = 2 }`)
	must.Equal(t, volume.Spec{
		Kind: volume.Host, Name: "v", Capabilities: []volume.Capability{{Access: volume.SingleNodeSingleWriter}},
		Constraints: []volume.Constraint{{Attribute: "${meta.Tier}", Operator: volume.OpRegexp, Value: "a"}},
		Parameters:  map[string]string{"Mode": "1", "mode": "2"},
	}, spec)
}

func TestAnEmptyTopologyIsNoLimit(t *testing.T) {
	const zone = `topology { segments { zone = "a" } }`
	file := read(t, csi+"topology_request { required { topology {} }, preferred { topology { segments {} } } }")
	must.Equal(t, parse(t, csi), file.Spec)
	must.SliceEmpty(t, file.Warnings)

	file = read(t, csi+"topology_request { required { "+zone+"\ntopology {} }, preferred { topology {}, "+zone+" } }")
	must.SliceEmpty(t, file.Spec.Topology)
	must.Eq(t, volume.Topology{{"zone": "a"}}, file.Spec.Preferred)
	must.Eq(t, []string{"4 topology_request.required.topology"}, warnedOf(file))
}
