package hostplugin

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"time"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Config describes a node. NodeID, StateDir and VolumesDir are required.
type Config struct {
	NodeID volume.NodeID
	// Pool is passed to plugins. It defaults to [fingerprint.DefaultPool].
	Pool string
	// StateDir holds the node's records. It is made if absent, and serves one Node at a time.
	StateDir string
	// VolumesDir is where plugins put new volumes. It is made if absent, and must not hold StateDir
	// or PluginDir. A volume keeps the directory that it was made under.
	VolumesDir string
	// PluginDir holds the executables. Without it the only plugin is [Mkdir].
	PluginDir string
	// Bytes is how much each plugin may hand out on this node. One left out is not tracked.
	Bytes map[volume.PluginID]int64
	// Static holds the node's static volumes, by name. They join the report, and no new volume can
	// take one's name.
	Static map[string]fingerprint.HostVolume

	// Announce, if set, carries a report to the store, usually inside a statestore.PutNode. It is
	// called one call at a time, never with an older report after a newer, and before the step
	// that changed the report returns. If it fails, so does the step, whose retry announces again.
	// It may call no method of the Node but Report and Problems.
	Announce func(context.Context, Report) error

	// FingerprintTimeout defaults to 5 seconds, and OperationTimeout to 60. That bounds a create, a
	// delete, and a look at a volume's path.
	FingerprintTimeout, OperationTimeout time.Duration
}

// normalized returns a checked copy, with its defaults and with absolute directories.
func (c Config) normalized() (Config, error) {
	var bad volume.FieldErrors
	bad.Add("NodeID", check.ID(c.NodeID))
	bad.Add("Pool", check.OptionalID(c.Pool))
	bad.Add("StateDir", check.If(c.StateDir == "", "is required"))

	bad.Add("FingerprintTimeout", check.Natural(int64(c.FingerprintTimeout)))
	bad.Add("OperationTimeout", check.Natural(int64(c.OperationTimeout)))
	for _, bytes := range c.Bytes {
		bad.Add("Bytes", check.Natural(bytes))
	}
	bad.Nest("Static", (&fingerprint.Node{ID: "any", HostVolumes: c.Static}).Validate())
	for _, static := range c.Static {
		bad.Add("Static", check.If(static.ID != "", "has a volume with an ID"))
	}
	for _, dir := range []*string{&c.StateDir, &c.VolumesDir, &c.PluginDir} {
		if *dir == "" {
			continue
		}
		absolute, err := filepath.Abs(*dir)
		if err != nil {
			return c, err
		}
		*dir = absolute
	}
	bad.Add("VolumesDir", pathProblem(c.VolumesDir))
	const overlap = "lies in VolumesDir, where deleting a volume could remove it"
	volumes := spellings(c.VolumesDir)
	bad.Add("StateDir", check.If(within(volumes, spellings(c.StateDir)), overlap))
	bad.Add("PluginDir", check.If(within(volumes, spellings(c.PluginDir)), overlap))

	c.Pool = cmp.Or(c.Pool, fingerprint.DefaultPool)
	c.Bytes = maps.Clone(c.Bytes)
	c.Static = maps.Clone(c.Static)
	c.FingerprintTimeout = cmp.Or(c.FingerprintTimeout, 5*time.Second)
	c.OperationTimeout = cmp.Or(c.OperationTimeout, time.Minute)
	return c, bad.Err()
}
