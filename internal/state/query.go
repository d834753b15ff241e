package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/volume"
)

// The queries here return copies, for package statestore to hand out. That package documents the
// fields of the types.

// VolumeInfo is a volume with a count of its claims.
type VolumeInfo struct {
	volume.Volume
	Readers, Writers, Waiting int
}

// Room is how much of something a plugin has on a node.
type Room struct{ Used, Free int64 }

// NodeInfo returns what the store has on a node.
func (s *State) NodeInfo(id volume.NodeID) NodeInfo {
	row := s.NodeToEdit(id)
	return row.Info()
}

// storedRows yields the backend's rows of one kind, which have the type R.
func storedRows[R Row](s *State, kind Kind) iter.Seq[R] {
	return func(yield func(R) bool) {
		for row := range withPrefix(s.backend.Scan(kind.prefix()), kind.prefix()) {
			if typed, ok := row.(R); ok && !yield(typed) {
				return
			}
		}
	}
}

// StoredNodes yields, by ID, every node that has a row as of the last commit.
func (s *State) StoredNodes() iter.Seq[*NodeRow] { return storedRows[*NodeRow](s, NodeKind) }

// StoredVolumes yields, by key, every volume as of the last commit.
func (s *State) StoredVolumes() iter.Seq[*VolumeRow] { return storedRows[*VolumeRow](s, VolumeKind) }

// StoredAllocs yields, by ID, every alloc that has claims as of the last commit.
func (s *State) StoredAllocs() iter.Seq[*AllocRow] { return storedRows[*AllocRow](s, AllocKind) }

// VolumeInfo returns a copy of a volume.
func (s *State) VolumeInfo(key volume.Key) (VolumeInfo, bool) {
	entry := s.VolumeEntry(key.Normalized())
	if entry.Row == nil {
		return VolumeInfo{}, false
	}
	return VolumeInfo{entry.Row.Clone(), entry.Holding.Readers(), entry.Holding.Writers(), entry.Waiting.Len()}, true
}

// ClaimsOnVolume returns a volume's claims, oldest first.
func (s *State) ClaimsOnVolume(key volume.Key) []claims.Claim {
	return s.copyClaims(slices.SortedFunc(s.VolumeEntry(key.Normalized()).Claims(), OlderFirst))
}

// ClaimsOnNode returns a node's claims, oldest first.
func (s *State) ClaimsOnNode(id volume.NodeID) []claims.Claim {
	return s.copyClaims(slices.Collect(ClaimsIn(s.NodeEntry(id).Claims)))
}

// ClaimsOfAlloc returns an alloc's claims, oldest first.
func (s *State) ClaimsOfAlloc(id volume.AllocID) []claims.Claim {
	if row := s.Alloc(id); row != nil {
		return s.copyClaims(row.Claims)
	}
	return nil
}

func (s *State) copyClaims(rows []*ClaimRow) []claims.Claim {
	list := slices.Grow([]claims.Claim(nil), len(rows))
	for _, row := range rows {
		c := row.Claim
		if c.Kind == volume.Host {
			c.Path = s.hostPath(row)
		}
		list = append(list, c)
	}
	return list
}

// hostPath returns where a claim's host volume is on its node.
func (s *State) hostPath(c *ClaimRow) string {
	if !c.Volume.Static() {
		return cmp.Or(s.PathOf(s.Volume(c.Volume.Key)), c.Path)
	}
	report, reported := s.Node(c.Node).Reports().HostVolumes[c.Volume.Name]
	keepsItsPath := c.Phase.Holds() && s.Has(rules.OneDirectory)
	if reported && report.ID == "" && !keepsItsPath {
		return report.Path
	}
	return c.Path
}

// PathOf returns where a dynamic volume is on its node.
func (s *State) PathOf(row *VolumeRow) string {
	report := s.Node(row.Spec.Node).Reports().HostVolumes[row.Spec.Name]
	switch {
	case row.Status.Adopted, !report.IsOf(&row.Volume): // its node may still report a copy that was left behind
		return row.Status.Path
	case row.Status.State != volume.Ready && s.Has(rules.OneDirectory): // the report may be the trouble
		return row.Status.Path
	case report.Path == "" && s.Has(rules.OneDirectory):
		return row.Status.Path
	}
	return report.Path
}

// Slots returns a CSI plugin's slots on a node.
func (s *State) Slots(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.NodeEntry(id)
	room := Room{Used: int64(node.Slots.Get(plugin).Reserved)}
	if report, ok := node.Row().Reports().CSINodes[plugin]; ok {
		room.Free = max(report.Free(int(room.Used)), 0)
	}
	return room
}

// Bytes returns a host plugin's bytes on a node.
func (s *State) Bytes(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.NodeEntry(id)
	room := Room{Used: node.bytes.Get(plugin).total()}
	if report, ok := node.Row().Reports().HostPlugins[plugin]; ok {
		room.Free = max(report.Free(room.Used), 0)
	}
	return room
}

// Plugins yields every reported CSI plugin, by ID.
func (s *State) Plugins() iter.Seq2[volume.PluginID, fingerprint.Totals] {
	return func(yield func(volume.PluginID, fingerprint.Totals) bool) {
		for id, p := range s.plugins.All() {
			if p.Totals != (fingerprint.Totals{}) && !yield(id, p.Totals) {
				return
			}
		}
	}
}

// PluginClaimed reports whether any claim on the node uses the CSI plugin.
func (s *State) PluginClaimed(id volume.NodeID, plugin volume.PluginID) bool {
	return s.NodeEntry(id).Slots.Find(plugin) != nil
}
