package hostplugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// recordVersion is the version that is written. Version 1 has none of the fields from Mark on.
const recordVersion = 2

var errCorrupt = errors.New("it is corrupt")

// record is all that the node needs to restore or delete a volume. Its JSON is a stored format.
type record struct {
	ID          string `json:"id"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	Incarnation uint64 `json:"incarnation"`
	// Serial is that of the latest step taken. A lower one marks a late repeat.
	Serial uint64 `json:"serial"`
	Phase  phase  `json:"phase"`

	Plugin volume.PluginID `json:"plugin,omitzero"`
	// Parameters stay as they were once there is a Path, which the plugin may have built from them.
	Parameters map[string]string `json:"parameters,omitempty"`
	Capacity   capacity          `json:"capacity,omitzero"`
	// Growth is a capacity that the plugin was asked for, and may or may not have reached.
	Growth     capacity `json:"growth,omitzero"`
	VolumesDir string   `json:"volumes_dir"`
	// Path is empty until a create has succeeded.
	Path    string `json:"path,omitzero"`
	Adopted bool   `json:"adopted,omitzero"`
	// Reclaimed says that it was adopted where its plugin had made it on this node.
	Reclaimed bool      `json:"reclaimed,omitzero"`
	DeletedAt time.Time `json:"deleted_at,omitzero"`

	Mark mark `json:"mark,omitzero"`
	// MadeAt is where a plugin had made the volume before it was moved or registered otherwise.
	MadeAt string `json:"made_at,omitzero"`
	// Fresh says that there was no sign of its storage before the first create, which has not yet succeeded.
	Fresh bool `json:"fresh,omitzero"`
	// Began is the [fileClock] before the first create, until one has succeeded.
	Began time.Time `json:"began,omitzero"`
	// Overlapped says that a create answered with another volume's path or leftovers, which a delete would destroy.
	Overlapped bool `json:"overlapped,omitzero"`
	// Forgotten says that a record in the phase deleted stands for storage that was left alone.
	Forgotten bool `json:"forgotten,omitzero"`
}

type capacity struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

type phase string

const (
	live     phase = "live"
	deleting phase = "deleting" // may be half gone, so it is never restored
	deleted  phase = "deleted"  // kept for a while, to turn away late repeats
)

// recordOf returns a step's volume as the store describes it.
func recordOf(step claims.Step, volumesDir string) record {
	spec := step.Volume.Spec.Normalized()
	status := step.Volume.Status
	return record{
		ID:          spec.ID,
		Namespace:   spec.Namespace,
		Name:        spec.Name,
		Incarnation: status.Incarnation,
		Serial:      step.Token.Serial,
		Phase:       live,
		Plugin:      spec.Plugin,
		Parameters:  spec.Parameters,
		Capacity:    capacity{Min: spec.MinBytes, Max: spec.MaxBytes},
		VolumesDir:  volumesDir,
		Path:        status.Path,
		Adopted:     status.Adopted,
	}
}

// unfinished reports whether no create has yet succeeded, so that the volume was never ready.
func (r record) unfinished() bool { return r.Path == "" }

// madeHere reports whether the plugin is known to keep the volume at its path.
func (r record) madeHere() bool { return !r.unfinished() && (!r.Adopted || r.Reclaimed) }

// pluginMakes reports whether its plugin can make the volume anew at its path.
func (r record) pluginMakes() bool { return r.madeHere() && r.Plugin != "" }

// remounts reports whether the volume may need its plugin's create to appear at its path.
func (r record) remounts() bool { return r.pluginMakes() && r.Plugin != Mkdir }

// usualPath is where mkdir and most plugins put the volume.
func (r record) usualPath() string { return filepath.Join(r.VolumesDir, r.ID) }

// isAt reports whether path is the recorded one, going by their text.
func (r record) isAt(path string) bool { return filepath.Clean(r.Path) == filepath.Clean(path) }

// sameToPlugin reports whether one plugin knows two records of one ID by the same names.
func (r record) sameToPlugin(other record) bool {
	return r.Namespace == other.Namespace && r.Name == other.Name && r.Plugin == other.Plugin
}

// slot is a volume ID as a file system that folds names sees it. IDs that could share a directory
// share a slot, and a slot has one record.
type slot string

func slotOf(id string) slot { return slot(strings.TrimRight(strings.ToLower(id), ".")) }

// envelope is a record's file. The checksum covers the record's JSON without white space.
type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Record  json.RawMessage `json:"record"`
}

func encodeRecord(r record) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(envelope{recordVersion, crc32.ChecksumIEEE(body), body}, "", "\t")
	return append(data, '\n'), err
}

func decodeRecord(data []byte) (record, error) {
	var file envelope
	err := json.Unmarshal(data, &file)
	if file.Version > recordVersion {
		return record{}, fmt.Errorf("it has version %d, and this release reads up to %d", file.Version, recordVersion)
	}
	var r record
	if err == nil {
		r, err = file.open()
	}
	if err != nil {
		return record{}, fmt.Errorf("%w: %w", errCorrupt, err)
	}
	return r, nil
}

var recordedID = regexp.MustCompile(`"id":\s*"([^"]*)"`)

// likelyID returns the ID that an unreadable record is about, or "". Its slot has lost the letter case.
func likelyID(s slot, data []byte) string {
	id := string(s)
	match := recordedID.FindSubmatch(data)
	if match != nil && slotOf(string(match[1])) == s {
		id = string(match[1])
	}
	if check.HostID(id) != "" {
		return ""
	}
	return id
}

func (e envelope) open() (record, error) {
	var r record
	var body bytes.Buffer
	if e.Version < 1 {
		return r, errors.New("no version")
	}
	if json.Compact(&body, e.Record) != nil || crc32.ChecksumIEEE(body.Bytes()) != e.CRC32 {
		return r, errors.New("wrong checksum")
	}
	if err := json.Unmarshal(e.Record, &r); err != nil {
		return r, err
	}
	var bad volume.FieldErrors
	bad.Add("id", check.HostID(r.ID))
	bad.Add("name", check.ID(r.Name))
	bad.Add("phase", check.If(r.Phase != live && r.Phase != deleting && r.Phase != deleted, "is unknown"))
	bad.Add("volumes_dir", pathProblem(r.VolumesDir))
	if r.Path != "" {
		bad.Add("path", pathProblem(r.Path))
	}
	return r, bad.Err()
}
