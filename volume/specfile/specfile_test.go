package specfile_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

var archive = volume.Spec{
	Kind: volume.CSI, ID: "archive[2]", Namespace: "media", Name: "archivé", Plugin: "san",
	ExternalID: "lun-17", SnapshotID: "nightly", MinBytes: 3 << 30, MaxBytes: 5e9,
	Capabilities: []volume.Capability{
		{Access: volume.MultiNodeReaderOnly, Attachment: volume.BlockDevice}, {Access: volume.SingleNodeWriter},
	},
	FSType: "btrfs", MountFlags: volume.NewMountFlags("ro", "pass=hunter2"),
	Topology:   volume.Topology{{"san.test/hall": "east", "rack": "4"}, {"san.test/hall": "west"}},
	Preferred:  volume.Topology{{"san.test/hall": "west"}},
	Secrets:    volume.NewSecrets(map[string]string{"password": "hunter2"}),
	Context:    map[string]string{"portal": "https://san.test/#a,]"},
	Parameters: map[string]string{"copies": "2", "thin": "false"},
	Labels:     map[string]string{"Team": "film"}, MutableParameters: map[string]string{"iops": "500"},
}

var samples = map[string]volume.Spec{
	"archive.hcl":  archive,
	"archive.json": archive,
	"cache.hcl": {
		Kind: volume.Host, Name: "cache", Node: "n7", Pool: "edge", Path: "/srv/cache", Bytes: 2e12,
		Constraints: []volume.Constraint{
			{Attribute: "${meta.disks}", Operator: volume.OpGreaterOrEqual, Value: "2"},
			{Attribute: "${node.class}", Operator: volume.OpRegexp, Value: `^ssd-\d+$`},
			{Attribute: "${attr.kernel.version}", Operator: volume.OpVersion, Value: "~> 6.1"},
			{Attribute: "${meta.agent}", Operator: volume.OpSemver, Value: ">= 1.0.0-rc.1"},
			{Attribute: "${meta.tags}", Operator: volume.OpSetContains, Value: "a,b"},
		},
		Parameters: map[string]string{"mode": "0640", "release": "1.10", "banner": "two\nlines\n"},
	},
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func parse(t *testing.T, text string) volume.Spec {
	t.Helper()
	spec, err := specfile.Parse("f", []byte(text))
	must.NoError(t, err)
	return spec
}

const host = "type = \"host\"\nname = \"v\"\n"

// savedForms returns a file in the forms that editors and people give it, by name.
func savedForms(t *testing.T, text string) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must.NoError(t, err)
	return map[string]string{
		"plain":            text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"byte order mark":  "\uFEFF" + text,
		"UTF-16":           utf16,
		"no final newline": strings.TrimSpace(text),
		"comments":         "\n# a \"\n// b {\n/* c\n*/" + strings.Replace(text, "\n", " // d\n", 2) + "# e",
		"trailing commas":  strings.NewReplacer(`hunter2"]`, `hunter2",]`, "null}", "null, /* f */ }").Replace(text),
		"capitals":         strings.NewReplacer("GiB", "GIB", `"csi"`, `"CSI"`, `"host"`, `" Host"`).Replace(text),
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, want := range samples {
		for form, saved := range savedForms(t, sample(t, name)) {
			t.Run(name+"/"+form, func(t *testing.T) { must.Equal(t, want, parse(t, saved)) })
		}
	}
}

func TestNoDefaultIsFilledIn(t *testing.T) {
	spec := parse(t, host)
	must.Eq(t, "", spec.Namespace)
	must.Eq(t, "", spec.ID)
	must.Eq(t, "default", parse(t, host+`namespace = "default"`).Namespace)
}

func TestOtherSpellings(t *testing.T) {
	spec := parse(t, `"type" = "csi", id = 7, id = 7, plugin_id = "p", clone_id = "c"
		capability = [{access_mode = "single-node-writer"}]
		mount_options { mount_flags = "ro" }
		topology_request required topology segments { zone = "a" }`)
	must.Equal(t, volume.Spec{
		Kind: volume.CSI, ID: "7", Plugin: "p", CloneID: "c", Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}},
		MountFlags: volume.NewMountFlags("ro"), Topology: volume.Topology{{"zone": "a"}},
	}, spec)
}

func TestSourcesThatTheStoreHolds(t *testing.T) {
	must.Eq(t, "monday", parse(t, csi+`from_snapshot = "monday"`).FromSnapshot)
	must.Eq(t, "old", parse(t, csi+`from_volume = "old"`).FromVolume)
	_, err := read(t, csi+"from_snapshot = 1\nfrom_volume = 2").For(volume.Created)
	must.EqError(t, err, "f:4: from_volume: cannot be set with another source")
}

