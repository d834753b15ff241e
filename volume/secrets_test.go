package volume_test

import (
	"bytes"
	"encoding/gob"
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
	must.False(t, spec.Secrets.Redacted() || spec.MountFlags.Redacted())
	must.NoError(t, json.Unmarshal(redacted, &spec))
	must.True(t, spec.Secrets.Redacted() && spec.MountFlags.Redacted())
	must.False(t, spec.Secrets.IsZero() || spec.MountFlags.IsZero())

	merged := spec.Secrets.Reveal()
	merged["other"] = "b"
	must.True(t, volume.NewSecrets(merged).Redacted())

	bare, err := json.Marshal(spec.WithoutSecrets())
	must.NoError(t, err)
	must.StrNotContains(t, string(bare), "redacted")
	must.EqError(t, json.Unmarshal([]byte(`{"Secrets": "hunter2"}`), &spec), "secrets must be an object of strings")
}

func TestGobCarriesEverythingButSecrets(t *testing.T) {
	sent := volume.Request{Name: "data", Kind: volume.CSI, Template: &volume.Template{Plugin: "ebs"}}
	var stream bytes.Buffer
	must.NoError(t, gob.NewEncoder(&stream).Encode(sent))
	var received volume.Request
	must.NoError(t, gob.NewDecoder(&stream).Decode(&received))
	must.Eq(t, sent, received)

	for _, spec := range []volume.Spec{
		{Secrets: volume.NewSecrets(map[string]string{"key": "hunter2"})},
		{MountFlags: volume.NewMountFlags("hunter2")},
	} {
		must.ErrorContains(t, gob.NewEncoder(&stream).Encode(spec), "statestore.EncodeValue")
		must.NoError(t, gob.NewEncoder(&stream).Encode(spec.WithoutSecrets()))
	}
	must.StrNotContains(t, stream.String(), "hunter2")
}
