package volume_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
)

func TestSecretsNeverPrint(t *testing.T) {
	spec := volume.Spec{Secrets: volume.NewSecrets(map[string]string{"key": "hunter2"}), MountFlags: volume.NewMountFlags("password=hunter2")}
	var out strings.Builder
	for _, value := range []any{spec, &spec, spec.Secrets, &spec.MountFlags, struct{ hidden volume.Spec }{spec}} {
		for _, verb := range strings.Fields("%v %+v %#v %s %q %d %p %w") {
			fmt.Fprintf(&out, verb, value)
		}
		must.NoError(t, json.NewEncoder(&out).Encode(value))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	}
	must.StrContains(t, out.String(), "[redacted]")
	must.StrNotContains(t, out.String(), "hunter2")
}

func TestSecretsAreCopiedInAndOut(t *testing.T) {
	values, list := map[string]string{"key": "a"}, []string{"a"}
	secrets, flags := volume.NewSecrets(values), volume.NewMountFlags(list...)
	values["key"], list[0] = "b", "b"
	secrets.Reveal()["key"], flags.Reveal()[0] = "c", "c"
	must.Eq(t, map[string]string{"key": "a"}, secrets.Reveal())
	must.Eq(t, []string{"a"}, flags.Reveal())
}

func TestJSONReadsSecretsButCannotEraseThem(t *testing.T) {
	var spec volume.Spec
	must.NoError(t, json.Unmarshal([]byte(`{"Secrets": {"key": "a"}, "MountFlags": ["ro"]}`), &spec))
	must.Eq(t, map[string]string{"key": "a"}, spec.Secrets.Reveal())
	must.Eq(t, []string{"ro"}, spec.MountFlags.Reveal())
	redacted, err := json.Marshal(spec)
	must.NoError(t, err)
	must.ErrorContains(t, json.Unmarshal(redacted, &spec), "redacted ones cannot be read back")
	bare, err := json.Marshal(spec.WithoutSecrets())
	must.NoError(t, err)
	must.NoError(t, json.Unmarshal(bare, &spec))
}
