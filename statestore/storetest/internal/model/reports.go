package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Reports and orphans".

func isOf(report fingerprint.HostVolume, v *record) bool {
	return report.ID == v.spec.ID &&
		!contradicts(report.Namespace, v.spec.Namespace) &&
		!contradicts(report.Incarnation, v.status.Incarnation)
}

// reportOf returns what a host volume's node reports under its name, and whether that is of the volume.
func (m *Model) reportOf(v *record) (fingerprint.HostVolume, bool) {
	report := m.node(v.spec.Node).report.HostVolumes[v.spec.Name]
	return report, isOf(report, v)
}

func (m *Model) hasGoodReport(v *record) bool {
	report, found := m.reportOf(v)
	if !found || report.Problem != "" {
		return false
	}
	if v.owes == claims.Adopt && !samePath(report.Path, v.status.Path) {
		return false
	}
	return m.mayBeReportedAt(v, report.Path)
}

// problemOf returns the problem that a host volume's node states of it, under its name or else another.
func (m *Model) problemOf(v *record) string {
	if report, found := m.reportOf(v); found {
		return report.Problem
	}
	var problem string
	for _, report := range m.node(v.spec.Node).report.HostVolumes {
		if isOf(report, v) {
			problem = max(problem, report.Problem)
		}
	}
	return problem
}

// listing is where a report is: under a name, in a node's fingerprint.
type listing struct {
	node volume.NodeID
	name string
}

// orphanAt returns the report of a listing, and whether that is an orphan.
func (m *Model) orphanAt(at listing) (fingerprint.HostVolume, bool) {
	report := m.node(at.node).report.HostVolumes[at.name]
	if report.ID == "" {
		return report, false
	}
	v := m.hostVolume(report.ID)
	return report, v == nil || v.spec.Node != at.node || !isOf(report, v)
}

// Orphans returns the orphans, by name and then node.
func (m *Model) Orphans() []statestore.Orphan {
	var list []statestore.Orphan
	for id, n := range m.nodes {
		for name := range n.report.HostVolumes {
			at := listing{id, name}
			if report, orphaned := m.orphanAt(at); orphaned {
				list = append(list, statestore.Orphan{
					Node: id, Name: name, ID: report.ID, Path: report.Path,
					Namespace: report.Namespace, Incarnation: report.Incarnation, Dismissed: m.dismissed[at] == report.ID,
				})
			}
		}
	}
	slices.SortFunc(list, func(a, b statestore.Orphan) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node))
	})
	return list
}

// blocks reports whether an orphan keeps a namespace's templates from making a volume of its name.
func (m *Model) blocks(orphan statestore.Orphan, namespace string) bool {
	v := m.hostVolume(orphan.ID)
	held := v != nil && !contradicts(orphan.Namespace, v.spec.Namespace)
	return !contradicts(orphan.Namespace, namespace) && !held && !orphan.Dismissed
}

// foreignReport refuses to create a volume where another namespace has left one with its ID.
func (m *Model) foreignReport(spec volume.Spec) Reasons {
	var refused Reasons
	for name, report := range m.node(spec.Node).report.HostVolumes {
		v := m.named(spec.Node, name)
		left := v == nil || !isOf(report, v)
		refused |= when(left && report.ID == spec.ID && contradicts(report.Namespace, spec.Namespace), volume.NameTaken)
	}
	return refused
}

func (m *Model) dismiss(at listing, id string) Reasons {
	report, orphaned := m.orphanAt(at)
	m.dismissed[at] = report.ID
	return when(badID(at.node) || badID(at.name), volume.Invalid) |
		when(!m.node(at.node).known, volume.NodeUnknown) |
		when(!orphaned, volume.NotFound) |
		when(orphaned && contradicts(id, report.ID), volume.Stale)
}

// expireDismissals runs after every command.
func (m *Model) expireDismissals() {
	maps.DeleteFunc(m.dismissed, func(at listing, id string) bool {
		report, orphaned := m.orphanAt(at)
		return !orphaned || report.ID != id
	})
}
