package memplugin

import (
	"context"
	"fmt"
	"maps"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The plugins of a [Node].
const (
	CSI  volume.PluginID = "mem-csi"
	Host volume.PluginID = "mem-host"
)

// Node returns a fingerprint to give to [Plugin.PutNode], as it is or changed. It has the host volume
// plugin [Host], and a node and a controller of [CSI] that offer everything. Its place in that
// plugin's topology is {"zone": zone}.
func Node(id volume.NodeID, zone string) fingerprint.Node {
	return fingerprint.Node{
		ID:          id,
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{Host: {Version: "1.0.0"}},
		CSINodes: map[volume.PluginID]fingerprint.CSINode{CSI: {
			Healthy: true, ExternalNodeID: string(id), Topology: volume.Segments{"zone": zone},
			HasController: true, Stages: true, Expands: true, SingleNodeMultiWriter: true,
		}},
		CSIControllers: map[volume.PluginID]fingerprint.CSIController{CSI: {
			Healthy: true, Creates: true, Attaches: true, AttachesReadOnly: true, Expands: true, ExpandsOnline: true,
			Clones: true, Snapshots: true, Modifies: true,
		}},
	}
}

// machine is a node as it really is.
type machine struct {
	given   fingerprint.Node                  // by PutNode, less the boot ID and the dynamic volumes
	dynamic map[string]fingerprint.HostVolume // by name
	boots   int
	off     bool
}

func (m *machine) isOff() bool { return m == nil || m.off }

func (m *machine) fingerprint() fingerprint.Node {
	node := m.given
	node.BootID = fmt.Sprint("boot", m.boots)
	node.HostVolumes = map[string]fingerprint.HostVolume{}
	maps.Copy(node.HostVolumes, m.given.HostVolumes)
	maps.Copy(node.HostVolumes, m.dynamic)
	return node
}

func errNoNode(id volume.NodeID) error {
	return fmt.Errorf("the plugin has no node %q: add it with the plugin's PutNode", id)
}

func errOff(id volume.NodeID) error { return fmt.Errorf("the node %s is off", id) }

// PutNode adds a node, or changes what it has, and commits its report. Each static host volume gets an
// empty disk unless it has one. The plugin itself supplies the boot ID and the dynamic host volumes,
// so any that are given are left out.
func (p *Plugin) PutNode(ctx context.Context, node fingerprint.Node) error {
	if err := node.Validate(); err != nil {
		return err
	}
	node = node.Normalized()
	maps.DeleteFunc(node.HostVolumes, func(_ string, v fingerprint.HostVolume) bool { return v.ID != "" })
	p.mu.Lock()
	if p.machines[node.ID] == nil {
		p.machines[node.ID] = &machine{dynamic: map[string]fingerprint.HostVolume{}, boots: 1}
	}
	p.machines[node.ID].given = node
	for _, static := range node.HostVolumes {
		p.ensureDisk(HostDisk(node.ID, static.Path))
	}
	p.mu.Unlock()
	return p.report(ctx, node.ID)
}

// PowerOff turns a node off until [Plugin.Reboot]. Its mounts are gone, and its disks stay attached.
// The store is not told: that is your program's job.
func (p *Plugin) PowerOff(id volume.NodeID) error {
	return p.onMachine(id, func(m *machine) error {
		m.off = true
		p.dropMounts(id)
		return nil
	})
}

// Reboot starts a node afresh, with no mounts, and commits its report with a new boot ID.
func (p *Plugin) Reboot(ctx context.Context, id volume.NodeID) error {
	err := p.onMachine(id, func(m *machine) error {
		m.off = false
		m.boots++
		p.dropMounts(id)
		return nil
	})
	if err != nil {
		return err
	}
	return p.report(ctx, id)
}

// DropMounts loses a node's CSI mounts, as the restart of some plugins does. Your program answers that with
// [statestore.Remount].
func (p *Plugin) DropMounts(id volume.NodeID) error {
	return p.onMachine(id, func(*machine) error {
		p.dropMounts(id)
		return nil
	})
}

// SetProblem has a node state a problem with its dynamic host volume of that name, or none if the
// problem is empty, and commits its report.
func (p *Plugin) SetProblem(ctx context.Context, id volume.NodeID, name, problem string) error {
	err := p.onMachine(id, func(m *machine) error {
		report, found := m.dynamic[name]
		if !found {
			return fmt.Errorf("the node %s has no dynamic host volume named %q", id, name)
		}
		report.Problem = problem
		m.dynamic[name] = report
		return nil
	})
	if err != nil {
		return err
	}
	return p.report(ctx, id)
}

func (p *Plugin) onMachine(id volume.NodeID, change func(*machine) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines[id] == nil {
		return errNoNode(id)
	}
	return change(p.machines[id])
}

func (p *Plugin) dropMounts(id volume.NodeID) {
	for _, d := range p.disks {
		if s := d.sites[id]; s != nil {
			s.staged = false
			clear(s.targets)
			d.prune(id)
		}
	}
}

// report commits the fingerprint of a node, unless that is off.
func (p *Plugin) report(ctx context.Context, id volume.NodeID) error {
	p.reporting.Lock()
	defer p.reporting.Unlock()
	p.mu.Lock()
	node, off := p.machines[id].fingerprint(), p.machines[id].off
	p.mu.Unlock()
	if off {
		return nil
	}
	_, err := p.commit(ctx, statestore.PutNode{Node: node})
	return err
}
