package specfile_test

import (
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

const csi = "type = \"csi\", id = \"v\", plugin_id = \"p\"\ncapability { access_mode = \"single-node-writer\" }\n"

// badFiles pairs a file with the start of its error.
var badFiles = [][2]string{
	{"", "f:1: type: is required"},
	{"\ntype = \"nfs\"", `f:2: type: "nfs" is not one of host, csi`},
	{`type = "host"`, "f:1: name: is required"},
	{`type = "csi"`, "f:1: id: is required\nf:1: plugin_id: is required\nf:1: capability: needs at least one entry"},
	{host + `id = "../v"`, "f:3: id: must be letters"},
	{host + `colour = "red"`, "f:3: colour: is not a known key: use type, id,"},
	{host + `"\x1b[2J" = 1`, `f:3: "\x1b[2J": is not a known key`},
	{host + "capability {\nmode = 1 }", "f:4: capability.mode: is not a known key: use access_mode, attachment_mode"},
	{host + "capability {}", "f:3: capability.access_mode: must be one of"},
	{host + "capability = 1", "f:3: capability: must be a block"},
	{host + strings.Repeat("capability {}\n", 4097), "f:3: capability: has 4097 entries"},
	{host + `name = "w"`, "f:3: name: has another value on line 2"},
	{host + "parameters { a = 1 }\nparameters { a = 2 }", "f:4: parameters.a: has another value on line 3"},
	{host + "parameters {\na { b = 1 } }", "f:4: parameters.a: must be a string"},
	{host + "capacity_min = 2\ncapacity_max = 1", "f:4: capacity_max: is below the minimum"},
	{host + `secrets { a = "hunter2" }`, "f:3: secrets: is only for CSI volumes"},
	{csi + `node_id = "n"`, "f:3: node_id: is only for host volumes"},
	{csi + "snapshot_id = 1\nclone_id = 2", "f:4: clone_id: cannot be set with a snapshot"},
	{host + `access_mode = "single-node-single-writer"`, "f:3: access_mode: belongs in a capability block"},
	{host + `NAME = "w"`, "f:3: name: has another value on line 2"},
	{csi + `mount_options { mount_flags = "[redacted]" }`, "f:3: mount_options.mount_flags: was redacted"},
	{csi + "SECRETS {\nhunter2 = }", "f:4: SECRETS: has no value"},
	{csi + "topology_request { preferred {\nsegments {} } }", "f:4: topology_request.preferred.segments: is not a known key"},
	{csi + "topology_request {\nneeded {} }", "f:4: topology_request.needed: is not a known key"},
	{csi + "mount_options {\nfs = 1 }", "f:4: mount_options: has a stray value or an unknown key: use fs_type, mount_flags (see line 4, column 1;"},
	{csi + "mount_options { mount_flags = [[]] }", "f:3: mount_options.mount_flags: must be a list of strings"},
	{csi + "mount_options { mount_flags = []\nmount_flags = [] }", "f:4: mount_options.mount_flags: is already set on line 3"},
	{csi + `mount_options { mount_flags = ["hunter2\x00"] }`, "f:3: mount_options.mount_flags: holds a NUL"},
	{host + "constraint { attribute = 1 }\nconstraint { attribute = 1\nregexp = \"(\" }", "f:5: constraint.regexp: is a bad pattern"},
	{host + "constraint { attribute = 1, value = 1\nsemver = 1 }", "f:4: constraint.semver: stands for an operator and a value"},
	{host + "constraint { attribute = 1\noperator = \"distinct_hosts\" }", "f:4: constraint.operator: "},

	// The HCL parser would drop these, or panic.
	{host + "node_id =\n\n", "f:3: node_id: has no value"},
	{host + "node_id =\nnode_pool = 1", "f:3: node_id: has no value"},
	{host + "parameters { a = } }", "f:3: parameters.a: has no value"},
	{host + "parameters { a }", "f:3: parameters: is not valid HCL"},
	{host + `node_id = "\777"`, "f:3: node_id: is not valid HCL: malformed string"},
	{host + "\x00node_id = 1", "f:3: "},

	{host + "capacity_min = 10GiB", "f:3: capacity_min: has a value that needs double quotes"},
	{host + "capacity_min = 1EB", "f:3: capacity_min: has a value that needs double quotes"},
	{host + "node_id = n1", "f:3: node_id: has a value that needs double quotes"},
	{host + "node_id = 'n1'", "f:3: node_id: is not valid HCL: unexpected character"},
	{host + "node_id: 1", "f:3: node_id: is not valid HCL: unexpected character"},
	{host + "node_id \"n1\"\nnode_pool = 1", "f:3: node_id: is not valid HCL"},
	{host + "parameters {\na = 1\n", "f:3: parameters: is never closed"},
	{host + "}", "f:3: has a } that closes nothing"},
	{host + "# caf\xe9", "f:3: the text is not UTF-8"},
	{strings.Repeat("a = <<A\nA\n", 5000), "f:8195: a: the file has more than 4096 heredocs"},
	{"a = " + strings.Repeat("[", 100_000), "f:1: a: is nested more than 32"},
	{strings.Repeat("a {", 100_000), "f:1: a: is nested more than 32"},

	{csi + "secrets {\na = hunter2 }", "f:4: secrets: has a value that needs double quotes"},
	{csi + "secrets {\na \"hunter2\" }", "f:4: secrets: is not valid HCL"},
	{csi + "secrets {\na = \"hunter2\n}", "f:4: secrets: is not valid HCL: literal not terminated"},
	{csi + "secrets {\nhunter2== }", "f:4: secrets: has no value"},
	{csi + `secrets "hunter2" {}`, "f:3: secrets: must be a string"},
	{csi + `secrets "hunter2" { a = }`, "f:3: secrets: has no value"},
	{csi + "secets {\nhunter2 = }", "f:4: secets: has no value"},
	{csi + `secrets = "hunter2"`, "f:3: secrets: must be a block"},
	{csi + "mount_options { mount_flags = [\"a\"\n\"hunter2\"] }", "f:4: mount_options.mount_flags: is not valid HCL"},
	{csi + "secrets { a = 1 } \"hunter2\"\nparameters {}", "f:3: has a stray value or an unknown key: use type,"},
	{csi + "secrets { a = 1 }\ncapability { mode = 1 }", "f:4: capability: has a stray value or an unknown key: use access_mode, attachment_mode (see line 4, column 14;"},
	{csi + "secrets { a = 1 }\ncapacity_mni = 1", "f:4: capacity_mni: is not a known key"},
	{csi + "mount_options {\nFSType = 1 }", "f:4: mount_options.FSType: is not a known key"},
	{`{"secrets": {},` + "\n" + `"name": "é", "hunter2": 1}`, "f:2: has a stray value or an unknown key"},

	{"{\n\"type\": \"host\",\n\"capability\": [{},\n{\"mode\": 1}]}", "f:4: capability.mode: is not a known key"},
	{"/*\n*/ {\"type\": \"host\",\n\"name\": [1]}", "f:3: name: must be a string"},
	{"{\"secrets\": {\n\"a\":\nhunter2}}", "f:3: secrets: is not valid JSON"},
	{"{\"type\": \"host\"\n\"name\": 1}", "f:2: type: is not valid JSON"},
	{"{\"capability\": [\n{}", "f:2: capability: is not valid JSON: the file ends too soon"},
	{"{}\n\n{}", "f:3: there is more text"},
	{"{}\n/* open", "f:2: there is more text"},
	{`{"a":` + strings.Repeat("[", 100_000), "f:1: a: is nested more than 32"},
}

func TestErrorsNameFileLineAndKey(t *testing.T) {
	for _, bad := range badFiles {
		spec, err := specfile.Parse("f", []byte(bad[0]))
		must.ErrorIs(t, err, volume.Invalid, must.Sprint(bad[1]))
		test.StrHasPrefix(t, bad[1], err.Error())
		test.StrNotContains(t, err.Error(), "hunter2")
		test.Equal(t, volume.Spec{}, spec)
	}
}

func TestSeveralProblemsComeInOrder(t *testing.T) {
	_, err := specfile.Parse("f", []byte(host+"b = 1\ncapacity = \"x\"\n"+strings.Repeat("c = 1\n", 100)))
	var first *specfile.Error
	must.True(t, errors.As(err, &first))
	must.Eq(t, specfile.Error{File: "f", Line: 3, Key: "b", Problem: first.Problem}, *first)
	lines := strings.Split(err.Error(), "\n")
	must.Len(t, 10, lines)
	must.StrHasPrefix(t, "f:4: capacity: is not a size", lines[1])
}

func TestNoSlipOfOneCharacterShowsASecret(t *testing.T) {
	for _, name := range []string{"archive.hcl", "archive.json"} {
		text := sample(t, name)
		secrets := [2]int{strings.Index(text, "hunter2"), strings.LastIndex(text, "hunter2")}
		for n := range 2 * 70 {
			i := secrets[n%2] - 45 + n/2
			for _, slip := range []string{"", `"`, "{", "}", "=", ":", "\n", `\`} {
				for _, rest := range []string{text[i:], text[i+1:]} {
					if _, err := specfile.Parse("f", []byte(text[:i]+slip+rest)); err != nil {
						must.StrNotContains(t, err.Error(), "unter")
					}
				}
			}
		}
	}
}

func TestNoStrayValueShowsASecret(t *testing.T) {
	for _, before := range []string{`secrets = "admin"`, `secrets { a = "b" }`, `mount_options { mount_flags = ["a"]`, `mount_options { mount_flags = "a"`} {
		for _, stray := range []string{` "hunter2"`, `, "p=hunter2"`, "\n\"hunter2\"", "\nhunter2", " hunter2 x", " hunter2=1", " hunter2=="} {
			for _, after := range []string{"", "parameters { a = 1 }", "fs_type = cifs", `fs_type = "cifs"`, "a {", "a { b = }", "secrets { hunter2 = }"} {
				for _, end := range []string{"", "\n}"} {
					text := csi + before + stray + "\n" + after + end
					_, err := specfile.Parse("f", []byte(text))
					must.Error(t, err, must.Sprint(text))
					must.StrNotContains(t, err.Error(), "hunter2", must.Sprint(text))
				}
			}
		}
	}
}

func TestASecretInThePlaceOfAKeyIsGivenByPosition(t *testing.T) {
	for _, text := range []string{
		"mount_options {\n  hunter2 = 1 }",
		"mount_options {\n  hunter2 = x }",
		"mount_options {\n  hunter2\n}",
		"mount_options {\n  \"password=hunter2\" {} }",
		"mount_options {\n  hunter2 = [ }",
		"secrets {}\n  hunter2 = 1",
		"\n  hunter2 = 1\nsecrets {}",
		"secrets {\n  hunter2 = [] }",
		"{\"secrets\": {},\n  \"hunter2\": 1}",
		"{\"secrets\": {}\n, \"hunter2\": x}",
		"{\"Secrets\": {\n  \"hunter2\": x}}",
		"{\"mount_options\": {\n  \"hunter2\": true}}",
		"{\"secrets\": {}, \"parameters\": {\n  \"hunter2\": {}}}",
	} {
		_, err := specfile.Parse("f", []byte(text))
		must.Error(t, err, must.Sprint(text))
		test.StrNotContains(t, err.Error(), "hunter2")
		test.StrContains(t, err.Error(), "line 2, column 3", test.Sprint(text))
	}
}

func FuzzParse(f *testing.F) {
	for name := range samples {
		f.Add([]byte(sample(f, name)))
	}
	for _, bad := range badFiles {
		f.Add([]byte(bad[0][:min(len(bad[0]), 500)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := specfile.Parse("f", data)
		if err == nil {
			if spec.Kind == volume.Host && spec.ID == "" {
				spec.ID = "v"
			}
			must.NoError(t, spec.Validate())
			return
		}
		for _, one := range err.(interface{ Unwrap() []error }).Unwrap() {
			var problem *specfile.Error
			must.True(t, errors.As(one, &problem))
			if len(data) <= specfile.MaxSize {
				must.Between(t, 1, problem.Line, len(data)+1)
			}
			must.False(t, strings.ContainsFunc(one.Error(), unicode.IsControl), must.Sprintf("%q", one))
		}
	})
}
