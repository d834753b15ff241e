package model

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// This file says what is malformed whatever the state. It leaves out the limits on length and count.

var directoryName = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._-]*$`)

func badID[ID ~string](id ID) bool {
	return id == "" || strings.ContainsFunc(string(id), unicode.IsControl)
}

func badKey(key volume.Key) bool { return badID(key.Namespace) || badID(key.ID) }

func badReplica(r claims.Replica) bool { return badID(r.Namespace) || r.Index < 0 }

func badCapability(kind volume.Kind, c volume.Capability) bool {
	_, hasRow := sharingTable[c.Access]
	return !hasRow || c.Attachment > volume.BlockDevice || kind == volume.Host && multiNode(c.Access)
}

func badSegments(segments volume.Segments) bool {
	for one := range segments {
		for other := range segments {
			if one != other && strings.EqualFold(one, other) {
				return true
			}
		}
	}
	return false
}

func badTopology(topology volume.Topology) bool { return slices.ContainsFunc(topology, badSegments) }

func badNode(n fingerprint.Node) bool {
	bad := badID(n.ID)
	for name, v := range n.HostVolumes {
		saysWhose := v.Namespace != "" || v.Incarnation != 0
		bad = bad || badID(name) || v.ID == "" && (saysWhose || v.Problem != "")
	}
	for id, p := range n.HostPlugins {
		bad = bad || badID(id) || p.Bytes < 0
	}
	for id, p := range n.CSINodes {
		bad = bad || badID(id) || p.AttachLimit < 0 || badSegments(p.Topology)
	}
	return bad
}

func isFileSystem(c volume.Capability) bool { return c.Attachment == volume.FileSystem }

func badSpec(s volume.Spec) bool {
	if badKey(keyOf(s)) || s.MinBytes < 0 || s.MaxBytes < 0 || s.Bytes < 0 || s.MaxBytes > 0 && s.MinBytes > s.MaxBytes ||
		slices.ContainsFunc(s.Capabilities, func(c volume.Capability) bool { return badCapability(s.Kind, c) }) {
		return true
	}
	hostFields := s.Node != "" || s.Pool != "" || len(s.Constraints) > 0 || s.Path != ""
	csiFields := s.ExternalID != "" || s.SnapshotID != "" || s.CloneID != "" || s.FSType != "" || s.FromSnapshot != "" || s.FromVolume != "" ||
		len(s.MutableParameters)+len(s.Context)+len(s.Topology)+len(s.Preferred)+len(s.MountFlags.Reveal())+len(s.Secrets.Reveal()) > 0
	switch s.Kind {
	case volume.Host:
		return csiFields || !directoryName.MatchString(s.ID) || badID(s.Name) || slices.ContainsFunc(s.Constraints, badConstraint)
	case volume.CSI:
		return hostFields || badID(s.Plugin) || len(s.Capabilities) == 0 || s.SnapshotID != "" && s.CloneID != "" ||
			badTopology(s.Topology) || badTopology(s.Preferred) || s.FSType != "" && !slices.ContainsFunc(s.Capabilities, isFileSystem)
	}
	return true
}

// badNewSpec passes a host volume that has no node yet.
func badNewSpec(s volume.Spec, origin volume.Origin) bool {
	switch {
	case badSpec(s):
		return true
	case origin == volume.Created:
		return sources(s) > 1 || s.Plugin == "" || s.Path != "" || s.Bytes != 0 || s.ExternalID != "" || len(s.Context) > 0
	case s.Kind == volume.Host:
		return s.Path == ""
	}
	return s.ExternalID == "" || sources(s) > 0
}

func sources(s volume.Spec) int {
	return oneIf(s.SnapshotID != "") + oneIf(s.CloneID != "") + oneIf(s.FromSnapshot != "") + oneIf(s.FromVolume != "")
}

func badSnapshot(s volume.SnapshotSpec, origin volume.Origin) bool {
	if badID(s.Namespace) || badID(s.ID) {
		return true
	}
	if origin == volume.Created {
		return badID(s.Source) || s.ExternalID != "" || s.Bytes != 0 || len(s.Topology) > 0
	}
	return badID(s.Plugin) || s.ExternalID == "" || s.Bytes < 0 || badTopology(s.Topology)
}

func badAlloc(alloc claims.Alloc) bool {
	for i, r := range alloc.Requests {
		clashes := func(earlier volume.Request) bool { return earlier.Name == r.Name || templatesClash(alloc, earlier, r) }
		if badRequest(alloc, r) || slices.ContainsFunc(alloc.Requests[:i], clashes) {
			return true
		}
	}
	return badID(alloc.ID) || badReplica(replicaOf(alloc))
}

// templatesClash reports whether two requests would make different volumes with one ID.
func templatesClash(alloc claims.Alloc, a, b volume.Request) bool {
	return a.Template != nil && b.Template != nil && templateSpec(alloc, a).ID == templateSpec(alloc, b).ID &&
		(a.Scratch || b.Scratch || a.Kind != b.Kind || sourceOf(alloc, a) != sourceOf(alloc, b))
}

func badRequest(alloc claims.Alloc, r volume.Request) bool {
	return badID(r.Name) || badID(r.Source) && !r.Scratch || r.Kind != volume.Host && r.Kind != volume.CSI ||
		badCapability(r.Kind, capabilityOf(r)) ||
		!sharingTable[r.Access].mayWrite && !r.ReadOnly ||
		r.Sticky && (r.PerAlloc || r.Kind == volume.CSI || alloc.Job == "") ||
		r.Scratch && (r.Template == nil || r.Sticky || r.PerAlloc) ||
		r.Template != nil && badTemplate(alloc, r)
}

func badTemplate(alloc claims.Alloc, r volume.Request) bool {
	return r.Template.ID != "" && r.Kind == volume.CSI && !r.Scratch ||
		r.Template.Reclaim && (alloc.Job == "" || !r.Sticky && !r.PerAlloc) ||
		badNewSpec(templateSpec(alloc, r), volume.Created)
}

func badOutcome(o claims.Outcome) bool { return o.Bytes < 0 || badTopology(o.Topology) }
