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
)

// Reporter is the part of testing.TB that a plugin uses.
type Reporter interface {
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Features says what the plugin offers beyond creating, deleting, expanding and publishing.
type Features struct {
	Attaches, AttachesReadOnly, Stages bool
	ExpandsOnline, ExpandsOnNodes      bool
	// SingleNodeModes is the capability SINGLE_NODE_MULTI_WRITER.
	SingleNodeModes bool
	// Zonal confines each volume that asks for a topology to one zone.
	Zonal bool
	// AttachLimit is how many volumes a node can have, or 0 for any number.
	AttachLimit int
}

const (
	// ZoneKey is the one key of the plugin's topology.
	ZoneKey = "strict.test/zone"
	// MaxBytes is the size of the largest volume.
	MaxBytes = 1 << 40
)

// Plugin is one storage system, with any number of controllers and nodes.
type Plugin struct {
	t        Reporter
	features Features

	mu       sync.Mutex
	faults   func(Call) Fault
	nodes    map[string]*node
	disks    map[string]*disk
	inFlight map[*flight]bool
	history  []string
}

type node struct {
	zone      string
	off       bool
	outages   int
	wasFenced bool
}

// New returns a plugin with no volumes. Its servers stop when the test ends.
func New(t Reporter, features Features) *Plugin {
	return &Plugin{t: t, features: features, nodes: map[string]*node{}, disks: map[string]*disk{}, inFlight: map[*flight]bool{}}
}

// Inject has decide choose the fate of each later call on a volume, one at a time. Nil ends that.
func (p *Plugin) Inject(decide func(Call) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = decide
}

// PowerOff stops a node. Its mounts are gone, though the caller still owes the calls that undo them.
func (p *Plugin) PowerOff(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.powerOff(id)
}

func (p *Plugin) powerOff(id string) {
	p.record("power off " + id)
	p.nodes[id].off = true
	p.nodes[id].outages++
	for _, d := range p.disks {
		if s := d.sites[id]; s != nil {
			s.staged.doubt()
			for _, t := range s.targets {
				t.published.doubt()
			}
		}
	}
}

// Fence is PowerOff that also lets the caller skip the node's own calls, and detach at once.
func (p *Plugin) Fence(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.powerOff(id)
	p.record("fence " + id)
	p.nodes[id].wasFenced = true
	for _, d := range p.disks {
		if s := d.sites[id]; s != nil {
			s.abandoned = s.abandoned || s.mounted()
			s.staged, s.targets = absent, map[string]*target{}
			d.prune(id)
		}
	}
}

// PowerOn starts a node again.
func (p *Plugin) PowerOn(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record("power on " + id)
	p.nodes[id].off = false
}

// Mount is a volume as a workload finds it.
type Mount struct {
	ReadOnly bool
	// Bytes is the size of the file system, which lags the volume's until it is expanded on a node.
	Bytes int64
}

// MountAt returns what is published of a volume at a path on a node, if it surely is.
func (p *Plugin) MountAt(volumeID, nodeID, path string) (Mount, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.disks[volumeID]; d != nil && d.sites[nodeID] != nil {
		if t := d.sites[nodeID].targets[path]; t != nil && t.published == done {
			return Mount{ReadOnly: t.readOnly, Bytes: d.usableBytes}, true
		}
	}
	return Mount{}, false
}

// Remains lists every volume, and every node on which one is perhaps attached, staged or published.
func (p *Plugin) Remains() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	remains := slices.Collect(maps.Keys(p.disks))
	for id, d := range p.disks {
		for node := range d.sites {
			remains = append(remains, fmt.Sprintf("%s on %s", id, node))
		}
	}
	slices.Sort(remains)
	return remains
}

// History lists the calls on volumes, their answers and the nodes' outages, in order.
func (p *Plugin) History() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.history)
}

func (p *Plugin) record(event string) { p.history = append(p.history, event) }
