//go:build unix

package hostchaos

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
)

// script is a plugin as its users write them: it makes whatever is missing, and removes without looking.
type script struct {
	id             volume.PluginID
	makes, removes string // shell words for a directory
}

var scripts = []script{
	{"by-id", "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID", "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"},
	{"by-name", "$DHV_VOLUMES_DIR/$DHV_NAMESPACE.$DHV_VOLUME_NAME", "$DHV_CREATED_PATH"},
}

// A file with one of these names in a machine's directory makes the script stop before or after its work.
// It leaves a copy of the state directory, as a kill of the agent at that moment would have left it.
const (
	trapBefore = "trap-before"
	trapAfter  = "trap-after"
	stateAtCut = "state-at-cut"
)

const scriptText = `#!/bin/sh
[ "$1" = fingerprint ] && { echo '{"version": "1.0.0"}'; exit; }
machine="${DHV_VOLUMES_DIR%%/*}"
spring() {
	[ -e "$machine/$1" ] || return 0
	rm "$machine/$1"
	cp -Rp "$machine/state" "$machine/` + stateAtCut + `"
	kill -9 $$
}
spring ` + trapBefore + `
case "$1" in
create) [ -d "%[1]s" ] || mkdir -p "%[1]s" || exit 1 ;;
delete) rm -rf "%[2]s" || exit 1 ;;
esac
spring ` + trapAfter + `
printf '{"path": "%%s", "bytes": %%d}' "%[1]s" "${DHV_CAPACITY_MIN_BYTES:-0}"
`

func (s script) install(t *testing.T, dir string) {
	must.NoError(t, os.Mkdir(dir, 0o755))
	text := fmt.Appendf(nil, scriptText, s.makes, s.removes)
	must.NoError(t, os.WriteFile(filepath.Join(dir, string(s.id)), text, 0o755))
}