func TestParseSize(t *testing.T) {
	bytes, err := specfile.ParseSize("1.5 KiB")
	must.NoError(t, err)
	must.EqOp(t, 1536, bytes)
	_, err = specfile.ParseSize("1,5KiB")
	must.ErrorIs(t, err, volume.Invalid)
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		`"10GiB"`: 10 << 30, `"10gib"`: 10 << 30, `"20G"`: 20e9, `"50mb"`: 50e6, `" 1.5 KiB "`: 1536, `"1,024 MB"`: 1024e6,
		`"4096"`: 4096, `4096`: 4096, `1e9`: 1e9, `2.5e3`: 2500, `0x400`: 1024, `""`: 0, `9223372036854775807`: 1<<63 - 1,
	} {
		must.Eq(t, want, parse(t, host+"capacity_min = "+text).MinBytes, must.Sprint(text))
	}
	for _, text := range []string{`"ten"`, `"1,5GiB"`, `"0,500GB"`, `"1.000,5GB"`, `"8EiB"`, `"-1"`, `-1`, `1.5`, `true`, `9223372036854775808`, `1e300`} {
		_, err := specfile.Parse("f", []byte(host+"capacity_min = "+text))
		must.ErrorContains(t, err, "f:3: capacity_min: ", must.Sprint(text))
	}
}

func TestReadFile(t *testing.T) {
	spec, err := specfile.ReadFile(filepath.Join("testdata", "archive.json"))
	must.NoError(t, err)
	must.Equal(t, archive, spec)

	path := filepath.Join(t.TempDir(), "v.hcl")
	_, err = specfile.ReadFile(path)
	must.ErrorIs(t, err, fs.ErrNotExist)
	_, err = specfile.ReadFile(t.TempDir())
	must.Error(t, err)

	largest := host + strings.Repeat(" ", specfile.MaxSize-len(host))
	must.NoError(t, os.WriteFile(path, []byte(largest), 0o600))
	_, err = specfile.ReadFile(path)
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(path, []byte(largest+" "), 0o600))
	_, err = specfile.ReadFile(path)
	must.EqError(t, err, path+": the file is larger than 1 MiB")
}

func TestStarters(t *testing.T) {
	oneSource := strings.NewReplacer("# clone_id", "## clone_id", "# from_volume", "## from_volume", "# snapshot_id", "## snapshot_id")
	example := regexp.MustCompile(`(?m)^# ( *(\w+ += |\w+ \{|\}))`)
	for _, kind := range []volume.Kind{volume.Host, volume.CSI} {
		data, err := specfile.Starter(kind)
		must.NoError(t, err)
		spec := parse(t, string(data))
		must.Eq(t, kind, spec.Kind)
		spec.ID = "data"
		must.NoError(t, spec.ValidateFor(volume.Created))

		// What is commented out works too.
		full := parse(t, example.ReplaceAllString(oneSource.Replace(string(data)), "$1"))
		must.MapNotEmpty(t, full.Parameters)
		must.NotEq(t, "", full.Path+full.ExternalID)
	}
	_, err := specfile.Starter(0)
	must.ErrorIs(t, err, volume.Invalid)
}

func BenchmarkParse(b *testing.B) {
	largest := func(head, repeat, tail string) string {
		return head + strings.Repeat(repeat, (specfile.MaxSize-len(head)-len(tail))/len(repeat)) + tail
	}
	for _, input := range [][2]string{
		{"hcl", sample(b, "archive.hcl")},
		{"json", sample(b, "archive.json")},
		{"nested-hcl", largest("a = ", "[", "")},
		{"nested-json", largest(`{"a":`, "[", "")},
		{"many-keys", largest("", "a=1\n", "")},
		{"many-labels", largest("", "a ", "{}")},
		{"many-heredocs", largest("", "a=<<A\nA\n", "")},
		{"many-blocks", largest("", "parameters{a=1}", "")},
		{"many-strings", largest(`{"a":[`, `"",`, "]}")},
		{"open-comments", largest("{", `/* ""`, "")},
	} {
		b.Run(input[0], func(b *testing.B) {
			for data := []byte(input[1]); b.Loop(); {
				_, _ = specfile.Parse("f", data)
			}
		})
	}
}

func ExampleParse() {
	spec, err := specfile.Parse("scratch.hcl", []byte(`
type         = "host"
name         = "scratch"
plugin_id    = "mkdir"
capacity_min = "2GiB"
`))
	fmt.Println(spec.Kind, spec.Name, spec.MinBytes, err)

	_, err = specfile.Parse("scratch.json", []byte(`{
  "type": "host",
  "name": "scratch",
  "capability": {"access_mode": "multi-node-multi-writer"}
}`))
	fmt.Println(err)
	// Output:
	// host scratch 2147483648 <nil>
	// scratch.json:4: capability.access_mode: is a multi-node mode, which a host volume cannot have
}
