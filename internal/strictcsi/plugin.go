// Package strictcsi is a multi-node CSI plugin for tests, served over gRPC. It fails the test on any
// call that the specification does not allow at that moment.
//
// It is harder on a caller than a real plugin: a call that failed counts as perhaps done, so it must
// be undone, and nothing may build on it. It shares no code with the rest of berth.
package strictcsi

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-set/v3"
)

// Reporter is the part of testing.TB that a plugin uses.
type Reporter interface {
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Features says what the plugin offers beyond creating, deleting, expanding and publishing, and how
// its storage behaves.
type Features struct {
	Attaches, AttachesReadOnly, Stages bool
	ExpandsOnline, ExpandsOnNodes      bool
	Clones, Snapshots, Modifies        bool
	// SnapshotPolls is how many creates of a snapshot are answered before one says that it is ready.
	SnapshotPolls int
	// SnapshotsNeedSource refuses to delete a volume while it has snapshots.
	SnapshotsNeedSource bool
	// HidesExpansion declares neither online nor offline expansion, so a caller must try and see.
	HidesExpansion bool
	// SingleNodeModes is the capability SINGLE_NODE_MULTI_WRITER.
	SingleNodeModes bool
	// Zonal confines each volume that asks for a topology to one zone.
	Zonal bool
	// Local has each controller make and manage only the volumes of its own machine, which is alone in
	// its zone. It needs Zonal.
	Local bool
	// LosesAttachments has a machine come back from a reboot with no disk attached.
	LosesAttachments bool
	// AttachLimit is how many volumes a machine can have, or 0 for any number.
	AttachLimit int
	// PoolBytes is the size beyond which a zone takes no new volume or snapshot, or 0 for any size.
	PoolBytes int64
	// ReportsCapacity is the capability GET_CAPACITY. It needs PoolBytes.
	ReportsCapacity bool
}

const (
	// ZoneKey is the one key of the plugin's topology.
	ZoneKey = "strict.test/zone"
	// MaxBytes is the size of the largest volume.
	MaxBytes = 1 << 40
)

// Plugin is one storage system, with any number of controllers and machines. It knows a machine by
// the ID that NodeGetInfo gives, and nothing of the caller's own node IDs.
type Plugin struct {
	t        Reporter
	features Features

	mu        sync.Mutex
	faults    func(Call) Fault
	machines  map[string]*machine
	disks     map[string]*disk
	snapshots map[string]*snapshot
	holders   *set.Set[Holder]
	inFlight  *set.Set[*flight]
	history   []string
}

// New returns a plugin with no volumes. Its servers stop when the test ends.
func New(t Reporter, features Features) *Plugin {
	return &Plugin{
		t:         t,
		features:  features,
		machines:  map[string]*machine{},
		disks:     map[string]*disk{},
		snapshots: map[string]*snapshot{},
		holders:   set.New[Holder](0),
		inFlight:  set.New[*flight](0),
	}
}

// Inject has decide choose the fate of each later call on a volume or snapshot, one at a time. Nil ends that.
func (p *Plugin) Inject(decide func(Call) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = decide
}

// Mount is a volume as a workload finds it.
type Mount struct {
	ReadOnly bool
	// Bytes is the size of the file system, which lags the volume's until it is expanded on a node.
	Bytes int64
}

// MountAt returns what is published of a volume at a path on a machine, if it surely is.
func (p *Plugin) MountAt(volumeID, machineID, path string) (Mount, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.disks[volumeID]
	if d == nil {
		return Mount{}, false
	}
	s := d.siteOn(machineID)
	t := s.targets[path]
	if t == nil || t.published != done || p.requireDevice(s) != nil {
		return Mount{}, false
	}
	return Mount{ReadOnly: t.readOnly, Bytes: d.usableBytes}, true
}

// Capacity returns the size of a volume, or 0 if there is none.
func (p *Plugin) Capacity(volumeID string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.disks[volumeID]; d != nil {
		return d.volume.GetCapacityBytes()
	}
	return 0
}

// Source returns the volume or snapshot that a volume or snapshot was copied from, and whether the latter exists.
func (p *Plugin) Source(id string) (source string, exists bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.disks[id]; d != nil {
		return sourceOf(d.request), true
	}
	if s := p.snapshots[id]; s != nil {
		return s.request.GetSourceVolumeId(), true
	}
	return "", false
}

// Remains lists every snapshot and volume, and every machine on which a volume is perhaps attached, staged or published.
func (p *Plugin) Remains() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	remains := slices.Collect(maps.Keys(p.disks))
	remains = slices.AppendSeq(remains, maps.Keys(p.snapshots))
	for id, d := range p.disks {
		for machineID := range d.sites {
			remains = append(remains, fmt.Sprintf("%s on %s", id, machineID))
		}
	}
	slices.Sort(remains)
	return remains
}

// History lists the calls on volumes, their answers and the machines' outages, in order.
func (p *Plugin) History() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.history)
}

func (p *Plugin) record(event string) { p.history = append(p.history, event) }
