package specfile_test

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

func TestASnapshotToRegister(t *testing.T) {
	spec, err := specfile.ReadSnapshot("f", strings.NewReader(`id = "monday", namespace = "media", plugin_id = "san"
		external_id = "snap-4", source = "archive", capacity = "3GiB"
		labels { keep = "year" }
		secrets { password = "hunter2" }
		topology { segments { zone = "a" } }`))
	must.NoError(t, err)
	must.Eq(t, volume.SnapshotSpec{
		ID: "monday", Namespace: "media", Plugin: "san", ExternalID: "snap-4", Source: "archive", Bytes: 3 << 30,
		Labels: map[string]string{"keep": "year"}, Secrets: volume.NewSecrets(map[string]string{"password": "hunter2"}),
		Topology: volume.Topology{{"zone": "a"}},
	}, spec)

	_, err = specfile.ReadSnapshot("f", strings.NewReader("id = \"s\", plugin_id = \"p\"\ncapacity = -1"))
	must.ErrorContains(t, err, "f:1: external_id: is required\nf:2: capacity: ")
}
