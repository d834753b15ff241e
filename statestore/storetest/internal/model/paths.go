package model

import (
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "One directory, one volume".

func samePath(a, b string) bool { return a != "" && b != "" && path.Clean(a) == path.Clean(b) }

// liesIn reports whether inner is outer, or is somewhere below it.
func liesIn(inner, outer string) bool {
	if inner == "" || outer == "" {
		return false
	}
	prefix := strings.TrimSuffix(path.Clean(outer), "/") + "/"
	return strings.HasPrefix(path.Clean(inner)+"/", prefix)
}

// evidence says how the store knows that a volume has a path.
type evidence uint8

const (
	dynamicRecord evidence = iota
	dynamicReport
	staticReport
	staticClaim
)

// directory is one path that a volume has. The name tells the volume from the others of its sort.
type directory struct {
	path, name string
	evidence   evidence
}

func (d directory) dynamic() bool { return d.evidence == dynamicRecord || d.evidence == dynamicReport }

// directories returns every path of every volume on a node.
func (m *Model) directories(id volume.NodeID) []directory {
	var all []directory
	for _, v := range m.volumes {
		if v.spec.Node != id {
			continue
		}
		all = append(all, directory{v.status.Path, v.spec.Name, dynamicRecord})
		if report, found := m.reportOf(v); found {
			all = append(all, directory{report.Path, v.spec.Name, dynamicReport})
		}
	}
	for name, report := range m.node(id).report.HostVolumes {
		if report.ID == "" && m.named(id, name) == nil {
			all = append(all, directory{report.Path, name, staticReport})
		}
	}
	for _, c := range m.staticHolders(id) {
		if writes(c) {
			all = append(all, directory{c.Path, c.Volume.Name, staticClaim})
		}
	}
	return all
}

func (m *Model) staticHolders(id volume.NodeID) []*claims.Claim {
	return where(m.claims, func(c *claims.Claim) bool { return static(c.Volume) && c.Node == id && holds(c) })
}

// clashes returns the directories that keep the dynamic volume of a spec from having a path.
func (m *Model) clashes(spec volume.Spec, wanted string) []directory {
	return where(m.directories(spec.Node), func(d directory) bool {
		if d.name == spec.Name {
			return false
		}
		if d.dynamic() {
			return liesIn(wanted, d.path) || liesIn(d.path, wanted)
		}
		return samePath(wanted, d.path)
	})
}

func (m *Model) pathTaken(spec volume.Spec, wanted string) Reasons {
	return when(len(m.clashes(spec, wanted)) > 0, volume.Exists)
}

// mayBeReportedAt reports whether a path that a node reports of a volume is the volume's own.
func (m *Model) mayBeReportedAt(v *record, reported string) bool {
	onRecord := samePath(reported, v.status.Path)
	return !slices.ContainsFunc(m.clashes(v.spec, reported), func(d directory) bool {
		excused := d.evidence == dynamicReport || d.evidence == staticReport && v.wasReady
		return !onRecord || !excused
	})
}

func asksForOneWriter(c *claims.Claim) bool {
	return c.Capability.Access == volume.SingleNodeSingleWriter || keepsToItself(c)
}

// sharesDirectory says why a claim on a static volume is refused for what else has the path that is
// reported for the volume.
func (m *Model) sharesDirectory(c *claims.Claim) Reasons {
	name := c.Volume.Name
	reports := m.node(c.Node).report.HostVolumes
	itsPath := func(other string) bool { return samePath(reports[name].Path, other) }
	var readOnly, otherWriter bool
	for _, d := range m.directories(c.Node) {
		switch {
		case !itsPath(d.path):
		case d.dynamic():
			readOnly = true
		case d.name != name && (d.evidence == staticClaim || !reports[d.name].ReadOnly):
			otherWriter = true
		}
	}
	for _, holder := range m.staticHolders(c.Node) {
		if holder.Volume.Name != name && asksForOneWriter(holder) && itsPath(holder.Path) {
			readOnly = true
		}
	}
	return when(readOnly && writes(c), volume.ReadOnly) |
		when(otherWriter && !reports[name].ReadOnly && asksForOneWriter(c), volume.NoCapability)
}

// waitsForItself refuses a claim on a static volume that could never hold beside an earlier one of its alloc,
// which has the same directory under another name.
func (m *Model) waitsForItself(c *claims.Claim) Reasons {
	clashes := slices.ContainsFunc(m.claimsOf(c.Alloc), func(earlier *claims.Claim) bool {
		aliases := static(c.Volume) && static(earlier.Volume) && earlier.Volume != c.Volume && samePath(earlier.Path, c.Path)
		return aliases && (asksForOneWriter(earlier) && writes(c) || asksForOneWriter(c) && writes(earlier))
	})
	return when(clashes && writes(c), volume.ReadOnly) | when(clashes && !writes(c), volume.NoCapability)
}
