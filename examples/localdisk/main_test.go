package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

// runWith runs the example on a specification, and checks that it leaves nothing behind.
func runWith(t *testing.T, spec string) (string, error) {
	var args []string
	if spec != "" {
		args = []string{filepath.Join(t.TempDir(), "spec.hcl")}
		must.NoError(t, os.WriteFile(args[0], []byte(spec), 0o600))
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	var out strings.Builder
	err := run(args, &out)
	left, listErr := os.ReadDir(temp)
	must.NoError(t, listErr)
	must.SliceEmpty(t, left)
	return strings.ReplaceAll(out.String(), temp, "TEMP"), err
}

func TestWholeLife(t *testing.T) {
	for spec, created := range map[string]string{
		"":                              "created scratch on local\n",
		defaultSpec + `node_id = "far"`: "created scratch on far\n",
		defaultSpec + `
			id        = "mine"
			namespace = "builds"
			node_pool = "builders"
			constraint {
				attribute = "${attr.plugins.host_volume.mkdir.version}"
				version   = ">= 0.0.1"
			}
			capability {
				access_mode     = "single-node-multi-writer"
				attachment_mode = "file-system"
			}`: "created scratch on local\n",
		`type = "host", name = "plain"`: "created plain on local\n",
	} {
		out, err := runWith(t, spec)
		must.NoError(t, err)
		must.StrHasPrefix(t, created+"claimed it at TEMP", out)
		must.StrHasSuffix(t, "wrote hello\nrestarted the node, and read hello\ndeleted it, which leaves 0 volumes on disk\n", out)
	}
}

func TestRefusals(t *testing.T) {
	for spec, message := range map[string]string{
		defaultSpec + `host_path = "/no/such/path"`:                             "takes no host_path",
		defaultSpec + `id = "../up"`:                                            "no leading dot",
		defaultSpec + `colour = "red"`:                                          "colour",
		defaultSpec + `constraint { attribute = "${meta.rack}", value = "r1" }`: "constraint",
		strings.Replace(defaultSpec, "mkdir", "lvm", 1):                         "no outside plugin",
		strings.Replace(defaultSpec, "mode", "size", 1):                         `unknown parameter "size"`,
	} {
		_, err := runWith(t, spec)
		must.ErrorContains(t, err, message)
	}
}
