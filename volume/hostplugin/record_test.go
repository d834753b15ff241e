//go:build unix

package hostplugin

import (
	"os"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

// everyField is what testdata/record-v1.json holds. That file never changes.
var everyField = record{
	ID: "Vol-1", Namespace: "prod", Name: "db <é>", Incarnation: 7, Serial: 9, Phase: deleted,
	Plugin: "lvm", Parameters: map[string]string{"a": "1\n", "b": ""}, Capacity: capacity{10, 20}, Growth: capacity{30, 0},
	VolumesDir: "/srv/volumes", Path: "/mnt/db", Adopted: true, Reclaimed: true, DeletedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
}

func golden(t *testing.T) []byte {
	data, err := os.ReadFile("testdata/record-v1.json")
	must.NoError(t, err)
	return data
}

func TestRecordVersion1(t *testing.T) {
	decoded, err := decodeRecord(golden(t))
	must.NoError(t, err)
	must.Eq(t, everyField, decoded)
}

func TestNoFlippedBitChangesARecord(t *testing.T) {
	data := golden(t)
	for bit := range 8 * len(data) {
		data[bit/8] ^= 1 << (bit % 8)
		if decoded, err := decodeRecord(data); err == nil {
			must.Eq(t, everyField, decoded) // only white space or the case of an outer key changed
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
}

func TestRecordWithBadFieldsIsCorrupt(t *testing.T) {
	data, err := encodeRecord(record{ID: "../up", Phase: "other", Path: "here"})
	must.NoError(t, err)
	_, err = decodeRecord(data)
	for _, problem := range []string{"id must be", "name is required", "phase is unknown", "volumes_dir is required", "path is not absolute"} {
		must.ErrorContains(t, err, problem)
	}
}
