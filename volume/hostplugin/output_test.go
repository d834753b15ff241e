package hostplugin

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Whatever a plugin prints, the result is one that the store accepts and a record keeps, or a short,
// printable error.
func FuzzPluginOutput(f *testing.F) {
	for _, seed := range []string{
		"", "null", "[[[[", "\xff\x00", `{"version": "1.2.3-rc1+x"}`, `{"version": 1}`, `{"path": "/a", "bytes": 123}`,
		`{"path": "/\ud800\n", "bytes": 1e99}`, `{"error": "a\u001b[2J\u0085é"}`,
	} {
		f.Add([]byte(seed), []byte("warning\n"))
	}
	f.Fuzz(func(t *testing.T, stdout, stderr []byte) {
		printable := func(text string) {
			must.True(t, text != "" && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl))
			must.Less(t, 2*maxMessage, len(text))
		}
		out := output{stdout, stderr}
		printable(out.explain("exit status 1"))

		if version, err := out.version(); err != nil {
			printable(err.Error())
		} else {
			node := fingerprint.Node{ID: "n1", HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"p": {Version: version}}}
			must.NoError(t, node.Validate())
		}

		outcome, err := out.created()
		if err != nil {
			printable(err.Error())
			return
		}
		must.NoError(t, outcome.Validate())
		must.True(t, filepath.IsAbs(outcome.Path))
		data, err := encodeRecord(record{ID: "v", Name: "v", Phase: live, VolumesDir: outcome.Path, Path: outcome.Path})
		must.NoError(t, err)
		kept, err := decodeRecord(data)
		must.NoError(t, err)
		must.Eq(t, outcome.Path, kept.Path)
	})
}
