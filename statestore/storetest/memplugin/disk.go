package memplugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/volume"
)

// DiskID identifies a disk. A CSI volume's disk has only an ExternalID, and a host volume's only a
// Node and a Path.
type DiskID struct {
	ExternalID string
	Node       volume.NodeID
	Path       string
}

// CSIDisk returns the ID of the disk that a CSI volume knows by this external ID.
func CSIDisk(externalID string) DiskID { return DiskID{ExternalID: externalID} }

// HostDisk returns the ID of the directory at a path on a node.
func HostDisk(node volume.NodeID, path string) DiskID { return DiskID{Node: node, Path: path} }

// String returns the external ID, or "node:path".
func (id DiskID) String() string {
	return cmp.Or(id.ExternalID, string(id.Node)+":"+id.Path)
}

// Disk is the storage behind one volume.
type Disk struct {
	ID DiskID
	// Volume is the volume that the disk was made for or adopted by, if any.
	Volume volume.Key
	Bytes  int64
	// Topology is where a CSI disk can be reached. Empty means everywhere.
	Topology volume.Topology
	// MutableParameters are those in force.
	MutableParameters map[string]string
	// Data is what was last given to [Plugin.Write]. A new disk has none, unless it is a copy.
	Data string
	// Attached lists the nodes that a CSI disk is attached to, and Mounts where it is published, in order.
	Attached []volume.NodeID
	Mounts   []Mount
}

// Mount is a CSI disk that is published for one request of one alloc.
type Mount struct {
	Node     volume.NodeID
	Path     string
	Alloc    volume.AllocID
	ReadOnly bool
}

// disk is a Disk whose Attached and Mounts are kept by node.
type disk struct {
	Disk
	sites map[volume.NodeID]*site
}

// site is a CSI disk on one node. It exists while the disk is attached, staged or published there.
type site struct {
	plugin           volume.PluginID
	access           volume.AccessMode
	attached, staged bool
	readOnly         bool             // as attached
	targets          map[string]Mount // by path
}

func (s *site) mounted() bool { return s.staged || len(s.targets) > 0 }

func (d *disk) prune(node volume.NodeID) {
	if s := d.sites[node]; s != nil && !s.attached && !s.mounted() {
		delete(d.sites, node)
	}
}

// describe returns a copy for a caller.
func (d *disk) describe() Disk {
	described := d.Disk
	described.Topology = d.Topology.Clone()
	described.MutableParameters = maps.Clone(d.MutableParameters)
	for _, node := range slices.Sorted(maps.Keys(d.sites)) {
		s := d.sites[node]
		if s.attached {
			described.Attached = append(described.Attached, node)
		}
		for _, path := range slices.Sorted(maps.Keys(s.targets)) {
			described.Mounts = append(described.Mounts, s.targets[path])
		}
	}
	return described
}

// ensureDisk returns the disk with that ID, which it makes if there is none.
func (p *Plugin) ensureDisk(id DiskID) *disk {
	if p.disks[id] == nil {
		p.disks[id] = &disk{Disk: Disk{ID: id}, sites: map[volume.NodeID]*site{}}
	}
	return p.disks[id]
}

// AddDisk adds a disk that exists already, for a volume that is to be registered or moved. It must
// have a new ID, and be neither attached nor mounted.
func (p *Plugin) AddDisk(added Disk) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := added.ID
	switch isCSI := id.ExternalID != ""; {
	case isCSI && id != CSIDisk(id.ExternalID), !isCSI && id.Path == "":
		return fmt.Errorf("a disk needs either an external ID, or a node and a path, and has %#v", id)
	case !isCSI && p.machines[id.Node] == nil:
		return errNoNode(id.Node)
	case p.disks[id] != nil:
		return fmt.Errorf("the disk %s exists", id)
	case len(added.Attached)+len(added.Mounts) > 0:
		return fmt.Errorf("the disk %s cannot be added attached or mounted", id)
	}
	added.Topology = added.Topology.Clone()
	added.MutableParameters = maps.Clone(added.MutableParameters)
	p.ensureDisk(id).Disk = added
	return nil
}

// Disks returns every disk, by ID.
func (p *Plugin) Disks() []Disk {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make([]Disk, 0, len(p.disks))
	for _, d := range p.disks {
		all = append(all, d.describe())
	}
	slices.SortFunc(all, func(a, b Disk) int { return cmp.Compare(a.ID.String(), b.ID.String()) })
	return all
}

// Disk returns the disk with that ID, if there is one.
func (p *Plugin) Disk(id DiskID) (Disk, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.disks[id]; d != nil {
		return d.describe(), true
	}
	return Disk{}, false
}

// DiskAt returns the disk that a process on a node would find at a path, such as a claim's: a host
// volume's directory, or a CSI disk that is published there. It finds none on a node that is off.
func (p *Plugin) DiskAt(node volume.NodeID, path string) (Disk, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines[node].isOff() {
		return Disk{}, false
	}
	for id, d := range p.disks {
		published := false
		if s := d.sites[node]; s != nil {
			_, published = s.targets[path]
		}
		if published || id == HostDisk(node, path) {
			return d.describe(), true
		}
	}
	return Disk{}, false
}

// Write replaces a disk's data, as a workload would.
func (p *Plugin) Write(id DiskID, data string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.disks[id] == nil {
		return fmt.Errorf("there is no disk %s", id)
	}
	p.disks[id].Data = data
	return nil
}
