package memplugin

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// performOnSite takes a step that concerns a CSI disk on one node.
func (p *Plugin) performOnSite(d *disk, step claims.Step) (claims.Outcome, error) {
	if d.sites[step.Node] == nil {
		d.sites[step.Node] = &site{plugin: step.Volume.Spec.Plugin, access: step.Capability.Access, targets: map[string]Mount{}}
	}
	defer d.prune(step.Node)
	s := d.sites[step.Node]
	switch step.Token.Kind {
	case claims.Attach, claims.Stage, claims.Publish:
		if err := p.admit(d, step); err != nil {
			return claims.Outcome{}, err
		}
		return p.setUp(d, s, step)
	case claims.ExpandNode:
		if _, published := s.targets[targetPath(step)]; !published {
			return claims.Outcome{}, fmt.Errorf("the disk is not published at %s", targetPath(step))
		}
	case claims.Unpublish:
		delete(s.targets, targetPath(step))
	case claims.Unstage:
		if len(s.targets) > 0 {
			return claims.Outcome{}, misuse("the disk is still published")
		}
		s.staged = false
	case claims.Detach:
		if s.mounted() {
			return claims.Outcome{}, misuse("the disk is still mounted, on a node that is on")
		}
		s.attached = false
	default:
		return claims.Outcome{}, finalf("a CSI volume has no %s step", step.Token.Kind)
	}
	return claims.Outcome{}, nil
}

// admit checks that the disk may be on the step's node at all.
func (p *Plugin) admit(d *disk, step claims.Step) error {
	plugin := step.Volume.Spec.Plugin
	if p.machines[step.Node] == nil {
		return errNoNode(step.Node)
	}
	report := p.machines[step.Node].given.CSINodes[plugin]
	if !d.Topology.Reaches(report.Topology) {
		return misusef("the disk can be reached only from %s", d.Topology)
	}
	if report.Free(p.disksOn(step.Node, plugin)) < 0 && !d.sites[step.Node].attached && !d.sites[step.Node].mounted() {
		return misuse("the node is at its attach limit")
	}
	for _, node := range slices.Sorted(maps.Keys(d.sites)) {
		if node != step.Node && (!step.Capability.Access.MultiNode() || !d.sites[node].access.MultiNode()) {
			return misusef("the disk is for one node, and is still on %s", node)
		}
	}
	return nil
}

func (p *Plugin) disksOn(node volume.NodeID, plugin volume.PluginID) (count int) {
	for _, d := range p.disks {
		if s := d.sites[node]; s != nil && s.plugin == plugin {
			count++
		}
	}
	return count
}

// setUp attaches, stages or publishes. A lost stage is no misuse, since a node may lose its mounts at any time.
func (p *Plugin) setUp(d *disk, s *site, step claims.Step) (claims.Outcome, error) {
	if step.Token.Kind == claims.Attach {
		s.attached = true
		s.readOnly = step.ReadOnly
		return claims.Outcome{PublishContext: map[string]string{"device": d.ID.ExternalID}}, nil
	}
	if !s.attached && p.offers(s.plugin).attaches {
		return claims.Outcome{}, misuse("the disk is not attached")
	}
	if step.Token.Kind == claims.Stage {
		s.staged = true
		return claims.Outcome{Path: cmp.Or(step.StagingPath, "/staging/"+d.ID.ExternalID)}, nil
	}
	if step.Stages && !s.staged {
		return claims.Outcome{}, fmt.Errorf("the disk is not staged on %s", step.Node)
	}
	mount := Mount{Node: step.Node, Path: targetPath(step), Alloc: step.Alloc, ReadOnly: step.ReadOnly}
	if err := d.admitMount(s, mount); err != nil {
		return claims.Outcome{}, err
	}
	s.targets[mount.Path] = mount
	return claims.Outcome{Path: mount.Path}, nil
}

// admitMount holds a new mount to the access mode with which the disk is on its node.
func (d *disk) admitMount(s *site, mount Mount) error {
	if s.readOnly && !mount.ReadOnly {
		return misuse("the disk is attached read-only")
	}
	shared := s.access.MultiNode() || s.access == volume.SingleNodeMultiWriter
	for _, other := range d.describe().Mounts {
		twoWriters := s.access == volume.MultiNodeSingleWriter && !mount.ReadOnly && !other.ReadOnly
		if other != mount && (!shared || twoWriters) {
			return misusef("the disk is %s, and is still published for %s", s.access, other.Alloc)
		}
	}
	return nil
}

func targetPath(step claims.Step) string {
	return cmp.Or(step.TargetPath, "/mounts/"+url.PathEscape(string(step.Alloc))+"/"+url.PathEscape(step.Request))
}
