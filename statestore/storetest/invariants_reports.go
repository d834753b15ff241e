package storetest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// This file says what a node's reports mean: whose they are, and which volumes share a directory.

func isOf(report fingerprint.HostVolume, v volume.Volume) bool {
	return report.ID == v.Spec.ID &&
		cmp.Or(report.Namespace, v.Spec.Namespace) == v.Spec.Namespace &&
		cmp.Or(report.Incarnation, v.Status.Incarnation) == v.Status.Incarnation
}

// reportOf returns what a host volume's node reports under its name, and whether that is of the volume.
func (a *audit) reportOf(v volume.Volume) (fingerprint.HostVolume, bool) {
	report := a.node[v.Spec.Node].Fingerprint.HostVolumes[v.Spec.Name]
	return report, isOf(report, v)
}

// staticReports returns, by name, a node's static volumes that no dynamic one hides.
func (a *audit) staticReports(id volume.NodeID) map[string]fingerprint.HostVolume {
	reports := map[string]fingerprint.HostVolume{}
	for name, report := range a.node[id].Fingerprint.HostVolumes {
		if report.ID == "" {
			reports[name] = report
		}
	}
	for _, v := range a.volumesOf[id] {
		delete(reports, v.Spec.Name)
	}
	return reports
}

// otherStaticHolders returns the claims that hold a node's static volumes, but for the one of that name.
func (a *audit) otherStaticHolders(id volume.NodeID, name string) []claims.Claim {
	return where(a.byNode[id], func(c claims.Claim) bool { return c.Volume.Static() && c.Volume.Name != name && holds(c) })
}

func sameDirectory(a, b string) bool { return a != "" && b != "" && path.Clean(a) == path.Clean(b) }

// overlap reports whether one directory equals, holds or lies in the other.
func overlap(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	a = strings.TrimSuffix(path.Clean(a), "/") + "/"
	b = strings.TrimSuffix(path.Clean(b), "/") + "/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// hasGoodReport reports whether a host volume's node vouches for it.
func (a *audit) hasGoodReport(v volume.Volume) bool {
	report, found := a.reportOf(v)
	adopting := len(a.dueOf(v.Spec.Key(), claims.Adopt)) > 0
	if a.firstRules {
		return found && (!adopting || report.Path == v.Status.Path)
	}
	onRecord := sameDirectory(report.Path, v.Status.Path)
	return found && report.Problem == "" && (!adopting || onRecord) && !a.trespasses(v, report.Path)
}

// trespasses reports whether a path that is reported of a dynamic volume is another volume's.
func (a *audit) trespasses(v volume.Volume, reported string) bool {
	node := v.Spec.Node
	onRecord := sameDirectory(reported, v.Status.Path)
	for _, other := range a.volumesOf[node] {
		if other.Spec.Name == v.Spec.Name {
			continue
		}
		report, found := a.reportOf(other.Volume)
		if overlap(reported, other.Status.Path) || !onRecord && found && overlap(reported, report.Path) {
			return true
		}
	}
	established := onRecord && (v.Status.State == volume.Ready || v.Status.State == volume.Unavailable)
	for _, report := range a.staticReports(node) {
		if !established && sameDirectory(reported, report.Path) {
			return true
		}
	}
	return slices.ContainsFunc(a.otherStaticHolders(node, v.Spec.Name), func(c claims.Claim) bool {
		return writes(c) && sameDirectory(reported, a.grantedAt[c.Serial])
	})
}

// directoryForbids reports whether what else is at a static volume's path keeps a claim on it waiting.
func (a *audit) directoryForbids(c claims.Claim) bool {
	reports := a.staticReports(c.Node)
	own := reports[c.Volume.Name]
	paths := []string{own.Path}
	for _, sibling := range a.byVolume[c.Volume] {
		if holds(sibling) && writes(sibling) {
			paths = append(paths, a.grantedAt[sibling.Serial])
		}
	}
	here := func(other string) bool {
		return slices.ContainsFunc(paths, func(one string) bool { return sameDirectory(one, other) })
	}
	var readOnly, otherWriter bool
	for _, v := range a.volumesOf[c.Node] {
		report, found := a.reportOf(v.Volume)
		readOnly = readOnly || here(v.Status.Path) || found && here(report.Path)
	}
	for name, report := range reports {
		otherWriter = otherWriter || name != c.Volume.Name && !report.ReadOnly && here(report.Path)
	}
	for _, holder := range a.otherStaticHolders(c.Node, c.Volume.Name) {
		if here(a.grantedAt[holder.Serial]) {
			readOnly = readOnly || asksForOneWriter(holder)
			otherWriter = otherWriter || writes(holder)
		}
	}
	return readOnly && writes(c) || otherWriter && !own.ReadOnly && asksForOneWriter(c)
}
